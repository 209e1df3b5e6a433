package autoscaler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

const nodePoolLabel = "karpenter.sh/nodepool"

// NodePools is Karpenter's resource.
var NodePools = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}

// NodePool has the fields of Karpenter's that say what a new Node comes with.
type NodePool struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Template struct {
			Metadata struct {
				Labels map[string]string `json:"labels"`
			} `json:"metadata"`
			Spec struct {
				Taints        []corev1.Taint `json:"taints"`
				StartupTaints []corev1.Taint `json:"startupTaints"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// PoolGap is a NodePool whose startupTaints lack the taints of gates that select its Nodes.
type PoolGap struct {
	Gates []plan.SourceID
	// Permanent means that it lists one of those under taints.
	Permanent bool
	// Taints and StartupTaints are the lists as they should be.
	Taints, StartupTaints []corev1.Taint
}

// Gap has no Gates if the pool is right.
func (p *NodePool) Gap(sources Sources) PoolGap {
	template := p.Spec.Template.Spec
	gap := PoolGap{Taints: slices.Clone(template.Taints), StartupTaints: slices.Clone(template.StartupTaints)}
	for _, gate := range sources.gates() {
		lifted := func(taint corev1.Taint) bool { return gate.Lifts.Covers(plan.TaintKey(taint.Key, taint.Effect)) }
		permanent, listed := slices.IndexFunc(gap.Taints, lifted), slices.ContainsFunc(gap.StartupTaints, lifted)
		if listed && permanent < 0 || !p.selectedBy(gate, sources.Nodes) {
			continue
		}
		taint := corev1.Taint{Key: gate.Lifts.Name, Effect: cmp.Or(gate.Lifts.Effect, corev1.TaintEffectNoSchedule)}
		if permanent >= 0 {
			taint, gap.Permanent = gap.Taints[permanent], true
			gap.Taints = slices.DeleteFunc(gap.Taints, lifted)
		}
		if gap.Gates = append(gap.Gates, gate.ID); !listed {
			gap.StartupTaints = append(gap.StartupTaints, taint)
		}
	}
	return gap
}

// selectedBy wants all of the pool's Nodes selected: a startup taint would stay for ever on any other.
// A pool with no Node goes by its template.
func (p *NodePool) selectedBy(gate *spec.Rule, nodes []*corev1.Node) bool {
	members := slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool { return node.Labels[nodePoolLabel] != p.Name })
	if len(members) == 0 {
		return gate.Nodes.Matches(labels.Merge(p.Spec.Template.Metadata.Labels, labels.Set{nodePoolLabel: p.Name}))
	}
	return !slices.ContainsFunc(members, func(node *corev1.Node) bool { return !gate.Nodes.Matches(labels.Set(node.Labels)) })
}
