package watcher

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

var (
	anyone = plan.SourceID{}
	greedy = plan.SourceID{Kind: plan.Sender, Name: "greedy"}
	polite = plan.SourceID{Kind: plan.Sender, Name: "polite"}
)

func claimOf(sender plan.SourceID, name string) plan.SourceID {
	sender.Claim = name
	return sender
}

func requireOrder(t *testing.T, q *planQueue, want string) {
	t.Helper()
	var order []string
	for len(q.requests) > 0 {
		name, _, _ := q.get()
		order = append(order, name)
		q.done(name)
	}
	if got := strings.Join(order, " "); got != want {
		t.Errorf("the order is %q, want %q", got, want)
	}
}

func TestUrgentNodesArePlannedFirstAndOnce(t *testing.T) {
	q := newPlanQueue(1)
	for _, name := range []string{"a", "b", "c"} {
		q.add(name, anyone, source.Bulk)
	}
	q.add("c", anyone, source.Urgent)
	q.add("d", anyone, source.Urgent)
	q.add("d", anyone, source.Bulk)
	q.add("d", anyone, source.Resumed)
	q.add("b", anyone, source.Resumed)
	requireOrder(t, q, "c d b a")
}

func TestSourcesTakeTurnsHoweverUrgentOneIs(t *testing.T) {
	q := newPlanQueue(1)
	for _, name := range []string{"g1", "g2", "g3", "both", "g4"} {
		q.add(name, claimOf(greedy, name), source.Urgent)
	}
	for _, name := range []string{"m1", "m2"} {
		q.add(name, plan.SourceID{Kind: plan.Machine, Name: name}, source.Bulk)
	}
	q.add("both", polite, source.Bulk)
	requireOrder(t, q, "g1 m1 both g2 m2 g3 g4")
}

func TestOneSenderCannotOccupyEveryPlanner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newPlanQueue(1)
		defer q.shutDown()
		taken := make(chan string, planners)
		for range planners {
			go func() {
				name, _, _ := q.get()
				taken <- name
			}()
		}
		expect := func(want string) {
			t.Helper()
			if synctest.Wait(); len(taken) != 1 || <-taken != want {
				t.Fatalf("%s is not the one Node that was handed out", want)
			}
		}
		q.add("g1", greedy, source.Urgent)
		q.add("g2", greedy, source.Urgent)
		expect("g1")
		q.add("p", polite, source.Bulk)
		expect("p")
		q.computed("g1")
		expect("g2")
		q.add("p", anyone, source.Urgent)
		if synctest.Wait(); len(taken) > 0 {
			t.Fatal("a Node is planned twice at once")
		}
		q.done("p")
		expect("p")
	})
}

func TestADeadlineKeepsItsUrgencyAndIsReplacedByTheNextPlan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newPlanQueue(1)
		in := func(d time.Duration) deadline { return deadline{newRequest(polite, source.Urgent), time.Now().Add(d)} }
		q.add("bulk", polite, source.Bulk)
		q.schedule("renewed", in(time.Second))
		q.schedule("renewed", in(time.Hour))
		q.schedule("expiring", in(time.Second), deadline{})
		time.Sleep(time.Minute)
		requireOrder(t, q, "expiring bulk")
		q.shutDown()
	})
}

func TestSlotsGoToTheSourcesInTurn(t *testing.T) {
	var woken []string
	l := newInflightLimiter(1, 1, func(name string, _ plan.SourceID) { woken = append(woken, name) })
	for _, ask := range []struct {
		name string
		request
		hasSlot bool
	}{
		{"a", request{greedy, source.Bulk}, true},
		{"b", request{greedy, source.Bulk}, false},
		{"gone", request{greedy, source.Bulk}, false},
		{"c", request{greedy, source.Bulk}, false},
		{"own", request{greedy, source.Urgent}, true},
		{"urgent", request{greedy, source.Urgent}, false},
		{"cordon", request{polite, source.Urgent}, true},
		{"p", request{polite, source.Bulk}, false},
		{"b", request{greedy, source.Bulk}, false},
		{"a", request{greedy, source.Bulk}, true},
	} {
		if got := l.acquire(ask.name, []request{ask.request}, false); got != ask.hasSlot {
			t.Errorf("%s got a slot: %t", ask.name, got)
		}
	}
	for _, name := range []string{"gone", "cordon", "a", "urgent"} {
		l.release(name)
	}
	l.resize(2)
	if got, want := strings.Join(woken, " "), "urgent p b"; got != want {
		t.Errorf("woke %q, want %q", got, want)
	}
}

func TestASlotThatCoolsDownGoesLaterToTheNodeAtTheFront(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		woken := make(chan string, 2)
		l := newInflightLimiter(1, 0, func(name string, _ plan.SourceID) { woken <- name })
		l.acquire("failing", []request{{}}, false)
		l.acquire("old", []request{{}}, false)
		l.acquire("new", []request{{}}, true)
		began := time.Now()
		l.releaseAfter("old", time.Hour)
		l.releaseAfter("failing", time.Second)
		l.release("failing")
		if name := <-woken; name != "new" || time.Since(began) != time.Second {
			t.Errorf("%s was woken after %s, want new after 1s", name, time.Since(began))
		}
	})
}

func TestAnotherSourcesRequestFreesANodeThatWaitsForASendersShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newPlanQueue(1)
		defer q.shutDown()
		q.add("g1", greedy, source.Bulk)
		q.add("shared", greedy, source.Bulk)
		q.get()
		taken := make(chan []request, 1)
		go func() {
			_, requests, _ := q.get()
			taken <- requests
		}()
		synctest.Wait()
		q.add("shared", polite, source.Bulk)
		if synctest.Wait(); len(taken) != 1 || len(<-taken) != 2 {
			t.Error("the Node is not handed out with both requests")
		}
	})
}
