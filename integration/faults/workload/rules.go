package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/labelsync/labelsync/integration/faults/checker"
	"github.com/labelsync/labelsync/integration/faults/greedy"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

const (
	startupTaint                          = "example.com/starting:NoSchedule"
	started      corev1.NodeConditionType = "Started"
	sick         corev1.NodeConditionType = "Sick"
)

var standing = checker.Standing{
	Gates:       map[string]corev1.NodeConditionType{"taint:" + fixture.Uninitialized: "", "taint:" + startupTaint: started},
	BeforeGates: "label:" + machineLabel,
	Once:        "taint:" + onceTaint,
	Conditional: "taint:example.com/sick:NoSchedule", Condition: sick,
	Rationed: "taint:example.com/rationed:NoExecute", Budget: 2,
	Contested: "label:" + contestedLabel,
	Lock:      "label:" + lockLabel,
	Shared:    "taint:" + sharedTaint + ":NoSchedule",
	Greedy:    checker.Greedy{Prefix: greedy.Prefix, Scope: slices.Concat(crowdedNodes, loopingNodes), Looping: loopingNode},
	Pool:      poolLimits,
}

// A full Machine, one rule and two claims want sharedTaint, each with a value of its own.
const sharedTaint = "example.com/shared"

// The order in which they win. The claim with a priority is the only one that has any.
const (
	machineRank = iota
	priorityClaimRank
	ruleRank
	claimRank
)

// Admission never lets the last rule's annotation through, so its Node fails for the whole run.
const standingRules = `
apiVersion: labelsync.io/v1alpha1
kind: NodeGate
metadata: {name: starting}
spec:
  nodeSelector: {}
  taint: {key: example.com/starting}
  until: [{condition: {type: Started, status: "True"}}]
---
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata: {name: sick}
spec:
  nodeSelector: {}
  when: [{condition: {type: Sick, status: "True"}}]
  taints: [{key: example.com/sick, effect: NoSchedule}]
---
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata: {name: contested}
spec:
  nodeSelector: {matchLabels: {kubernetes.io/hostname: contested}}
  labels: {example.com/contested: "true"}
---
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata: {name: refused}
spec:
  nodeSelector: {matchLabels: {kubernetes.io/hostname: node-15}}
  annotations: {example.com/refused: "true"}
`

const ruleTemplate = `
apiVersion: labelsync.io/v1alpha1
kind: NodeRule
metadata: {name: %s}
spec:
  nodeSelector: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}
  %s
`

type rule struct {
	// mu keeps the steps in the order in which the API server gets them.
	mu        sync.Mutex
	name, key string
	source    *checker.Source
	// shares means that its taint is sharedTaint.
	shares bool
}

func (w *Workload) createRules(ctx context.Context) error {
	for _, name := range []string{"first", "second"} {
		key := "example.com/rule-" + name
		w.rules = append(w.rules, &rule{name: name, key: key, source: w.Checker.Source("the rule "+name, w.names, "label:"+key, "taint:"+key+":NoSchedule")})
	}
	const witness = "example.com/sharing-rule"
	sharing := &rule{name: "sharing", key: witness, source: w.Checker.Source("the rule sharing", w.names, "label:"+witness), shares: true}
	w.Checker.Share(sharing.source, "label:"+witness, ruleRank)
	w.rules = append(w.rules, sharing)
	if _, err := w.plane.DenyNodeWrites(ctx, `has(object.metadata.annotations) && 'example.com/refused' in object.metadata.annotations || `+lockedTaints); err != nil {
		return err
	}
	return w.apply(ctx, standingRules)
}

func (w *Workload) apply(ctx context.Context, manifest string) error {
	return insist(ctx, "a change to a rule", func() error {
		objects, err := w.decodeRules(manifest)
		if err != nil {
			return err
		}
		return w.fleet.options.Management.Apply(ctx, objects...)
	})
}

func (w *Workload) ruleName(name string) string { return w.name + "-" + name }

// decodeRules makes the rules this cluster's own.
func (w *Workload) decodeRules(manifest string) ([]kube.Object, error) {
	if w.cluster != "" {
		manifest = strings.ReplaceAll(manifest, "\nspec:\n", fmt.Sprintf("\nspec:\n  clusterSelector: {matchLabels: {%s: %s}}\n", ClusterLabel, w.name))
	}
	objects, err := kube.Decode(strings.NewReader(manifest))
	for _, object := range objects {
		object.SetName(w.ruleName(object.GetName()))
	}
	return objects, err
}

func ruleManifest(name string, nodes []string, entries string) string {
	return fmt.Sprintf(ruleTemplate, name, strings.Join(nodes, ", "), entries)
}

func someOf(dice *rand.Rand, names []string, count int) []string {
	names = slices.Clone(names)
	dice.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:count]
}

func (w *Workload) changeRule(ctx context.Context, dice *rand.Rand) error {
	switch r := pick(dice, w.rules); dice.IntN(6) {
	case 0:
		return w.deleteRule(ctx, r)
	case 1, 2:
		nodes := someOf(dice, w.names[:stableNodes], 2*standing.Budget)
		w.Checker.Ration(nodes)
		return w.apply(ctx, ruleManifest("rationed", nodes,
			fmt.Sprintf("taints: [{key: example.com/rationed, effect: NoExecute}]\n  budget: {evict: %d}", standing.Budget)))
	default:
		return w.moveRule(ctx, dice, r)
	}
}

// sharingNodes is where rules and claims that share a taint meet often. Half of them register again.
func (w *Workload) sharingNodes() []string { return w.names[stableNodes-2 : stableNodes+2] }

func (w *Workload) moveRule(ctx context.Context, dice *rand.Rand, r *rule) error {
	value := w.nextValue()
	wish, taint := checker.Wish{Nodes: someOf(dice, w.sharingNodes(), 3), Entries: checker.Entries{"label:" + r.key: value}}, sharedTaint
	if !r.shares {
		wish.Nodes, wish.Entries["taint:"+r.key+":NoSchedule"], taint = someOf(dice, w.names, 3), value, r.key
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.source.Propose(wish)()
	return w.apply(ctx, ruleManifest(r.name, wish.Nodes, fmt.Sprintf("labels: {%s: %q}\n  taints: [{key: %s, value: %[2]q, effect: NoSchedule}]", r.key, value, taint)))
}

func (w *Workload) deleteRule(ctx context.Context, r *rule) error {
	objects, err := w.decodeRules(ruleManifest(r.name, nil, ""))
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.source.Propose(checker.Wish{})()
	return insist(ctx, "the deletion of a rule", func() error { return unlessNotFound(w.fleet.options.Management.Delete(ctx, objects...)) })
}

func unlessNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
