package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/labelsync/labelsync/integration/faults/checker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
)

const (
	podNamespace, appLabel = "maintained", "app"
	// webApp may lose one Pod at a time, which comes back on another Node under the same name.
	webApp, webReplicas = "web", 8
	// Each Node has a Pod of pinnedApp, which may lose none, and one of agentApp, a DaemonSet.
	pinnedApp, agentApp = "pinned", "agent"
	// strayApp has no PodDisruptionBudget.
	strayApp = "stray"
	// An eviction that has not ended its Pod in this time has failed.
	disruptionTimeout = 10 * time.Second
)

func (w *Workload) createPods(ctx context.Context) error {
	w.running = map[types.UID]*corev1.Pod{}
	if err := w.plane.EnsureNamespace(ctx, podNamespace); err != nil {
		return err
	}
	for app, spare := range map[string]int32{webApp: 1, pinnedApp: 0} {
		if err := w.plane.Apply(ctx, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: podNamespace, Name: app},
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: app}}, MaxUnavailable: new(intstr.FromInt32(spare)),
			},
		}); err != nil {
			return err
		}
	}
	// The first pass binds the Pods, the second starts them, and the third counts them.
	return errors.Join(w.tendPods(ctx), w.tendPods(ctx), w.tendPods(ctx))
}

// tendPods is one pass of the controllers, the scheduler and the kubelets that the test cluster lacks. The next mends what it fails at.
func (w *Workload) tendPods(ctx context.Context) error {
	// The budget is read first, so that an eviction after the list of Pods makes its update fail.
	budget, budgetErr := w.plane.Client.PolicyV1().PodDisruptionBudgets(podNamespace).Get(ctx, webApp, metav1.GetOptions{})
	pods, podsErr := w.plane.Client.CoreV1().Pods(podNamespace).List(ctx, metav1.ListOptions{})
	nodes, nodesErr := w.plane.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: poolLabel})
	if err := errors.Join(budgetErr, podsErr, nodesErr); err != nil {
		return err
	}
	return errors.Join(w.runPods(ctx, pods.Items), w.allowDisruptions(ctx, budget, pods.Items), w.bindPods(ctx, nodes.Items, pods.Items), w.tick(ctx))
}

// churnPods also puts Pods straight on the cordoned Nodes, so that faults and releases meet
// evictions that are under way. It ignores errors, as its next pass does the same again.
func (w *Workload) churnPods(ctx context.Context, _ *rand.Rand) error {
	_ = w.tendPods(ctx)
	for _, name := range poolNodes {
		if w.Checker.Cordoned(name) {
			_ = w.plane.Create(ctx, newPod(strayApp+"-"+name, strayApp, "ReplicaSet", *fixture.Node(name)))
		}
	}
	return nil
}

// tick is a heartbeat each second, from which the checker knows how early a later version can have been written.
func (w *Workload) tick(ctx context.Context) error {
	now := time.Now().Truncate(time.Second)
	if now.Equal(w.ticked) {
		return nil
	}
	w.ticked = now
	return w.editNode(ctx, deadNode, func(node *corev1.Node) { setReady(node, false) }, "status")
}

// runPods is the kubelets. A Pod that labelsync ends stays until they remove it, so the checker misses none.
func (w *Workload) runPods(ctx context.Context, pods []corev1.Pod) error {
	client, missing := w.plane.Client.CoreV1().Pods(podNamespace), w.running
	w.running = map[types.UID]*corev1.Pod{}
	var errs []error
	for _, pod := range pods {
		delete(missing, pod.UID)
		if pod.DeletionTimestamp != nil {
			w.Checker.Terminating(&pod)
			errs = append(errs, client.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}))
			continue
		}
		if w.running[pod.UID] = &pod; pod.Status.Phase == corev1.PodPending {
			pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
			_, err := client.UpdateStatus(ctx, &pod, metav1.UpdateOptions{})
			errs = append(errs, err)
		}
	}
	for _, pod := range missing {
		w.Checker.Vanished(pod)
	}
	return errors.Join(errs...)
}

