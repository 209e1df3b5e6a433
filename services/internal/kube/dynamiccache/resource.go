package dynamiccache

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/kube"
)

// ErrSecrets is the refusal to read Secrets, whatever rights the reader has.
var ErrSecrets = errors.New("labelsync does not read Secrets: whoever can read a Node would see them")

// Resource is where the API server serves a kind.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
}

func errNotServed(kind schema.GroupVersionKind) error {
	return fmt.Errorf("the API server has no kind %s in %s: check the spelling, or install its CRD", kind.Kind, strings.TrimSuffix(kind.GroupVersion().String(), "/"))
}

// Discover asks for the kind's own group only, so that a broken aggregated API delays no other.
// A kind with no version is read in the one that the API server prefers.
func Discover(ctx context.Context, client rest.Interface, kind schema.GroupVersionKind) (Resource, error) {
	root := "/api"
	if kind.Group != "" {
		root = path.Join("/apis", kind.Group)
	}
	var served metav1.APIResourceList
	var err error
	if kind.Version == "" {
		var group metav1.APIGroup
		err = client.Get().AbsPath(root).Do(ctx).Into(&group)
		kind.Version = group.PreferredVersion.Version
	}
	if err == nil {
		err = client.Get().AbsPath(root, kind.Version).Do(ctx).Into(&served)
	}
	if apierrors.IsNotFound(err) {
		return Resource{}, errNotServed(kind)
	} else if err != nil {
		return Resource{}, fmt.Errorf("looking up the kind %s: %w", kind.Kind, kube.WithoutURL(err))
	}
	// A subresource has the kind of its parent.
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return Resource{}, errNotServed(kind)
	}
	found := served.APIResources[i]
	switch {
	case kind.Group == "" && found.Name == "secrets":
		return Resource{}, ErrSecrets
	case !slices.Contains(found.Verbs, "watch"):
		return Resource{}, fmt.Errorf("the API server cannot watch the kind %s", kind.Kind)
	}
	return Resource{kind.GroupVersion().WithResource(found.Name), found.Namespaced}, nil
}

// checkCRD fails if the resource's CRD is being deleted, which deletes its objects with ordinary events.
// A missing CRD is a deleted one only if expected: an aggregated API has none.
func checkCRD(ctx context.Context, client metadata.Interface, resource schema.GroupResource, expected bool) (exists bool, err error) {
	if scheme.Scheme.IsGroupRegistered(resource.Group) {
		return false, nil
	}
	crd, err := client.Resource(kube.CRDResource).Get(ctx, resource.String(), metav1.GetOptions{})
	switch {
	// The credentials for a workload cluster need not cover CRDs.
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err) && !expected:
		return false, nil
	case apierrors.IsNotFound(err), err == nil && crd.DeletionTimestamp != nil:
		return false, fmt.Errorf("the CRD %s %w", resource, kube.ErrCRDDeleted)
	case err != nil:
		return false, fmt.Errorf("reading the CRD %s: %w", resource, kube.WithoutURL(err))
	}
	return true, nil
}
