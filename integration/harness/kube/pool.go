package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Pool lends control planes with the usual CRDs, since starting one costs
// seconds. It grows to the number in use at once. The zero Pool is ready.
type Pool struct {
	mu   sync.Mutex
	idle []*Loan
}

// Loan is the sole use of a control plane until Return.
type Loan struct {
	*ControlPlane
	pool *Pool
	crds map[crdRevision]schema.GroupVersionResource
}

// Borrow returns an empty control plane. Namespaces of earlier borrowers stay,
// as no controller runs to finish deleting one.
func (p *Pool) Borrow(ctx context.Context) (*Loan, error) {
	if loan := p.takeIdle(); loan != nil {
		return loan, nil
	}
	plane, err := Start(ctx)
	if err != nil {
		return nil, err
	}
	loan := &Loan{ControlPlane: plane, pool: p}
	if err = plane.InstallUsualCRDs(ctx); err == nil {
		loan.crds, err = plane.customResources(ctx)
	}
	if err != nil {
		plane.Stop()
		return nil, err
	}
	return loan, nil
}

func (p *Pool) takeIdle() *Loan {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	loan := p.idle[0]
	p.idle = p.idle[1:]
	return loan
}

// Close stops the control planes that are not on loan.
func (p *Pool) Close() {
	for loan := p.takeIdle(); loan != nil; loan = p.takeIdle() {
		loan.Stop()
	}
}

// Return wipes the control plane for the next borrower. If it cannot be made as
// new, it is stopped instead, and the error says why.
func (l *Loan) Return(ctx context.Context) error {
	if err := l.wipe(ctx); err != nil {
		l.Stop()
		return err
	}
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.pool.idle = append(l.pool.idle, l)
	return nil
}

var wipedResources = map[schema.GroupVersion][]string{
	{Version: "v1"}:                                     {"nodes", "pods", "events", "configmaps", "secrets", "serviceaccounts", "services"},
	{Group: "apps", Version: "v1"}:                      {"deployments", "daemonsets", "statefulsets"},
	{Group: "batch", Version: "v1"}:                     {"jobs"},
	{Group: "coordination.k8s.io", Version: "v1"}:       {"leases"},
	{Group: "policy", Version: "v1"}:                    {"poddisruptionbudgets"},
	{Group: "storage.k8s.io", Version: "v1"}:            {"csinodes"},
	{Group: "rbac.authorization.k8s.io", Version: "v1"}: {"clusterrolebindings", "clusterroles", "rolebindings", "roles"},
}

func (l *Loan) wipe(ctx context.Context) error {
	crds, err := l.customResources(ctx)
	if err != nil {
		return err
	}
	if !maps.Equal(crds, l.crds) {
		return errors.New("its CRDs were changed")
	}
	policies, err := l.Dynamic.Resource(policyVersion().WithResource("validatingadmissionpolicies")).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, policy := range policies.Items {
		if err := l.LiftDenial(ctx, policy.GetName()); err != nil {
			return err
		}
	}
	resources := slices.Collect(maps.Values(crds))
	for version, names := range wipedResources {
		for _, name := range names {
			resources = append(resources, version.WithResource(name))
		}
	}
	for _, resource := range resources {
		if err := l.deleteAll(ctx, resource); err != nil {
			return fmt.Errorf("wiping %s: %w", resource.Resource, err)
		}
	}
	return nil
}

func (c *ControlPlane) deleteAll(ctx context.Context, resource schema.GroupVersionResource) error {
	list, err := c.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{LabelSelector: "!kubernetes.io/bootstrapping"})
	if err != nil {
		return err
	}
	for _, obj := range list.Items {
		if belongsToAPIServer(&obj) {
			continue
		}
		client := c.Dynamic.Resource(resource).Namespace(obj.GetNamespace())
		if len(obj.GetFinalizers()) > 0 {
			if _, err := client.Patch(ctx, obj.GetName(), types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); err != nil {
				return err
			}
		}
		if err := client.Delete(ctx, obj.GetName(), immediately()); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// belongsToAPIServer leaves out a write to the status, as an eviction makes to its PodDisruptionBudget.
func belongsToAPIServer(obj *unstructured.Unstructured) bool {
	return slices.ContainsFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && strings.HasPrefix(entry.Manager, "kube-apiserver")
	})
}

type crdRevision struct {
	uid     types.UID
	version string
}

func (c *ControlPlane) customResources(ctx context.Context) (map[crdRevision]schema.GroupVersionResource, error) {
	list, err := c.Dynamic.Resource(crdResource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	resources := map[crdRevision]schema.GroupVersionResource{}
	for _, item := range list.Items {
		var crd CRD
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &crd); err != nil {
			return nil, err
		}
		resources[crdRevision{crd.UID, crd.ResourceVersion}] = storedResource(&crd)
	}
	return resources, nil
}
