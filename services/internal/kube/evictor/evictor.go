// Package evictor takes one Pod off its Node in one request, which it never repeats.
package evictor

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan/drain"
)

// ErrGone means that no Pod has that name and UID, or that a race was lost. Nothing was done.
var ErrGone = errors.New("the Pod has changed or gone")

// RefusalError is the answer of what protects the Pod: a PodDisruptionBudget, or admission.
type RefusalError string

func (e RefusalError) Error() string { return string(e) }

// Evictor serves one cluster.
type Evictor struct{ client rest.Interface }

// New does not contact the API server.
func New(config *rest.Config) (*Evictor, error) {
	client, err := corev1client.NewForConfig(kube.Protobuf(config))
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	return &Evictor{client.RESTClient()}, nil
}

// Evict goes through the Eviction API.
func (e *Evictor) Evict(ctx context.Context, pod types.NamespacedName, uid types.UID) error {
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: only(uid)}
	return send(ctx, e.client.Post().SubResource("eviction").Body(eviction), pod)
}

// Delete passes PodDisruptionBudgets, and keeps the Pod's own grace period.
func (e *Evictor) Delete(ctx context.Context, pod types.NamespacedName, uid types.UID) error {
	return send(ctx, e.client.Delete().Body(only(uid)), pod)
}

func only(uid types.UID) *metav1.DeleteOptions {
	return &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}}
}

// send does not use the typed client, which obeys Retry-After and so could evict long after the drain has stopped.
func send(ctx context.Context, request *rest.Request, pod types.NamespacedName) error {
	if err := request.Namespace(pod.Namespace).Resource("pods").Name(pod.Name).MaxRetries(0).Do(ctx).Error(); err != nil {
		return classify(err, pod)
	}
	return nil
}

// The API server names the budget only in the text of the cause.
var budgetName = regexp.MustCompile(`^The disruption budget (\S+) `)

func classify(err error, pod types.NamespacedName) error {
	// Without the Pod's name, one cause reads the same for every Pod.
	message := fmt.Sprintf("%.500s", strings.TrimPrefix(kube.WithoutURL(err).Error(), `pods "`+pod.Name+`" is forbidden: `))
	cause, byBudget := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
	switch named := budgetName.FindStringSubmatch(cause.Message); {
	case named != nil:
		return RefusalError(drain.RefusedBy(pod.Namespace, named[1]))
	case strings.Contains(message, "more than one PodDisruptionBudget"):
		return RefusalError(drain.SeveralBudgets)
	// A webhook may deny with any status code, 404 and 409 included.
	case byBudget, strings.Contains(message, "denied the request"), strings.Contains(message, "denied request"):
		return RefusalError(message)
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return ErrGone
	case apierrors.IsForbidden(err) && strings.Contains(message, " resource "):
		right, _, _ := strings.Cut(message, " in the namespace ")
		return errors.New(right + "; the chart grants that with drain.enabled")
	}
	return errors.New(message)
}
