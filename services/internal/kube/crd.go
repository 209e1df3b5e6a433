package kube

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// CRDResource is where CustomResourceDefinitions are served.
var CRDResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

var (
	// ErrCRDAbsent means that this process has never seen the CRD, so there are no such objects.
	ErrCRDAbsent = errors.New("is not installed")
	// ErrCRDDeleted means that the CRD is terminating or gone. Its objects go with it, whatever their authors wanted.
	ErrCRDDeleted = errors.New("was deleted")
)

// CRD is a CustomResourceDefinition without its schema. Of the metadata it keeps identity and labels.
type CRD struct {
	metav1.ObjectMeta
	// Served lists the versions that can be read. Storage is the one that needs no conversion.
	Served  []string
	Storage string

	established bool
}

func trimCRD(raw *unstructured.Unstructured) *CRD {
	crd := &CRD{ObjectMeta: Identity(raw)}
	crd.Labels, crd.DeletionTimestamp = raw.GetLabels(), raw.GetDeletionTimestamp()
	var body struct {
		Spec struct {
			Versions []struct {
				Name    string `json:"name"`
				Served  bool   `json:"served"`
				Storage bool   `json:"storage"`
			} `json:"versions"`
		} `json:"spec"`
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	// The API server guarantees these types.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &body)
	for _, version := range body.Spec.Versions {
		if version.Served {
			crd.Served = append(crd.Served, version.Name)
		}
		if version.Storage {
			crd.Storage = version.Name
		}
	}
	crd.established = meta.IsStatusConditionTrue(body.Status.Conditions, "Established")
	return crd
}

// IsEstablished reports whether the API server serves the objects of a CustomResourceDefinition.
func IsEstablished(crd *unstructured.Unstructured) bool { return trimCRD(crd).established }

// Identity is the least metadata that a cached object needs.
func Identity(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion()}
}

// CRDWatch follows one CRD. It asks by name, so RBAC can be limited with resourceNames.
type CRDWatch struct {
	name   string
	client dynamic.ResourceInterface
	cache  *Cache[*CRD]
	seen   atomic.Bool
}

// newCRDWatch calls onChange whenever the result of Get may have changed. run blocks until ctx ends.
func newCRDWatch(client dynamic.Interface, name string, onChange func()) (w *CRDWatch, run func(context.Context)) {
	w = &CRDWatch{name: name, client: client.Resource(CRDResource)}
	list, watch := ListWatch(w.client, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
	w.cache, run = NewCache(CacheOptions[*unstructured.Unstructured, *CRD]{
		What: "CRDs named " + name, Example: &unstructured.Unstructured{}, List: list, Watch: watch, Trim: trimCRD,
		OnChange: func(_, _ *CRD, _ bool) {
			w.seen.Store(true)
			onChange()
		},
		OnHealth: onChange,
	})
	return w, run
}

// Get returns the CRD if its objects can be read.
func (w *CRDWatch) Get() (*CRD, error) {
	if err := w.cache.Err(); err != nil {
		return nil, err
	}
	crd, _ := w.cache.Get("", w.name)
	return w.usable(crd)
}

// GetLive is Get from the API server. Deleting a CRD deletes its objects with
// ordinary events, so call it before taking an object's deletion as meant.
func (w *CRDWatch) GetLive(ctx context.Context) (*CRD, error) {
	raw, err := w.client.Get(ctx, w.name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return w.usable(nil)
	case err != nil:
		return nil, fmt.Errorf("reading the CRD %s: %w", w.name, WithoutURL(err))
	}
	return w.usable(trimCRD(raw))
}

func (w *CRDWatch) usable(crd *CRD) (*CRD, error) {
	switch {
	case crd == nil && !w.seen.Load():
		return nil, fmt.Errorf("the CRD %s %w", w.name, ErrCRDAbsent)
	case crd == nil || crd.DeletionTimestamp != nil:
		return nil, fmt.Errorf("the CRD %s %w", w.name, ErrCRDDeleted)
	case !crd.established:
		return nil, NotSyncedError{w.name}
	}
	return crd, nil
}
