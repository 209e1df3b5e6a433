package cli

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/kube"
)

// applied lists the installation's objects of one of labelsync's own resources.
func (s *session) applied(ctx context.Context, resource string) ([]unstructured.Unstructured, error) {
	objects, err := listCustom(ctx, s.home, v1alpha1.GroupVersion.WithResource(resource))
	return slices.DeleteFunc(objects, func(object unstructured.Unstructured) bool {
		return kube.InstanceOf(object.GetLabels()) != s.found.Instance
	}), err
}

// listCustom finds no objects where the CRD is missing.
func listCustom(ctx context.Context, server *inspect.APIServer, resource schema.GroupVersionResource) ([]unstructured.Unstructured, error) {
	client, err := dynamic.NewForConfig(server.Bounded())
	if err != nil {
		return nil, err
	}
	list, err := client.Resource(resource).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, server.Failed("listing "+resource.GroupResource().String(), err)
	}
	return list.Items, nil
}

// decodeAll leaves out the objects that do not fit T.
func decodeAll[T any](objects []unstructured.Unstructured) (decoded []*T) {
	for _, object := range objects {
		if typed := new(T); runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed) == nil {
			decoded = append(decoded, typed)
		}
	}
	return decoded
}
