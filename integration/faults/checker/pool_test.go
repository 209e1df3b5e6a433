package checker_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/integration/faults/checker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
)

// poolHistory writes versions of the Nodes a0 to a2, of which a2 is not Ready, and b0 to b4.
type poolHistory struct {
	*checker.Checker
	source   *checker.Source
	nodes    map[string]*corev1.Node
	revision int
}

func newPoolHistory() *poolHistory {
	zones := map[string]string{}
	for name := range strings.FieldsSeq("a0 a1 a2 b0 b1 b2 b3 b4") {
		zones[name] = name[:1]
	}
	h := &poolHistory{nodes: map[string]*corev1.Node{}, Checker: checker.New(checker.Standing{Pool: checker.Pool{
		Zones: zones, Evicting: "taint:evicting:NoExecute", MaxNodes: 2, MaxUnavailablePercent: 50, MaxDomains: 1,
		Paced: "taint:paced:NoSchedule", Rate: 1, Barred: map[string]string{"taint:barred:NoSchedule": "haltAbove"}, ForceAfter: time.Minute,
	}})}
	h.source = h.PoolSource("a rule")
	for name := range zones {
		h.nodes[name] = fixture.Node(name)
		h.play(name + map[bool]string{true: " down", false: " up"}[name == "a2"])
	}
	return h
}

// play takes steps with commas between them: "NODE CHANGE", "want KEY..." for b0, "wait DURATION", "lose", "hang DURATION", and what happens to a Pod on b0.
func (h *poolHistory) play(script string) {
	for step := range strings.SplitSeq(script, ",") {
		words := strings.Fields(step)
		h.revision++
		length, _ := time.ParseDuration(words[len(words)-1])
		switch words[0] {
		case "want":
			wish := checker.Wish{Nodes: []string{"b0"}, Entries: checker.Entries{}}
			for _, key := range words[1:] {
				wish.Entries[key] = ""
			}
			h.source.Propose(wish)()
		case "wait":
			time.Sleep(length)
		case "hang":
			thawed := h.Hanging()
			time.Sleep(length)
			thawed()
		case "lose":
			h.source.Lost()
		case "evict", "delete":
			h.Terminating(h.pod(words[0], words[len(words)-1]))
		default:
			h.write(h.nodes[words[0]], words[1])
		}
	}
}

func (h *poolHistory) write(node *corev1.Node, change string) {
	switch change {
	case "up":
		node.Status.Conditions = []corev1.NodeCondition{fixture.Condition(corev1.NodeReady, corev1.ConditionTrue)}
	case "down":
		node.Status.Conditions = []corev1.NodeCondition{fixture.Condition(corev1.NodeReady, corev1.ConditionFalse)}
	case "cordon":
		node.Spec.Unschedulable = true
	case "clear":
		node.Spec.Unschedulable, node.Spec.Taints = false, nil
	default:
		node.Spec.Taints = append(node.Spec.Taints, fixture.Taint(change))
	}
	node.ResourceVersion = fmt.Sprint(h.revision)
	h.Saw(node.DeepCopy())
}

func (h *poolHistory) pod(verb, kind string) *corev1.Pod {
	const grace = 30
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			UID: types.UID(fmt.Sprint(h.revision)), ResourceVersion: fmt.Sprint(h.revision),
			DeletionTimestamp: new(metav1.NewTime(time.Now().Add(grace * time.Second))), DeletionGracePeriodSeconds: new(int64(grace)),
		},
		Spec: corev1.PodSpec{NodeName: "b0", TerminationGracePeriodSeconds: new(int64(grace))},
	}
	if verb == "evict" {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Reason: "EvictionByEvictionAPI"}}
	}
	switch kind {
	case "new":
		pod.Annotations = map[string]string{checker.BoundAt: h.nodes["b0"].ResourceVersion}
	case "patient":
		*pod.Spec.TerminationGracePeriodSeconds *= 2
	case "daemon":
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
	}
	return pod
}

func TestCheckerJudgesThePool(t *testing.T) {
	const draining, forcing = "want drain, b0 cordon, ", "want drain forceAfter, b0 cordon, "
	for script, violation := range map[string]string{
		"b0 cordon, b1 cordon, b1 evicting:NoExecute, b0 clear, b2 cordon":        "",
		"b0 cordon, b1 evicting:NoExecute, b2 cordon":                             "maxNodes",
		"b0 cordon, b1 cordon, b0 down, b0 clear, b2 cordon":                      "maxNodes",
		"b0 cordon, b1 cordon, b0 down, b0 clear, b0 up, b2 cordon":               "",
		"a0 cordon, a1 cordon":                                                    "maxUnavailable",
		"a0 cordon, a2 cordon":                                                    "",
		"a0 cordon, b0 cordon":                                                    "maxDomains",
		"a0 paced:NoSchedule, b0 paced:NoSchedule, b0 clear, b0 paced:NoSchedule": "",
		"b0 paced:NoSchedule, b0 clear, b1 paced:NoSchedule":                      "rate",
		"b0 barred:NoSchedule":                                                    "haltAbove",

		draining + "evict":                                           "",
		draining + "evict daemon":                                    "DaemonSet",
		draining + "evict patient":                                   "grace period",
		"want drain, evict, b0 cordon":                               "uncordoned",
		draining + "b0 clear, wait 5s, evict":                        "",
		draining + "b0 clear, wait 6s, evict":                        "uncordoned",
		draining + "b0 clear, evict new":                             "uncordoned",
		"want cordon, b0 cordon, evict":                              "no source had wanted",
		draining + "want, wait 5s, evict":                            "",
		draining + "want, wait 6s, evict":                            "no source had wanted",
		draining + "want, hang 9s, evict":                            "",
		draining + "want, hang 9s, wait 3s, evict":                   "no source had wanted",
		draining + "want, lose, wait 6s, evict":                      "",
		draining + "lose, want, wait 6s, evict":                      "no source had wanted",
		forcing + "wait 1m, delete":                                  "",
		forcing + "wait 58s, delete":                                 "no forceAfter was over",
		draining + "wait 1m, delete":                                 "no forceAfter was over",
		"want drain forceAfter, wait 1m, a2 down, b0 cordon, delete": "no forceAfter was over",
	} {
		synctest.Test(t, func(t *testing.T) {
			h := newPoolHistory()
			h.play(script + ", a2 down")
			if err := h.Err(); (err == nil) != (violation == "") || !strings.Contains(fmt.Sprint(err), violation) {
				t.Errorf("%s: got %v, want the violation %q", script, err, violation)
			}
		})
	}
}

func TestPoolSettlesWhenItsRoomIsUsed(t *testing.T) {
	for script, unmet := range map[string]string{
		"want cordon":                         "b0 is held",
		"want cordon, b0 cordon":              "",
		"b0 cordon, b0 down, b0 clear":        "b0 is still active",
		"want cordon drain, b0 cordon, evict": "no version of a Node has followed",
	} {
		h := newPoolHistory()
		h.play(script)
		if err := h.PoolSettled(); (err == nil) != (unmet == "") || !strings.Contains(fmt.Sprint(err), unmet) {
			t.Errorf("%s: got %v, want %q", script, err, unmet)
		}
	}
}
