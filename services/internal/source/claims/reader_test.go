package claims

import (
	"slices"
	"testing"
	"time"

	testingclock "k8s.io/utils/clock/testing"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

func (c *testCluster) peek(f *fixture) (findings source.Findings) {
	node, _ := c.Get("a")
	c.provider.Evaluate(f.Context(), source.Subject{Node: node, Record: plan.ReadRecord(node, instance, "").Record, Now: time.Now(), Peek: true}, &findings)
	return findings
}

func TestPeekChangesNoLaterAnswer(t *testing.T) {
	t.Parallel()
	claims := []api.Claim{
		{Name: "by-name", Node: api.ClaimTarget{Name: "a"}, Cordon: true},
		{Name: "by-id", Node: api.ClaimTarget{InstanceID: "i-1"}, Cordon: true},
	}
	f := loadedFixture(t, snapshotOf(len(claims), func(i int) api.Claim { return claims[i] }))
	c := f.attach(newNode("a", "test:///i-1"))
	c.gates = openGate
	if wants := wantCount(c.peek(f)); wants != 2 {
		t.Fatalf("the Node is to get %d entries, want one of each claim", wants)
	}
	s := f.factory.sender("bot")
	if nodes := c.provider.bindingsOf(s).nodesOf("by-name"); len(nodes) > 0 {
		t.Errorf("the claim is bound to %q", nodes)
	}
	if node := s.lastNode(s.claim(claim.ID{Sender: "bot", Name: "by-id"})); node != "" {
		t.Errorf("the claim by ID remembers the Node %q", node)
	}
	c.put(newNode("a", "test:///i-2"))
	if wantCount(c.peek(f)) != 1 {
		t.Error("the claim by name stays with the machine that was only looked at")
	}
}

func TestPeekGetsTheRecordsBudgetAndKeepsItToItself(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.set(api.Claim{Name: "c", Node: api.ClaimTarget{Name: "a"}, Cordon: true}, claim.Scope{})
	node, _ := f.attach(newNode("a", "")).sync("a", 0)

	f.start(source.Options{ReadOnly: true})
	s := f.factory.sender("bot")
	if _, stated := f.attach(node).peek(f).Budgets[s.id()]; !stated || s.budget.known {
		t.Errorf("the answer has a budget: %v, and so has the sender: %v", stated, s.budget.known)
	}
}

func TestReaderFollowsAStoreThatIsCreatedLater(t *testing.T) {
	t.Parallel()
	leader := connectFixture(t)
	reader := &fixture{TB: t, conn: leader.conn, node: leader.node}
	reader.start(source.Options{Bus: reader.conn, ReadOnly: true})
	seen := reader.attach(newNode("a", "test:///replacement"))

	leader.start(source.Options{Bus: leader.conn})
	c := leader.attach(newNode("a", "test:///first"))
	leader.set(api.Claim{Name: "c", Node: api.ClaimTarget{Name: "a"}, Cordon: true}, claim.Scope{})
	reader.until(func() bool { return wantCount(seen.peek(reader)) == 1 })

	// Only the leader sees the first machine, to which the claim then keeps.
	c.sync("a", 0)
	reader.until(func() bool { return wantCount(seen.peek(reader)) == 0 })
}

func TestReaderLearnsThatAMachineMovedWhileItWasNotSynced(t *testing.T) {
	t.Parallel()
	snapshot := snapshotOf(1, func(i int) api.Claim { return labelClaim(i, api.ClaimTarget{InstanceID: "i-1"}) })
	id, progress := snapshot.Claims[0].ID, claim.Progress{ObservedGeneration: snapshot.Claims[0].Value.SetAt, Node: "before"}
	snapshot.Progress = map[claim.ID]claim.Progress{id: progress}
	f := loadedFixture(t, snapshot)

	progress.Node = "after"
	snapshot.Progress[id] = progress
	handler{f.factory}.OnSynced(snapshot)
	// The watch that follows each read begins with what is stored.
	handler{f.factory}.OnProgress(id, &progress)
	if s := f.factory.sender("bot"); s.lastNode(s.claim(id)) != progress.Node {
		t.Errorf("the claim remembers the Node %q, want %q", s.lastNode(s.claim(id)), progress.Node)
	}
}

func TestClaimsExpireByTheInjectedClock(t *testing.T) {
	t.Parallel()
	snapshot := snapshotOf(1, func(i int) api.Claim { return labelClaim(i, everyNode) })
	snapshot.Claims[0].Value.Expires = snapshot.Claims[0].Time.Add(time.Hour)
	f, clock := connectFixture(t), testingclock.NewFakeClock(snapshot.Claims[0].Time)
	f.start(source.Options{Bus: f.conn, ReadOnly: true, Clock: clock})
	handler{f.factory}.OnSynced(snapshot)
	selects := func() bool {
		return slices.Contains(f.provider.NewlySelects(f.node, newNode("a", "")), snapshot.Claims[0].ID.Source())
	}
	if clock.Step(longPending); !selects() || len(f.provider.Problems()) != 1 {
		t.Errorf("the live claim selects the Node: %v, and the problems are %+v", selects(), f.provider.Problems())
	}
	if clock.Step(time.Hour); selects() || len(f.provider.Problems()) != 0 {
		t.Errorf("the expired claim selects the Node: %v, and the problems are %+v", selects(), f.provider.Problems())
	}
}
