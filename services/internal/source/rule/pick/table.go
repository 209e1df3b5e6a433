package pick

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Options connect a Table to its surroundings. The functions are called under its lock, and must not block.
type Options struct {
	Spec
	// Rule is the rule's name.
	Rule string
	// Replan has these Nodes reported again.
	Replan func(nodes []string)
	// Unplanned lists the Nodes that a bulk change has yet to reach.
	Unplanned func() []string
	// OnChange says that the Summary may have changed.
	OnChange func()
}

// Table holds the seats of one version of one rule. It learns of the Nodes one by one, as they are planned,
// and so moves no seat until it has heard of them all: at first of every Node, and later of those in a bulk change.
// Otherwise seats would go to the Nodes that happen to be planned first.
type Table struct {
	options Options

	mu      sync.Mutex
	members map[string]*member
	domains map[string]*domain
	// unbalanced domains have a seat to give or to take away.
	unbalanced sets.Set[*domain]
	// awaited are the Nodes to hear of before that is done. It is nil while nothing waits.
	awaited sets.Set[string]
	// undecided Nodes were last given no answer.
	undecided sets.Set[string]
	// inherited is what the Table's predecessor knew, which records may not show yet. It is nil once every
	// Node has been heard of. From then on records count for nothing, as they only follow the Table.
	inherited map[string]heldSeat
	replaced  bool
}

type heldSeat struct {
	uid  types.UID
	seat *Seat
}

// New takes every Node of the cluster, each of which must then be reported or removed.
// previous is nil, or the Table of the rule's last version, which decides nothing more.
func New(options Options, nodes []string, previous *Table) *Table {
	t := &Table{
		options: options, members: map[string]*member{}, domains: map[string]*domain{}, inherited: map[string]heldSeat{},
		unbalanced: sets.New[*domain](), awaited: sets.New(nodes...), undecided: sets.New[string](),
	}
	if previous != nil {
		previous.handOver(t.inherited)
	}
	t.decide("")
	return t
}

func (t *Table) handOver(to map[string]heldSeat) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.replaced = true
	maps.Copy(to, t.inherited)
	for name, m := range t.members {
		to[name] = heldSeat{m.uid, m.seat()}
	}
}

func (t *Table) hasSynced() bool { return t.inherited == nil }

// Report takes the latest state of a selected Node.
func (t *Table) Report(node Node) Answer {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.replaced {
		return Answer{}
	}
	m, waited := t.update(node), t.awaited != nil
	t.heardOf(node.Name)
	if node.Standing == NotSynced && !t.hasSynced() {
		t.awaited.Insert(node.Name)
	}
	d := m.domain
	// The Node that ends a wait is planned again with the others, or it would be the first to ask a budget.
	if waited && node.Standing != Fails && (!t.hasSynced() || m.queue == &d.candidates && t.vacancies(d) > 0) {
		t.undecided.Insert(node.Name)
		t.decide("")
		return Answer{}
	}
	t.decide(node.Name)
	if t.awaited != nil && m.queue == &d.candidates && t.vacancies(d) > 0 {
		t.undecided.Insert(node.Name)
		return Answer{}
	}
	return Answer{Decided: true, Seat: m.seat(), place: d.place, seats: t.seats(d), selected: d.selected}
}

// Remove takes a Node that is deleted, or that the rule does not select.
func (t *Table) Remove(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.replaced {
		return
	}
	t.drop(name)
	t.heardOf(name)
	t.decide(name)
}

func (t *Table) heardOf(name string) {
	t.awaited.Delete(name)
	if t.undecided.Has(name) {
		t.undecided.Delete(name)
		t.options.OnChange()
	}
}

// seatOf is the seat that the Node had before this report, or nil.
func (t *Table) seatOf(node Node) *Seat {
	if m := t.members[node.Name]; m != nil && m.uid == node.UID {
		return m.seat()
	}
	if t.hasSynced() {
		return nil
	}
	if last, known := t.inherited[node.Name]; known && last.uid == node.UID {
		return last.seat
	}
	return node.Recorded
}

func (t *Table) update(node Node) *member {
	place := Seat{TopologyKey: t.options.TopologyKey, Domain: node.Labels[t.options.TopologyKey]}
	holds := node.Standing != Fails && t.seatOf(node).goodFor(place)
	m := t.members[node.Name]
	if m == nil || m.uid != node.UID || m.domain.place != place {
		t.drop(node.Name)
		m = t.add(node, place)
	}
	var q *queue
	if holds {
		q = &m.domain.holders
	} else if node.Standing == Qualifies {
		q = &m.domain.candidates
	}
	if m.queue != q {
		m.moveTo(q)
		t.changed(m.domain)
	}
	return m
}

func (t *Table) add(node Node, place Seat) *member {
	d := t.domains[place.Domain]
	if d == nil {
		d = &domain{place: place, holders: queue{descending: true}}
		t.domains[place.Domain] = d
	}
	m := &member{name: node.Name, uid: node.UID, rank: rankOf(t.options.Rule, node.Name), domain: d}
	t.members[node.Name] = m
	d.selected++
	t.changed(d)
	return m
}

func (t *Table) drop(name string) {
	m := t.members[name]
	if m == nil {
		return
	}
	delete(t.members, name)
	m.moveTo(nil)
	if m.domain.selected--; m.domain.selected == 0 {
		delete(t.domains, m.domain.place.Domain)
	}
	t.changed(m.domain)
}

func (t *Table) changed(d *domain) {
	if free := t.vacancies(d); free < 0 || free > 0 && d.candidates.Len() > 0 {
		t.unbalanced.Insert(d)
	} else {
		t.unbalanced.Delete(d)
	}
	t.options.OnChange()
}

func (t *Table) seats(d *domain) int { return t.options.Count.Of(d.selected) }

// vacancies is negative if there are too many holders.
func (t *Table) vacancies(d *domain) int { return t.seats(d) - d.holders.Len() }

// decide moves the seats that are due, or begins to wait for a bulk change. caller is a Node that gets its answer at once.
func (t *Table) decide(caller string) {
	if t.awaited == nil {
		if t.unbalanced.Len() == 0 {
			return
		}
		// Asking for them again makes sure of a report from those whose plan is just ending.
		t.awaited = sets.New(t.options.Unplanned()...).Delete(caller)
		t.options.Replan(sets.List(t.awaited))
	}
	if t.awaited.Len() > 0 {
		return
	}
	due := t.undecided.Clone()
	for d := range t.unbalanced {
		for t.vacancies(d) < 0 {
			due.Insert(d.holders.members[0].name)
			d.holders.members[0].moveTo(&d.candidates)
		}
		for t.vacancies(d) > 0 && d.candidates.Len() > 0 {
			due.Insert(d.candidates.members[0].name)
			d.candidates.members[0].moveTo(&d.holders)
		}
	}
	t.awaited, t.inherited, t.unbalanced = nil, nil, sets.New[*domain]()
	t.options.Replan(sets.List(due.Delete(caller)))
	t.options.OnChange()
}
