package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	// maxChanges is how often one entry may change before its Node counts as never settling.
	// A chain of rules, however long, changes each entry once.
	maxChanges = 8
	// loopChanges tells the entries of a loop from those that were set, and then corrected.
	loopChanges = 3
)

// simulation is what becomes of the Nodes, write after write.
type simulation struct {
	// outlooks have the net change from each Node as it is now.
	outlooks []outlook
	// changes has, by Node and entry, the source of each change.
	changes map[string]map[plan.Key][]plan.SourceID
	// unsettled has the Nodes that would go on changing.
	unsettled map[string]bool
}

// simulate plans the Nodes, supposes the plans written, and plans again until each Node has settled or never will.
func (v *survey) simulate(ctx context.Context, names []string) (*simulation, error) {
	latest, err := v.look(ctx, names)
	if err != nil {
		return nil, err
	}
	s := &simulation{outlooks: slices.Clone(latest), changes: map[string]map[plan.Key][]plan.SourceID{}, unsettled: map[string]bool{}}
	byName := make(map[string]*outlook, len(latest))
	for i := range s.outlooks {
		byName[s.outlooks[i].in.Node.Name] = &s.outlooks[i]
	}
	for {
		var due []string
		freesRoom := false
		for _, o := range latest {
			v.cluster.Planned(o.in, o.result)
			if !o.result.Empty() {
				s.countChanges(o)
				v.cluster.Suppose(o.result.After(o.in))
				due, freesRoom = append(due, o.in.Node.Name), freesRoom || len(o.in.Prior.Sources) > 0
			}
		}
		if freesRoom {
			due = append(due, heldNodes(s.outlooks)...)
		}
		if due = slices.DeleteFunc(due, func(name string) bool { return s.unsettled[name] }); len(due) == 0 {
			return s, nil
		}
		slices.Sort(due)
		if latest, err = v.look(ctx, slices.Compact(due)); err != nil {
			return nil, err
		}
		for _, next := range latest {
			byName[next.in.Node.Name].follow(next.result)
		}
	}
}

func (s *simulation) countChanges(o outlook) {
	name, changes := o.in.Node.Name, o.result.Changes
	if len(changes) == 0 {
		changes = []plan.Change{{Entry: plan.Entry{Key: plan.RecordKey(o.in.Instance)}}}
	}
	if s.changes[name] == nil {
		s.changes[name] = map[plan.Key][]plan.SourceID{}
	}
	for _, change := range changes {
		s.changes[name][change.Key] = append(s.changes[name][change.Key], change.Source)
		if len(s.changes[name][change.Key]) >= maxChanges {
			s.unsettled[name] = true
		}
	}
}

func (s *simulation) unsettledNodes() []string { return slices.Sorted(maps.Keys(s.unsettled)) }

// loops has, for each source whose entries never settle, its Nodes in order.
func (s *simulation) loops() map[plan.SourceID][]string {
	loops := map[plan.SourceID][]string{}
	for _, name := range s.unsettledNodes() {
		for _, sources := range s.changes[name] {
			for _, id := range sources[min(loopChanges-1, len(sources)):] {
				if nodes := loops[id]; id != (plan.SourceID{}) && (len(nodes) == 0 || nodes[len(nodes)-1] != name) {
					loops[id] = append(nodes, name)
				}
			}
		}
	}
	return loops
}

func heldNodes(outlooks []outlook) (names []string) {
	for _, o := range outlooks {
		if slices.ContainsFunc(o.result.Notes, func(note plan.Note) bool { return note.Reason == plan.ReasonHeld }) {
			names = append(names, o.in.Node.Name)
		}
	}
	return names
}

// follow folds the Node's next plan into its outlook.
func (o *outlook) follow(next plan.Plan) {
	changes := slices.Clone(o.result.Changes)
	for _, change := range next.Changes {
		if i := slices.IndexFunc(changes, func(c plan.Change) bool { return c.Key == change.Key }); i >= 0 {
			change.Previous, changes = changes[i].Previous, slices.Delete(changes, i, i+1)
		}
		if value, present := plan.Lookup(o.in.Node, change.Key); present == change.Action.Removes() || present && value != change.Value {
			changes = append(changes, change)
		}
	}
	slices.SortFunc(changes, func(a, b plan.Change) int { return a.Key.Compare(b.Key) })
	for _, note := range o.result.Notes {
		// The first write would end these causes, but they stand now.
		if note.Reason == plan.ReasonRecordLost || note.Reason == plan.ReasonRecordRestored {
			next.Notes = append(next.Notes, note)
		}
	}
	next.Changes, next.RecordChanges = changes, next.RecordChanges || o.result.RecordChanges
	o.result = next
}
