package inspect

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/kube/fields"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// nodeFacts is what one version of a Node says about itself. Of the metadata it keeps identity and labels.
type nodeFacts struct {
	metav1.ObjectMeta
	// entries are its taints and its cordon.
	entries []Key
	causes  []Cause
	sources []string
}

func factsOf(node *corev1.Node, instance string) *nodeFacts {
	facts := &nodeFacts{ObjectMeta: kube.Identity(node), sources: []string{}}
	facts.Labels = node.Labels
	prior := plan.ReadRecord(node, instance, "")
	if prior.Trust != plan.Intact {
		facts.causes = append(facts.causes, Cause{State: Failing, Message: "its record cannot be read, so its entries are shown as not managed"})
	}
	for _, source := range prior.Sources {
		if len(source.Entries) > 0 {
			facts.sources = append(facts.sources, source.String())
		}
	}
	facts.sources = slices.Compact(facts.sources)
	notReady, unready := notReadyCause(node)
	if unready {
		facts.causes = append(facts.causes, notReady)
	}
	for _, entry := range plan.TaintsAndCordon(node) {
		facts.entries = append(facts.entries, Key(entry.Key))
		// These two taints repeat the condition.
		if !unready || entry.Key.Name != corev1.TaintNodeNotReady && entry.Key.Name != corev1.TaintNodeUnreachable {
			facts.causes = append(facts.causes, entryCauses(node, instance, prior.Record, entry)...)
		}
	}
	facts.causes = append(facts.causes, drainCauses(node, prior.Record)...)
	for _, o := range prior.Overrides {
		facts.causes = append(facts.causes, Cause{State: Overridden, Key: Key(o.Key), Source: string(plan.Operator), Note: o.Reason, User: o.By, Since: o.Since, Until: o.Until})
	}
	return facts
}

func notReadyCause(node *corev1.Node) (cause Cause, unready bool) {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			message := joinSome(": ", fmt.Sprintf("Ready is %.20s", condition.Status), fmt.Sprintf("%.300s", condition.Message))
			return Cause{State: NotReady, Message: message, Since: condition.LastTransitionTime.UTC()}, condition.Status != corev1.ConditionTrue
		}
	}
	return Cause{State: NotReady, Message: "its kubelet has not reported yet"}, true
}

// entryCauses has one for each source of a taint or cordon, or one that says that there is none.
func entryCauses(node *corev1.Node, instance string, record plan.Record, entry plan.Entry) (causes []Cause) {
	common := Cause{Key: Key(entry.Key), Value: entry.Value}
	if entry.Key.Fences() {
		common.State = Fenced
	}
	for _, source := range record.SourcesOf(entry.Key) {
		cause := recordedCause(common, source)
		recorded, _ := source.Entry(entry.Key)
		if cause.Since = recorded.Since; recorded.Leaving {
			cause.Message = "it is no longer wanted, and its removal waits"
		}
		causes = append(causes, cause)
	}
	if len(causes) > 0 {
		return causes
	}
	common.Message = "not managed"
	switch {
	case entry.Key.OfKubernetes():
		common.Message = "set by Kubernetes"
	case plan.IsUninitializedTaint(entry.Key.Name):
		common.State, common.Message = Gated, "Cluster API's startup taint"
	case entry.Key.Kind == plan.Cordon:
		if managers := fields.OtherManagers(node, instance, entry.Key); len(managers) > 0 {
			common.Message += " (set by " + strings.Join(managers, ", ") + ")"
		}
	}
	return []Cause{common}
}

func drainCauses(node *corev1.Node, record plan.Record) (causes []Cause) {
	for _, source := range record.SourcesOf(plan.DrainKey()) {
		recorded, _ := source.Entry(plan.DrainKey())
		cause := recordedCause(Cause{Key: Key(recorded.Key), Since: recorded.Since}, source)
		switch {
		case !recorded.Finished.IsZero():
			cause.Message, cause.Since = "it has finished", recorded.Finished
		case node.Spec.Unschedulable:
			cause.State = Draining
		default:
			cause.Message = "it has stopped, as the Node is not cordoned"
		}
		causes = append(causes, cause)
	}
	return causes
}

// recordedCause adds to cause what the record says about its source.
func recordedCause(cause Cause, source plan.RecordedSource) Cause {
	cause.Source, cause.Claim = source.String(), source.Claim
	if source.Claim != "" {
		memo, _ := claim.ReadMemo(source.Memo) // one of a later format says nothing here
		cause.Until = memo.Expires
	}
	return cause
}
