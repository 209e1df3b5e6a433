package machine

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// drifting is a synced Node whose Machine the test sets in the cache and on the server.
type drifting struct {
	node         *corev1.Node
	cached, live *machine
	failure      error
	reads        int
	rereads      *rereads
	state        source.NodeState
}

func newDrifting(t *testing.T) *drifting {
	t.Helper()
	m := testMachine(t, "m")
	d := &drifting{node: synced(m, relatedFacts{}, testNode("n", "p://id")), cached: m, live: m}
	d.rereads = &rereads{clock: clock.RealClock{}, read: func(*machine) (*machine, error) {
		d.reads++
		return d.live, d.failure
	}, done: func(string) {}}
	return d
}

func (d *drifting) subject() source.Subject {
	subject := subjectOf(d.node)
	subject.State = &d.state
	return subject
}

// plan returns the value that the pool label would get, and lets any read end.
func (d *drifting) plan() string {
	defer synctest.Wait()
	subject := d.subject()
	found := matchMachine(d.node, "", d.rereads.freshest(&d.state, []*machine{d.cached}), nil)
	a := translateMiss(found, subject)
	if found.machine != nil {
		a = translate(found.machine, relatedFacts{}, subject)
	}
	d.rereads.confirm(&a, found.machine, subject)
	return apply(a, d.node, nil).Labels[poolKey.Name]
}

func (d *drifting) check(t *testing.T, reads int, pools ...string) {
	t.Helper()
	for i, want := range pools {
		if got := d.plan(); got != want {
			t.Errorf("plan %d gives %q, want %q", i+1, got, want)
		}
	}
	if d.reads != reads {
		t.Errorf("%d reads so far, want %d", d.reads, reads)
	}
}

func edited(m *machine, version, pool string) *machine {
	next := *m
	next.ResourceVersion, next.entries = version, slices.Clone(m.entries)
	next.entries[slices.IndexFunc(m.entries, func(e plan.Entry) bool { return e.Key == poolKey })].Value = pool
	return &next
}

func TestAnEditCostsNoRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDrifting(t)
		d.cached = edited(d.cached, "10", "b")
		d.check(t, 0, "b")
		d.node.Labels[poolKey.Name] = "b" // Cluster API was first
		d.check(t, 0, "b")
	})
}

// share plans with a rule that wants the value for the shared label, and lets any read end.
func (d *drifting) share(value string) {
	defer synctest.Wait()
	subject := d.subject()
	a := translate(d.cached, relatedFacts{}, subject)
	d.rereads.confirm(&a, d.cached, subject)
	rule := plan.Source{ID: plan.SourceID{Kind: plan.Rule, Name: "r"}, State: plan.Active, Wants: []plan.Want{{Entry: plan.Entry{Key: sharedKey, Value: value}}}}
	in := plan.Input{Instance: "test", Node: d.node, Prior: plan.ReadRecord(d.node, "test", ""), Sources: []plan.Source{a.source, rule}}
	d.node = plan.Compute(in).After(in)
}

var sharedKey = plan.Key{Kind: plan.Label, Name: "node.cluster.x-k8s.io/shared"}

// newContending is a Node whose Machine has just come to want a rule's label too, and cannot be read afresh.
func newContending(t *testing.T) *drifting {
	t.Helper()
	d := newDrifting(t)
	d.share("rule-1")
	d.cached, d.failure = edited(d.cached, "10", "b"), errors.New("unavailable")
	d.cached.entries = append(d.cached.entries, plan.Entry{Key: sharedKey, Value: "machine"})
	return d
}

func (d *drifting) checkShared(t *testing.T, pool, shared string) {
	t.Helper()
	if gotPool, gotShared := d.node.Labels[poolKey.Name], d.node.Labels[sharedKey.Name]; gotPool != pool || gotShared != shared {
		t.Errorf("the pool is %q and the shared label %q, want %q and %q", gotPool, gotShared, pool, shared)
	}
}

func TestTakingOverFromARuleCostsNoRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newContending(t)
		for _, value := range []string{"rule-1", "rule-1", "rule-2"} {
			d.share(value)
			d.checkShared(t, "b", "machine")
		}
		d.check(t, 0)
	})
}

func TestAFailedReadPutsNoLosersValueBesideTheMachinesChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newContending(t)
		d.node.Labels[sharedKey.Name] = "by-hand"
		drifted := d.node.DeepCopy()
		d.share("rule-1")
		d.node = drifted // the read fails before that plan is written
		d.share("rule-1")
		d.checkShared(t, "a", "rule-1")
		d.share("rule-1")
		d.checkShared(t, "b", "machine")
		d.check(t, 1)
	})
}

func TestEachDriftCostsOneRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDrifting(t)
		for reads := 1; reads <= 2; reads++ {
			delete(d.node.Labels, poolKey.Name)
			d.check(t, reads, "", "a", "a")
			d.node.Labels[poolKey.Name] = "a"
			d.check(t, reads, "a")
		}
		if !reflect.ValueOf(*source.StateOf[reread](&d.state)).IsZero() {
			t.Error("a converged Node is still remembered")
		}
	})
}

func TestAStaleCacheRevertsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDrifting(t)
		d.live = edited(d.cached, "11", "c")
		d.node.Labels[poolKey.Name] = "c"
		d.check(t, 1, "c", "c")
		d.node = synced(d.live, relatedFacts{}, d.node)
		d.cached = edited(d.cached, "10", "b")
		d.check(t, 1, "c")
		d.cached = edited(d.cached, "12", "d")
		d.check(t, 1, "d")

		d.live, d.node.Labels[poolKey.Name] = nil, "by-hand"
		d.check(t, 2, "by-hand", "by-hand")
	})
}

func TestAReadThatEndsDuringAPlanRevertsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, gone := range []bool{false, true} {
			d := newDrifting(t)
			if d.live = edited(d.cached, "11", "c"); gone {
				d.live = nil
			}
			d.node.Labels[poolKey.Name] = "c"
			subject := d.subject()
			early := translate(d.cached, relatedFacts{}, subject)
			d.check(t, 1, "c")
			d.rereads.confirm(&early, d.cached, subject)
			if got := apply(early, d.node, nil).Labels[poolKey.Name]; got != "c" {
				t.Errorf("Machine gone: %t: the plan from the cached one gives %q, want c", gone, got)
			}
			d.check(t, 1, "c")
		}
	})
}

func TestAFailedReadHoldsOnlyTheDriftedEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDrifting(t)
		d.failure, d.node.Labels[poolKey.Name] = errors.New("forbidden"), "by-hand"
		d.check(t, 1, "by-hand", "by-hand")

		a := translate(d.cached, relatedFacts{outdated: fact{holds: true}}, d.subject())
		retryAt := d.rereads.confirm(&a, d.cached, d.subject())
		if !has(apply(a, d.node, nil), outdatedKey) || !a.holdsGates || len(a.notes) != 1 {
			t.Errorf("got %+v", a)
		}
		d.failure = nil
		time.Sleep(time.Until(retryAt))
		d.check(t, 2, "by-hand", "a")
	})
}
