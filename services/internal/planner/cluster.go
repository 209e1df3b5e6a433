package planner

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/budget"
	"github.com/labelsync/labelsync/services/internal/source"
)

// A source whose first read hangs is taken as unknown after this long, so that the others go on.
const settleTimeout = 10 * time.Second

// Target is a cluster to gather inputs for.
type Target struct {
	// Name is NAMESPACE/NAME in a fleet, and empty otherwise.
	Name   string
	Config *rest.Config
	// Labels returns those of the Cluster object, in a fleet.
	Labels func() map[string]string
	// Replan is told which Nodes to plan again, and must not block. It may be nil.
	Replan func(node string, by plan.SourceID, urgency source.Urgency)
	// Superseded reports whether the work queue may hold an event for the Node that is no longer wanted. It may be nil.
	Superseded func(node string) bool
	// OnNodesHealth is told why Nodes cannot be read, or nil when they can.
	OnNodesHealth func(error)
	// Grants is nil for a caller that writes nothing. Its budgets then go to the Nodes that it gathers first.
	Grants budget.Store
}

// Cluster gathers the inputs of one cluster's Nodes.
type Cluster struct {
	name       string
	sources    *Sources
	nodes      nodeCache
	history    *history
	replan     *sweep
	ledger     *budget.Ledger
	providers  []source.Provider
	superseded func(node string) bool
	supposing  atomic.Bool
}

// Open blocks until the cluster's Nodes are read and its sources have settled.
// The result is kept current until ctx ends.
func (s *Sources) Open(ctx context.Context, target Target) (*Cluster, error) {
	client, err := corev1client.NewForConfig(kube.Protobuf(target.Config))
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	c := s.newCluster(target)
	options := nodeCacheOptions(client.Nodes(), s.common)
	options.OnChange = c.nodeChanged
	options.OnHealth = func() {
		if c.nodes.HasSynced() {
			target.OnNodesHealth(c.nodes.Err())
		}
	}
	var run func(context.Context)
	c.nodes.Cache, run = kube.NewCache(options)
	go run(ctx)
	if err := waitFor(ctx, func() bool { return c.nodes.Err() == nil }); err != nil {
		return nil, err
	}

	cluster := source.Cluster{Name: target.Name, Config: target.Config, Labels: target.Labels, Nodes: c.nodes, Replan: c.replan}
	if cluster.Labels == nil {
		cluster.Labels = func() map[string]string { return nil }
	}
	for _, kind := range s.kinds {
		c.providers = append(c.providers, kind.Attach(ctx, cluster))
	}
	s.track(ctx, c)
	if target.Grants != nil {
		go c.ledger.Run(ctx)
	}
	settling, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for _, provider := range c.providers {
		_ = waitFor(settling, provider.HasSynced)
	}
	return c, ctx.Err()
}

func (s *Sources) newCluster(target Target) *Cluster {
	c := &Cluster{name: target.Name, sources: s, history: newHistory(s.instance), superseded: target.Superseded}
	c.replan = &sweep{replan: target.Replan, history: c.history, open: map[string]uint64{}}
	if target.Replan == nil {
		c.replan.replan = func(string, plan.SourceID, source.Urgency) {}
	}
	c.ledger = budget.New(budget.Options{
		Store: target.Grants, Swept: c.replan.done, Blind: func() bool { return c.nodes.Err() != nil },
		// Not through the sweep, which the ledger waits for.
		Replan: func(node string, by plan.SourceID) { c.replan.replan(node, by, source.Urgent) },
	})
	return c
}

func waitFor(ctx context.Context, done func() bool) error {
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) { return done(), nil })
}

// Nodes reads the cluster's cached Nodes.
func (c *Cluster) Nodes() source.Nodes { return c.nodes }

// Ledger counts the cluster's budgets.
func (c *Cluster) Ledger() *budget.Ledger { return c.ledger }

// ReplanAll asks for every Node to be planned again.
func (c *Cluster) ReplanAll() { c.replan.All() }

// Swept reports whether every Node has been gathered since the last bulk change.
func (c *Cluster) Swept() bool { return c.replan.done() }

// Suppose takes node as written, for a caller that writes nothing and wants to
// see what would follow. From then on, real changes to Nodes are ignored.
func (c *Cluster) Suppose(node *corev1.Node) {
	c.supposing.Store(true)
	c.history.saw(node, true, time.Now(), c.ledger.Saw)
}

