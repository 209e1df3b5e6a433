package claims

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

const gateKey = "example.com/starting"

var openGate = []plan.Gate{{Source: plan.SourceID{Kind: plan.NodeGate, Name: "g"}, Taint: plan.TaintKey(gateKey, ""), Open: true}}

func gatedNode(name, providerID string) *corev1.Node {
	node := newNode(name, providerID)
	node.Spec.Taints = []corev1.Taint{{Key: gateKey, Effect: corev1.TaintEffectNoSchedule}}
	return node
}

func TestGateWaitsForAProviderIDOnlyForAWhile(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.set(api.Claim{Name: "c", Node: api.ClaimTarget{InstanceID: "i-1"}, Cordon: true}, claim.Scope{NodeSelector: "name!=outside"})
	c := f.attach(gatedNode("unknown", ""), gatedNode("other", "test:///i-2"), gatedNode("outside", ""))
	c.gates = openGate
	for _, name := range []string{"other", "outside"} {
		if node, _ := c.sync(name, 0); gated(node, openGate) {
			t.Errorf("the gate of Node %s waits for a claim that cannot mean it", name)
		}
	}
	node, findings := c.sync("unknown", 0)
	if recheck := nextRecheck(findings); !gated(node, openGate) || !recheck.Equal(node.CreationTimestamp.Add(providerIDWait)) {
		t.Errorf("a Node with no providerID has the taints %v, and is planned again at %v", node.Spec.Taints, recheck)
	}
	if node, _ = c.sync("unknown", providerIDWait); gated(node, openGate) || node.Spec.Unschedulable {
		t.Errorf("after the wait the Node has %+v", node.Spec)
	}
}

func TestGateWaitsForClaimsThatCannotBeRead(t *testing.T) {
	t.Parallel()
	f := loadedFixture(t, claimstore.Snapshot{})
	f.factory.options.ReadOnly = false
	c := f.attach(gatedNode("a", "test:///a"))
	c.gates = openGate
	check := func(when string, wantProblem bool) {
		t.Helper()
		node, _ := c.sync("a", 0)
		if problems := c.provider.Problems(); gated(node, openGate) != wantProblem || (len(problems) == 1) != wantProblem {
			t.Fatalf("%s, the Node has %v and the problems are %+v", when, node.Spec.Taints, problems)
		}
	}
	h, id := handler{f.factory}, claim.ID{Sender: "bot", Name: "c"}
	h.OnFailed(bus.ErrDisconnected)
	check("while the store is lost", true)
	h.OnSynced(claimstore.Snapshot{Claims: []claimstore.StoredClaim{{ID: id, Err: claimstore.ErrUnreadable}}})
	check("with a claim of a later format", true)
	h.OnClaim(claimstore.StoredClaim{ID: id})
	check("once that is deleted", false)
}

func TestAssumedClaimLeavesWhenItsMachineJoinsUnderAnotherName(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.attach(newNode("a", "test:///i-1"))
	c.gates = openGate
	f.set(api.Claim{Name: "c", Node: api.ClaimTarget{InstanceID: "i-1"}, Cordon: true}, claim.Scope{})
	c.sync("a", 0)
	c.sync("a", 0)
	f.waitState("c", api.ClaimApplied)

	f.start(source.Options{Bus: f.conn, ReadOnly: true})
	c = f.attach(gatedNode("a", ""))
	c.gates = openGate
	if node, _ := c.sync("a", 0); !node.Spec.Unschedulable || gated(node, openGate) {
		t.Fatalf("a new leader gives the Node that had the claim %+v", node.Spec)
	}
	c.put(newNode("b", "test:///i-1"))
	c.sync("b", 0)
	if _, asked := c.takeReplans(f, 1)["a"]; !asked {
		t.Error("the Node that was taken for the machine is not planned again")
	}
	if node, _ := c.sync("a", 0); node.Spec.Unschedulable {
		t.Error("it keeps the claim")
	}
}

func TestChangeThatConcernsOneNodeIsUrgent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.attach(newNode("a", ""), newNode("b", ""))
	check := func(change string, want map[string]source.Urgency) {
		t.Helper()
		if got := c.takeReplans(f, len(want)); !maps.Equal(got, want) {
			t.Errorf("%s asks for %v, want %v", change, got, want)
		}
	}
	f.set(api.Claim{Name: "one", Node: api.ClaimTarget{Selector: "name=a"}, Cordon: true, TTL: "1h"}, claim.Scope{})
	check("a selector that picks one Node", map[string]source.Urgency{"a": source.Urgent})
	if _, findings := c.sync("a", 0); !findings.Rechecks[plan.SourceID{Kind: plan.Sender, Name: "bot"}].Equal(f.stored("one").Expires) {
		t.Errorf("the timers are %v", findings.Rechecks)
	}
	f.send("one", "", 0)
	check("its release", map[string]source.Urgency{"a": source.Urgent})
	f.set(api.Claim{Name: "all", Node: everyNode, Cordon: true}, claim.Scope{})
	check("a selector that picks both", map[string]source.Urgency{"a": source.Bulk, "b": source.Bulk})
}

