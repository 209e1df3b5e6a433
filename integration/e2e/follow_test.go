package e2e_test

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/labelsync/labelsync/integration/harness"
)

// followCordons returns a function that tells the most Nodes that were cordoned at once until then.
func (c *cluster) followCordons() (most func() int) {
	c.t.Helper()
	nodes, err := c.client.CoreV1().Nodes().Watch(c.t.Context(), metav1.ListOptions{})
	harness.Must(c.t, err)
	counts := follow(c, nodes, func(node *corev1.Node) bool { return node.Spec.Unschedulable })
	return func() int { return slices.Max(counts()) }
}

// followReadyPods returns a function that tells the fewest Pods that were ready at once until then.
func (c *cluster) followReadyPods(namespace, selector string) (least func() int) {
	c.t.Helper()
	existing := len(c.pods(namespace, selector))
	pods, err := c.client.CoreV1().Pods(namespace).Watch(c.t.Context(), metav1.ListOptions{LabelSelector: selector})
	harness.Must(c.t, err)
	counts := follow(c, pods, func(pod *corev1.Pod) bool { return isReady(*pod) })
	// A watch begins with an event for each Pod that exists.
	return func() int { return slices.Min(counts()[existing-1:]) }
}

// follow counts the objects that match after each event, until the function that it returns is called.
func follow[T metav1.Object](c *cluster, events watch.Interface, matches func(T) bool) (stop func() []int) {
	var counts []int
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		matching := map[string]bool{}
		for event := range events.ResultChan() {
			object, ok := event.Object.(T)
			if !ok {
				return
			}
			delete(matching, object.GetName())
			if event.Type != watch.Deleted && matches(object) {
				matching[object.GetName()] = true
			}
			counts = append(counts, len(matching))
		}
	}()
	return func() []int {
		select {
		case <-ended:
			c.t.Fatal("a watch ended early, so changes may have been missed")
		default:
		}
		events.Stop()
		<-ended
		return counts
	}
}
