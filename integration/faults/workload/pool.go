package workload

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/labelsync/labelsync/integration/faults/checker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/pkg/api"
)

// The pool is the Nodes under NodeBudgets, which are kept from the other actors.
const (
	poolLabel  = "example.com/pool"
	poolSender = "maintenance"
	// These two are unavailable throughout, and no source wants them. So zone a
	// has room for one Node under maxUnavailable, and zone b for two under maxNodes.
	deadNode, cordonedNode = "a-dead", "a-cordoned"
	// The rules of these names set the taints of these names.
	evictingRule, pacedRule, mistakenRule, untimelyRule = "evicting", "paced", "mistaken", "untimely"
	drainingRule                                        = "draining"
)

var (
	zoneA, zoneB = []string{"a-0", "a-1", "a-2"}, []string{"b-0", "b-1", "b-2", "b-3", "b-4"}
	poolNodes    = slices.Concat(zoneA, zoneB)

	poolLimits = checker.Pool{
		Zones:    zonesOf(append([]string{deadNode, cordonedNode}, poolNodes...)),
		Evicting: "taint:example.com/" + evictingRule + ":NoExecute", MaxNodes: 2, MaxUnavailablePercent: 50, MaxDomains: 1,
		Paced: noSchedule(pacedRule), Rate: 2,
		Barred:     map[string]string{noSchedule(mistakenRule): "haltAbove", noSchedule(untimelyRule): "windows"},
		ForceAfter: 5 * time.Second,
	}
)

func noSchedule(name string) string { return "taint:example.com/" + name + ":NoSchedule" }

func zonesOf(nodes []string) map[string]string {
	zones := map[string]string{}
	for _, name := range nodes {
		zones[name], _, _ = strings.Cut(name, "-")
	}
	return zones
}

const nodeBudgetTemplate = `
apiVersion: labelsync.io/v1alpha1
kind: NodeBudget
metadata: {name: %s}
spec:
  nodeSelector: {matchLabels: {` + poolLabel + `: maintained}}
  %s
`

// pool has the sources that disrupt those Nodes. Only one actor changes them.
type pool struct {
	draining, evicting *checker.Source
	claims             []*claim
}

