package rule

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

func TestMain(m *testing.M) { harness.Main(m) }

// replans lists what a provider urgently asked for, as "NODE for SOURCE", with "*" for every Node.
type replans struct {
	mu    sync.Mutex
	asked []string
}

func (r *replans) All() { r.Node("*", plan.SourceID{}, source.Urgent) }

func (r *replans) Node(name string, by plan.SourceID, urgency source.Urgency) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if urgency == source.Urgent {
		r.asked = append(r.asked, name+" for "+by.String())
	}
}

// until returns, and forgets, what was asked for up to and including name.
func (r *replans) until(t *testing.T, name string) (asked []string) {
	t.Helper()
	harness.Eventually(t, "a replan of "+name, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !slices.Contains(r.asked, name) {
			return fmt.Errorf("got %q", r.asked)
		}
		asked, r.asked = r.asked, nil
		return nil
	})
	return asked
}

// anyNodes has a Node without labels under every name, and lists none.
type anyNodes struct{ source.Nodes }

func (anyNodes) List() []*corev1.Node { return nil }

func (anyNodes) Get(name string) (*corev1.Node, bool) {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, true
}

// The rules are an overlay, in a cluster without the CRDs.
func TestOneChangeReplansOneNodeUrgentlyForItsRule(t *testing.T) {
	cluster := harness.NewPrivateCluster(t)
	config, err := cluster.Plane.Config(kube.Admin)
	harness.Must(t, err)
	agents := &v1alpha1.Selector{MatchLabels: map[string]v1alpha1.LabelValue{"app": "agent"}}
	rule := v1alpha1.NodeRule{ObjectMeta: metav1.ObjectMeta{Name: "r"}, Spec: v1alpha1.NodeRuleSpec{NodeSelector: &v1alpha1.Selector{}, When: []v1alpha1.Check{{AnyOf: []v1alpha1.BasicCheck{
		{PodReady: &v1alpha1.PodCheck{Namespace: "default", Selector: agents}},
		{JobSucceeded: &v1alpha1.JobCheck{Namespace: "default", Selector: agents}},
		{CSIDriver: "disk"},
	}}}}}
	elsewhere := *rule.DeepCopy()
	elsewhere.Name, elsewhere.Spec.NodeSelector = "elsewhere", agents
	rules, err := Start(t.Context(), source.Options{
		Instance: "labelsync", Config: config, Log: slog.New(slog.DiscardHandler), ReadOnly: true, Clock: clock.RealClock{},
	}, Overlay{Rules: []v1alpha1.NodeRule{elsewhere, rule}})
	harness.Must(t, err)
	asked := &replans{}
	provider := rules.Attach(t.Context(), source.Cluster{Config: config, Nodes: anyNodes{}, Replan: asked})
	harness.Eventually(t, "the first reads", func() error {
		if !provider.HasSynced() {
			return errors.New("they have not ended")
		}
		return nil
	})

	meta := func(namespace, name, app string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": app}}
	}
	runOn := func(node string) corev1.PodSpec {
		return corev1.PodSpec{NodeName: node, RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "c", Image: "registry.example.com/c"}}}
	}
	pod := func(namespace, node, app string) *corev1.Pod {
		ready := []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		return &corev1.Pod{ObjectMeta: meta(namespace, node, app), Spec: runOn(node), Status: corev1.PodStatus{Conditions: ready}}
	}
	now := metav1.Now()
	job := &batchv1.Job{ObjectMeta: meta("default", "j", "agent"), Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: runOn("with-job")}}, Status: batchv1.JobStatus{
		StartTime: &now, CompletionTime: &now,
		Conditions: []batchv1.JobCondition{{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue}},
	}}
	cluster.Create(pod("default", "warm-up", "agent"))
	asked.until(t, "warm-up for rule/r")

	for node, objects := range map[string][]kube.Object{
		"with-pod":    {pod("kube-system", "elsewhere", "agent"), pod("default", "unrelated", "web"), pod("default", "with-pod", "agent")},
		"with-job":    {job},
		"with-driver": {&storagev1.CSINode{ObjectMeta: meta("", "with-driver", ""), Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: "disk", NodeID: "i"}}}}},
	} {
		cluster.Create(objects...)
		if got := asked.until(t, node+" for rule/r"); len(got) != 1 {
			t.Errorf("a change for %s replanned %q", node, got)
		}
	}
}