func TestDeposedLeaderWritesNothing(t *testing.T) {
	t.Parallel()
	f := connectFixture(t)
	var leading atomic.Bool
	f.start(source.Options{Bus: f.conn, Leading: leading.Load})
	c := f.attach(newNode("a", ""))
	f.send("c", "")
	f.send("ended", "", 0)
	f.apply("fleet", claim.Event{Sets: []claim.Set{{Claim: api.Claim{Name: "fleet", Node: everyNode}}, {Claim: api.Claim{Name: "x", Cluster: "tenant/a", Node: everyNode}}}})
	c.sync("a", 0)
	revisions := func() (sum uint64) {
		for _, bucket := range []string{"claims", "claim-states"} {
			stream, err := f.conn.JetStream.Stream(f.Context(), "KV_"+instance+"-"+bucket)
			f.must(err)
			sum += stream.CachedInfo().State.LastSeq
		}
		return sum
	}
	before, s := revisions(), f.factory.sender("bot")
	f.until(func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.catalog.written) > 0
	})
	for write, err := range map[string]error{
		"collecting":   s.collectGarbage(f.Context(), time.Now().Add(25*time.Hour)),
		"forgetting":   f.factory.Forget(f.Context(), "tenant/a", time.Time{}),
		"a checkpoint": f.factory.reflector.Checkpoint(f.Context(), f.factory.writer),
	} {
		if !errors.Is(err, claimstore.ErrNotLeading) {
			t.Errorf("%s gave %v", write, err)
		}
	}
	if after := revisions(); after != before {
		t.Errorf("it made %d writes", after-before)
	}
	leading.Store(true)
	f.waitState("c", api.ClaimPending)
}

func TestForgetKeepsWhatArrivedSinceTheCutOff(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	send := func(cluster, name string) time.Time {
		arrived := time.Now()
		_, err := f.store.Apply(f.Context(), claim.Event{Sender: "bot", GeneratedID: true, Arrived: arrived, Replace: &api.ClaimsReplace{
			Cluster: cluster, Prefix: name, Claims: []api.Claim{{Name: name, Node: everyNode}},
		}})
		f.must(err)
		return arrived
	}
	send("tenant/b", "other")
	send("tenant/a", "old")
	cutOff := send("tenant/a", "new")
	check := func(before time.Time, want ...string) {
		t.Helper()
		f.must(f.factory.Forget(f.Context(), "tenant/a", before))
		var names []string
		s := f.factory.sender("bot")
		for id := range s.claims() {
			names = append(names, id.Name)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if slices.Sort(names); !slices.Equal(names, want) || len(s.catalog.storedInventories) != len(want) {
			t.Errorf("the claims %q and %d inventories are left, want %q with theirs", names, len(s.catalog.storedInventories), want)
		}
	}
	check(cutOff, "new", "other")
	check(time.Time{}, "other")
}

func TestLongPendingClaimsAreProblems(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.attach(newNode("a", "test:///a"), newNode("gone", "test:///gone"))
	for name, node := range map[string]string{"alerts:x": "x", "alerts:y": "y", "typo": "z", "fine": "a", "over": "gone"} {
		f.set(api.Claim{Name: name, Node: api.ClaimTarget{Name: node}, Cordon: true}, claim.Scope{})
	}
	for range 2 {
		c.sync("a", 0)
		c.sync("gone", 0)
	}
	f.waitState("fine", api.ClaimApplied)
	c.remove("gone")
	for _, name := range []string{"alerts:x", "alerts:y", "typo", "over"} {
		f.until(func() bool {
			return strings.Contains(f.waitState(name, api.ClaimPending).Reason, "a Node that matches")
		})
	}
	first := f.stored("typo").SetAt
	if early := c.provider.problems(first); len(early) > 0 {
		t.Errorf("at once, the problems are %+v", early)
	}

	renewed := time.Now()
	f.set(api.Claim{Name: "typo", Node: api.ClaimTarget{Name: "z"}, Cordon: true}, claim.Scope{})
	var got []string
	for _, problem := range c.provider.problems(renewed.Add(longPending)) {
		got = append(got, plan.Note{Source: problem.Source, Message: problem.Message}.String())
	}
	if want := []string{
		"sender/bot (claim typo): this claim is pending, as no Node matches",
		"sender/bot (claim alerts:x): this claim and 1 more are pending, as no Node matches",
	}; !slices.Equal(got, want) {
		t.Errorf("the problems are %q, want %q", got, want)
	}
}

func TestClaimsFromBeforeARestoreNeedApproval(t *testing.T) {
	t.Parallel()
	snapshot := snapshotOf(3, func(i int) api.Claim { return labelClaim(i, everyNode) })
	snapshot.Restored = snapshot.Claims[0].Time
	later := snapshot.Restored.Add(time.Millisecond)
	// The second is an old set that was stored anew, and the third was sent again.
	snapshot.Claims[1].Time, snapshot.Claims[2].Time, snapshot.Claims[2].Value.SetAt = later, later, later
	_, findings := loadedFixture(t, snapshot).attach(newNode("a", "")).sync("a", 0)
	for i, stored := range snapshot.Claims {
		if _, held := findings.NeedApproval[stored.ID.Source()]; held != (i < 2) {
			t.Errorf("claim %d needs approval: %v", i, held)
		}
	}
}