// createPool returns once the watcher has read the Nodes and the NodeBudgets, so that no Node counts as joining.
func (w *Workload) createPool(ctx context.Context) error {
	w.pool.draining, w.pool.evicting = w.Checker.PoolSource("the rule "+drainingRule), w.Checker.PoolSource("the rule "+evictingRule)
	for _, name := range []string{"first", "second"} {
		w.pool.claims = append(w.pool.claims, &claim{sender: poolSender, name: name, source: w.Checker.PoolSource("the claim " + name)})
	}
	for _, name := range slices.Sorted(maps.Keys(poolLimits.Zones)) {
		node := fixture.Node(name)
		node.Labels[poolLabel], node.Labels[corev1.LabelTopologyZone], node.Spec.Unschedulable = "maintained", poolLimits.Zones[name], name == cordonedNode
		setReady(node, name != deadNode)
		if err := w.plane.Create(ctx, node); err != nil {
			return err
		}
	}
	const zoned = "topologyKey: " + corev1.LabelTopologyZone
	onlyTaintsOf := func(rule string) string { return "sources: [rule/" + w.ruleName(rule) + "]\n  changes: [Taint]\n  " }
	for name, limits := range map[string]string{
		"maintenance": fmt.Sprintf("sources: [rule/%s, rule/%s, \"sender/maint*\"]\n  maxNodes: %d\n  maxUnavailable: %d%%\n  maxDomains: %d\n  %s",
			w.ruleName(drainingRule), w.ruleName(evictingRule), poolLimits.MaxNodes, poolLimits.MaxUnavailablePercent, poolLimits.MaxDomains, zoned),
		pacedRule:    onlyTaintsOf(pacedRule) + fmt.Sprintf("rate: {nodes: %d, period: 24h}\n  %s", poolLimits.Rate, zoned),
		mistakenRule: onlyTaintsOf(mistakenRule) + "haltAbove: 50%",
		untimelyRule: onlyTaintsOf(untimelyRule) + fmt.Sprintf(`windows: [{days: [%s], from: "01:00", to: "02:00", timeZone: UTC}]`, time.Now().UTC().AddDate(0, 0, 4).Format("Mon")),
	} {
		if err := w.apply(ctx, fmt.Sprintf(nodeBudgetTemplate, name, limits)); err != nil {
			return err
		}
	}
	for _, name := range []string{"maintenance", pacedRule, mistakenRule, untimelyRule} {
		if err := w.await(ctx, "the NodeBudget "+name+" to be read", func() error { return w.matchesPool(ctx, name) }); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workload) matchesPool(ctx context.Context, name string) error {
	budget := &unstructured.Unstructured{}
	budget.SetAPIVersion("labelsync.io/v1alpha1")
	budget.SetKind("NodeBudget")
	budget.SetName(w.ruleName(name))
	if err := w.fleet.options.Management.Get(ctx, budget); err != nil {
		return err
	}
	if matched, _, _ := unstructured.NestedInt64(budget.Object, "status", "matched"); int(matched) != len(poolLimits.Zones) {
		return fmt.Errorf("its status is %v", budget.Object["status"])
	}
	return nil
}

// startPool takes the pool to each of its limits, and a drain to its forceAfter, as a short run might not.
func (w *Workload) startPool(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		w.createPool, w.createPods,
		func(ctx context.Context) error { return w.moveTaint(ctx, mistakenRule, poolNodes) },
		func(ctx context.Context) error { return w.moveTaint(ctx, untimelyRule, poolNodes) },
		func(ctx context.Context) error { return w.moveTaint(ctx, pacedRule, zoneB) },
		func(ctx context.Context) error { return w.moveEvicting(ctx, zoneB) }, w.awaitPool,
		func(ctx context.Context) error { return w.moveDrain(ctx, zoneA) }, w.outlastWrites, w.tick,
		func(ctx context.Context) error { return w.moveEvicting(ctx, nil) }, w.awaitPool,
		func(ctx context.Context) error { return w.awaitNoPodOf(ctx, pinnedApp, zoneA...) },
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return w.await(ctx, "the rate to be used up", func() error { return w.Checker.Paced(zoneB[0]) })
}

func (w *Workload) moveTaint(ctx context.Context, rule string, nodes []string) error {
	return w.apply(ctx, ruleManifest(rule, nodes, "taints: [{key: example.com/"+rule+", effect: NoSchedule}]"))
}

// movePoolRule takes no Nodes too.
func (w *Workload) movePoolRule(ctx context.Context, name string, source *checker.Source, wish checker.Wish, entries string) error {
	accepted := source.Propose(wish)
	err := w.apply(ctx, ruleManifest(name, append([]string{"absent"}, wish.Nodes...), entries+"\n  budget: {evict: unlimited}"))
	accepted()
	return err
}

func (w *Workload) moveEvicting(ctx context.Context, nodes []string) error {
	wish := checker.Wish{Nodes: nodes, Entries: checker.Entries{poolLimits.Evicting: ""}}
	return w.movePoolRule(ctx, evictingRule, w.pool.evicting, wish, "taints: [{key: example.com/"+evictingRule+", effect: NoExecute}]")
}

func (w *Workload) moveDrain(ctx context.Context, nodes []string) error {
	wish := checker.Wish{Nodes: nodes, Entries: checker.Entries{checker.Cordon: "", checker.Drain: "", checker.Force: ""}}
	return w.movePoolRule(ctx, drainingRule, w.pool.draining, wish, fmt.Sprintf("drain: {forceAfter: %s}", poolLimits.ForceAfter))
}

// poolDoor is not the inbox stream, where a release that is confirmed has yet to reach the claim store.
func (w *Workload) poolDoor() Door { return Gateway("a gateway", w.fleet.options.GatewayURL) }

func (w *Workload) claimInPool(ctx context.Context, c *claim, node string, drain bool) error {
	data := api.Claim{Name: c.name, Cluster: w.cluster, Node: api.ClaimTarget{Name: node}, Cordon: !drain}
	wish := checker.Wish{Nodes: []string{node}, Entries: checker.Entries{checker.Cordon: ""}}
	if drain {
		data.Drain, wish.Entries[checker.Drain] = &api.Drain{}, ""
	}
	return send(ctx, w, w.poolDoor(), c, wish, api.ClaimSetType, data)
}

// maintain keeps asking for more than the NodeBudgets allow.
func (w *Workload) maintain(ctx context.Context, dice *rand.Rand) error {
	nodes, c := someOf(dice, poolNodes, 1+dice.IntN(4)), pick(dice, w.pool.claims)
	switch roll := dice.IntN(12); roll {
	case 0, 1:
		return w.moveDrain(ctx, nodes)
	case 2:
		return w.moveEvicting(ctx, nodes[1:])
	case 3:
		return w.moveTaint(ctx, pacedRule, nodes)
	case 4, 5, 6:
		return ignoreRefusal(w.claimInPool(ctx, c, nodes[0], roll > 4))
	case 7, 8:
		return ignoreRefusal(w.release(ctx, w.poolDoor(), c))
	case 9:
		return w.reboot(ctx, someOf(dice, poolNodes, len(poolNodes)))
	default:
		return w.reportReady(ctx)
	}
}

// reboot takes down the first of the Nodes that is cordoned, which then keeps its place after the cordon has gone.
func (w *Workload) reboot(ctx context.Context, nodes []string) error {
	i := slices.IndexFunc(nodes, w.Checker.Cordoned)
	if i < 0 {
		return nil
	}
	return w.editNode(ctx, nodes[i], func(node *corev1.Node) { setReady(node, !node.Spec.Unschedulable) }, "status")
}

// reportReady ends the reboots. As it changes each Node, it also frees the room of a change that was withdrawn.
func (w *Workload) reportReady(ctx context.Context) error {
	for _, name := range poolNodes {
		if err := w.editNode(ctx, name, func(node *corev1.Node) { setReady(node, true) }, "status"); err != nil {
			return err
		}
	}
	return nil
}

func setReady(node *corev1.Node, ready bool) {
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
	}
	node.Status.Conditions = []corev1.NodeCondition{fixture.Condition(corev1.NodeReady, status)}
}

// convergePool releases the claims, which may have been lost or held since they were sent.
func (w *Workload) convergePool(ctx context.Context) error {
	for _, c := range w.pool.claims {
		if err := w.await(ctx, "a release to be stored", func() error { return w.release(ctx, w.poolDoor(), c) }); err != nil {
			return err
		}
	}
	if err := w.reportReady(ctx); err != nil {
		return err
	}
	return w.awaitPool(ctx)
}

func (w *Workload) awaitPool(ctx context.Context) error {
	return w.await(ctx, "the pool to converge", func() error {
		if err := w.tendPods(ctx); err != nil {
			return err
		}
		return w.Checker.PoolSettled()
	})
}