func (c *Cluster) nodeChanged(before, after *corev1.Node, initial bool) {
	if c.supposing.Load() {
		return
	}
	node, urgency := after, source.Urgent
	if initial {
		urgency = source.Bulk
	} else if ownWrite(before, after, c.sources.instance) {
		urgency = source.Resumed
	}
	if after == nil {
		node = before
		c.history.lost(before, time.Now())
		c.ledger.Gone(before.Name)
	} else {
		c.history.saw(after, initial, time.Now(), c.ledger.Saw)
	}
	c.replan.request(plan.SourceID{}, urgency, node.Name)
	if initial || before != nil && after != nil && before.Spec.ProviderID == after.Spec.ProviderID {
		return
	}
	// An ID may just have become, or ceased to be, ambiguous.
	for _, version := range []*corev1.Node{before, after} {
		if version != nil && version.Spec.ProviderID != "" {
			for _, sibling := range c.nodes.WithInstanceID(instanceID(version.Spec.ProviderID)) {
				c.replan.Node(sibling.Name, plan.SourceID{}, source.Bulk)
			}
		}
	}
}

// Gathered is all that is known about one Node at one time.
type Gathered struct {
	Input plan.Input
	// Notes are the providers' own, which no plan repeats.
	Notes []plan.Note
	// Rechecks say when each source's answer changes by time alone.
	Rechecks   map[plan.SourceID]time.Time
	Generation Generation
	// Undecided means that a budget is about to answer. Nothing may be written until the Node is gathered again.
	Undecided bool
	// Provisional means that a read under way will replace the answer. It is safe to act on.
	Provisional bool
}

// Gather asks every provider about the Node. It must not be called concurrently for one name.
func (c *Cluster) Gather(ctx context.Context, name string, now time.Time) (gathered Gathered, exists bool) {
	defer c.replan.begin(name)()
	seen, exists := c.history.get(name)
	if !exists {
		return Gathered{}, false
	}
	prior := plan.ReadRecord(seen.node, c.sources.instance, seen.lastGoodRecord)
	subject := source.Subject{
		Node: seen.node, Record: prior.Record, Now: now, JoinedAt: seen.joinedAt,
		Reregistered: seen.reregistered(), NamedSince: seen.namedSince(),
	}
	var findings source.Findings
	for _, provider := range c.providers {
		provider.Evaluate(ctx, subject, &findings)
	}
	c.sources.controls.Load().applyPauses(&findings, c.name)
	facts := budget.NodeFacts{
		Joining:    !seen.joinedAt.IsZero() && !seen.planned,
		Superseded: c.superseded != nil && c.superseded(name),
	}
	// A Node with a newer record gets no write, so it needs no room.
	undecided := prior.Trust != plan.Newer && c.ledger.Admit(subject, &findings, facts)
	in := plan.Input{
		Instance: c.sources.instance, Now: now, Node: seen.node, Prior: prior,
		Sources: findings.Sources, Gates: findings.Gates, GateHolds: findings.GateHolds,
	}
	c.holdGatesForKnockOn(&in)
	// A gated Node is still joining while a source's entries may be missing from its plan.
	gated := func(gate plan.Gate) bool { return !gate.DryRun && carries(in.Node, gate.Taint) }
	if facts.Joining && (len(in.GateHolds) == 0 || !slices.ContainsFunc(in.Gates, gated)) {
		c.history.markPlanned(seen.node)
	}
	return Gathered{
		Input: in, Notes: findings.Notes, Rechecks: findings.Rechecks, Generation: seen.generation,
		Undecided: undecided, Provisional: findings.Provisional,
	}, true
}

// Warnings are about the sources themselves, not about any Node.
func (c *Cluster) Warnings() (warnings []string) {
	for _, provider := range c.providers {
		if adviser, advises := provider.(source.Adviser); advises {
			warnings = append(warnings, adviser.Warnings()...)
		}
	}
	return warnings
}

// Problems are those of the sources, beside what each Node's notes say.
func (c *Cluster) Problems() (problems []health.Problem) {
	for _, provider := range c.providers {
		if diagnoser, diagnoses := provider.(source.Diagnoser); diagnoses {
			problems = append(problems, diagnoser.Problems()...)
		}
	}
	return problems
}

// Planned tells the providers that keep status what was decided.
func (c *Cluster) Planned(in plan.Input, result plan.Plan) {
	for _, provider := range c.providers {
		if observer, observes := provider.(source.Observer); observes {
			observer.Planned(in, result)
		}
	}
}

// Gone tells the providers that keep status that a Node is no more.
func (c *Cluster) Gone(node string) {
	for _, provider := range c.providers {
		if observer, observes := provider.(source.Observer); observes {
			observer.Gone(node)
		}
	}
}
