package inspect

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	// maxChanges is how often one entry may change before its Node counts as diverging.
	// A chain of rules, however long, changes each entry once.
	maxChanges = 8
	// loopChanges tells the entries of a loop from those that were set, and then corrected.
	loopChanges = 3
)

// rounds is what becomes of the Nodes, write after write.
type rounds struct {
	// plans have the net change from each Node as it is now.
	plans []nodePlan
	// changes has, by Node and entry, the source of each change.
	changes map[string]map[plan.Key][]plan.SourceID
	// diverging has the Nodes that would go on changing.
	diverging map[string]bool
}

// assumer is the part of a planner that is told of each round.
type assumer interface {
	Planned(plan.Input, plan.Plan)
	Assume(*corev1.Node)
}

// runRounds plans the Nodes, assumes the plans written, and plans again until each Node has converged or never will.
func runRounds(cluster assumer, names []string, planNodes func([]string) ([]nodePlan, error)) (*rounds, error) {
	latest, err := planNodes(names)
	if err != nil {
		return nil, err
	}
	r := &rounds{plans: slices.Clone(latest), changes: map[string]map[plan.Key][]plan.SourceID{}, diverging: map[string]bool{}}
	byName := make(map[string]*nodePlan, len(latest))
	for i := range r.plans {
		byName[r.plans[i].in.Node.Name] = &r.plans[i]
	}
	for {
		var due []string
		freesRoom := false
		for _, p := range latest {
			cluster.Planned(p.in, p.result)
			if !p.result.Empty() {
				r.countChanges(p)
				cluster.Assume(p.result.After(p.in))
				due, freesRoom = append(due, p.in.Node.Name), freesRoom || len(p.in.Prior.Sources) > 0
			}
		}
		if freesRoom {
			due = append(due, heldNodes(r.plans)...)
		}
		if due = slices.DeleteFunc(due, func(name string) bool { return r.diverging[name] }); len(due) == 0 {
			return r, nil
		}
		slices.Sort(due)
		if latest, err = planNodes(slices.Compact(due)); err != nil {
			return nil, err
		}
		// A Node that joins this late is not in the answer.
		latest = slices.DeleteFunc(latest, func(p nodePlan) bool { return byName[p.in.Node.Name] == nil })
		for _, next := range latest {
			byName[next.in.Node.Name].merge(next.result)
		}
	}
}

func (r *rounds) countChanges(p nodePlan) {
	name, changes := p.in.Node.Name, p.result.Changes
	if len(changes) == 0 {
		changes = []plan.Change{{Entry: plan.Entry{Key: plan.RecordKey(p.in.Instance)}}}
	}
	if r.changes[name] == nil {
		r.changes[name] = map[plan.Key][]plan.SourceID{}
	}
	for _, change := range changes {
		r.changes[name][change.Key] = append(r.changes[name][change.Key], change.Source)
		if len(r.changes[name][change.Key]) >= maxChanges {
			r.diverging[name] = true
		}
	}
}

func (r *rounds) divergingNodes() []string { return slices.Sorted(maps.Keys(r.diverging)) }

// loops has, for each source whose entries never converge, its Nodes in order.
func (r *rounds) loops() map[plan.SourceID][]string {
	loops := map[plan.SourceID][]string{}
	for _, name := range r.divergingNodes() {
		for _, sources := range r.changes[name] {
			for _, id := range sources[min(loopChanges-1, len(sources)):] {
				if nodes := loops[id]; id != (plan.SourceID{}) && (len(nodes) == 0 || nodes[len(nodes)-1] != name) {
					loops[id] = append(nodes, name)
				}
			}
		}
	}
	return loops
}

func heldNodes(plans []nodePlan) (names []string) {
	for _, p := range plans {
		if slices.ContainsFunc(p.result.Notes, func(note plan.Note) bool { return note.Reason == plan.ReasonHeld }) {
			names = append(names, p.in.Node.Name)
		}
	}
	return names
}

// merge folds the Node's next plan into its net change.
func (p *nodePlan) merge(next plan.Plan) {
	changes := slices.Clone(p.result.Changes)
	for _, change := range next.Changes {
		if i := slices.IndexFunc(changes, func(c plan.Change) bool { return c.Key == change.Key }); i >= 0 {
			change.Previous, changes = changes[i].Previous, slices.Delete(changes, i, i+1)
		}
		if value, present := plan.Lookup(p.in.Node, change.Key); present == change.Action.Removes() || present && value != change.Value {
			changes = append(changes, change)
		}
	}
	slices.SortFunc(changes, func(a, b plan.Change) int { return a.Key.Compare(b.Key) })
	for _, note := range p.result.Notes {
		// The first write would end these causes, but they stand now.
		if note.Reason == plan.ReasonRecordLost || note.Reason == plan.ReasonRecordRestored {
			next.Notes = append(next.Notes, note)
		}
	}
	next.Changes, next.RecordChanges = changes, next.RecordChanges || p.result.RecordChanges
	p.result = next
}