// allowDisruptions is the disruption controller of webApp. A budget with no status, as pinnedApp's, allows none.
func (w *Workload) allowDisruptions(ctx context.Context, budget *policyv1.PodDisruptionBudget, pods []corev1.Pod) error {
	status := policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: budget.Generation, ExpectedPods: webReplicas, DesiredHealthy: webReplicas - 1, DisruptedPods: map[string]metav1.Time{},
	}
	for _, pod := range pods {
		switch since, disrupted := budget.Status.DisruptedPods[pod.Name]; {
		case pod.Labels[appLabel] != webApp || pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning:
		case disrupted && time.Since(since.Time) < disruptionTimeout:
			status.DisruptedPods[pod.Name] = since
		default:
			status.CurrentHealthy++
		}
	}
	status.DisruptionsAllowed = max(0, status.CurrentHealthy-status.DesiredHealthy)
	if old := budget.Status; old.CurrentHealthy == status.CurrentHealthy && old.DisruptionsAllowed == status.DisruptionsAllowed && maps.Equal(old.DisruptedPods, status.DisruptedPods) {
		return nil
	}
	budget.Status = status
	_, err := w.plane.Client.PolicyV1().PodDisruptionBudgets(podNamespace).UpdateStatus(ctx, budget, metav1.UpdateOptions{})
	return err
}

// bindPods creates the missing Pods on uncordoned Nodes, and spreads those of webApp.
func (w *Workload) bindPods(ctx context.Context, nodes []corev1.Node, pods []corev1.Pod) error {
	nodes = slices.DeleteFunc(nodes, func(node corev1.Node) bool { return node.Spec.Unschedulable || node.Name == deadNode })
	exists, load := map[string]bool{}, map[string]int{}
	for _, pod := range pods {
		if exists[pod.Name] = true; pod.Labels[appLabel] == webApp {
			load[pod.Spec.NodeName]++
		}
	}
	var errs []error
	bind := func(app, suffix, controller string, node corev1.Node) {
		if name := app + "-" + suffix; !exists[name] {
			errs = append(errs, w.plane.Create(ctx, newPod(name, app, controller, node)))
		}
	}
	for _, node := range nodes {
		bind(pinnedApp, node.Name, "StatefulSet", node)
		bind(agentApp, node.Name, "DaemonSet", node)
	}
	for i := 0; i < webReplicas && len(nodes) > 0; i++ {
		if !exists[fmt.Sprint(webApp, "-", i)] {
			node := slices.MinFunc(nodes, func(a, b corev1.Node) int { return load[a.Name] - load[b.Name] })
			load[node.Name]++
			bind(webApp, fmt.Sprint(i), "StatefulSet", node)
		}
	}
	return errors.Join(errs...)
}

func newPod(name, app, controller string, node corev1.Node) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: podNamespace, Name: name, Labels: map[string]string{appLabel: app}, Annotations: map[string]string{checker.BoundAt: node.ResourceVersion},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: controller, Name: app, UID: types.UID(app), Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node.Name, TerminationGracePeriodSeconds: new(int64(45)), Containers: []corev1.Container{{Name: app, Image: app}}},
	}
}

// awaitNoPodOf returns once one of the Nodes has no Pod of that app left.
func (w *Workload) awaitNoPodOf(ctx context.Context, app string, nodes ...string) error {
	return w.await(ctx, "a Node to lose its Pods of "+app, func() error {
		if err := w.tendPods(ctx); err != nil {
			return err
		}
		without := sets.New(nodes...)
		for _, pod := range w.running {
			if pod.Labels[appLabel] == app {
				without.Delete(pod.Spec.NodeName)
			}
		}
		if without.Len() == 0 {
			return fmt.Errorf("each of %v has one", nodes)
		}
		return nil
	})
}
