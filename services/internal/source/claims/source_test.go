package claims

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

const (
	instance = "test"
	marked   = "example.com/marked"
)

var quiet = slog.New(slog.DiscardHandler)

// fixture plans the one Node "a" by hand, against a real store.
type fixture struct {
	testing.TB
	store    *claimstore.Store
	conn     *bus.Conn
	kind     *Kind
	provider *provider
	node     *corev1.Node
	// refused are the entries that admission lets nobody change.
	refused map[plan.Key]string
}

// oneNode is a cluster that has no Node by any ID, and plans only when told to.
type oneNode struct{ node *corev1.Node }

func (n oneNode) Get(name string) (*corev1.Node, bool)     { return n.node, name == n.node.Name }
func (n oneNode) List() []*corev1.Node                     { return []*corev1.Node{n.node} }
func (oneNode) WithProviderID(string) []*corev1.Node       { return nil }
func (oneNode) WithInstanceID(string) []*corev1.Node       { return nil }
func (oneNode) Node(string, plan.SourceID, source.Urgency) {}
func (oneNode) All()                                       {}

func newFixture(t testing.TB) *fixture {
	t.Helper()
	b := connectFixture(t)
	b.start(Options{Bus: b.conn})
	return b
}

// connectFixture starts no kind.
func connectFixture(t testing.TB) *fixture {
	t.Helper()
	b := &fixture{TB: t, node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}
	server, err := bus.Embed(t.TempDir(), quiet)
	b.must(err)
	t.Cleanup(server.Close)
	b.conn, err = bus.Connect(bus.Settings{URL: server.URL, Replicas: 1}, instance, "test", quiet)
	b.must(err)
	t.Cleanup(b.conn.Close)
	b.must(b.conn.WaitConnected(t.Context()))
	b.store = claimstore.New(b.conn)
	return b
}

func (b *fixture) start(options Options) {
	options.Instance, options.Log = instance, quiet
	b.kind = Start(b.Context(), options)
	b.kind.Attach(b.Context(), source.Cluster{Nodes: oneNode{b.node}, Replan: oneNode{}})
	b.provider = b.kind.provider("")
	b.until(b.provider.HasSynced)
}

func (b *fixture) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *fixture) until(done func() bool) {
	b.Helper()
	b.must(wait.PollUntilContextTimeout(b.Context(), 5*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) { return done(), nil }))
}

// stored returns the version that the kind has, or nil.
func (b *fixture) stored(name string) *claim.Version {
	if c := b.kind.sender("bot").claim(claim.ID{Sender: "bot", Name: name}); c != nil && b.kind.synced() {
		return c.Value
	}
	return nil
}

// send releases the claim after a delay, or else sets it on the agent's Node or on "a". It returns once the kind has the event.
func (b *fixture) send(name, agent string, release ...time.Duration) {
	b.Helper()
	event := claim.Event{Scope: claim.Scope{OwnNode: agent}}
	if len(release) > 0 {
		event.Releases = []claim.Release{{ClaimRelease: api.ClaimRelease{Name: name}, After: release[0]}}
	} else {
		event.Sets = []claim.Set{{Claim: api.Claim{Name: name, Node: api.ClaimTarget{Name: max(agent, "a")}, Labels: map[string]string{marked: "yes"}}}}
	}
	b.apply(name, event)
}

func (b *fixture) set(wanted api.Claim, scope claim.Scope) {
	b.Helper()
	b.apply(wanted.Name, claim.Event{Scope: scope, Sets: []claim.Set{{Claim: wanted}}})
}

// apply returns once the kind has the event for the claim of that name.
func (b *fixture) apply(name string, event claim.Event) {
	b.Helper()
	event.Sender, event.Fresh, event.Arrived = "bot", true, time.Now()
	_, err := b.store.Apply(b.Context(), event)
	b.must(err)
	b.until(func() bool { return b.stored(name) != nil && b.stored(name).Arrived.Equal(event.Arrived) })
}

// wipe returns once the kind has lost the claim "c".
func (b *fixture) wipe() {
	b.Helper()
	b.must(b.conn.JetStream.DeleteKeyValue(b.Context(), instance+"-claims"))
	b.until(func() bool { return b.stored("c") == nil })
	b.send("proof-of-a-new-bucket", "", 0)
}

// check plans and writes the Node as it would be after some time, and requires the label or its absence.
func (b *fixture) check(after time.Duration, wantMarked bool) source.Findings {
	b.Helper()
	in := plan.Input{Instance: instance, Now: time.Now().Add(after), Node: b.node, Prior: plan.ReadRecord(b.node, instance, "")}
	var findings source.Findings
	b.provider.Evaluate(b.Context(), source.Subject{Node: b.node, Record: in.Prior.Record, Now: in.Now}, &findings)
	in.Sources, in.Refused = findings.Sources, b.refused
	b.node = plan.Compute(in).After(in)
	if _, isMarked := b.node.Labels[marked]; isMarked != wantMarked {
		b.Fatalf("the Node has the label: %v, want %v; its sources were %+v", isMarked, wantMarked, in.Sources)
	}
	return findings
}

func TestAnotherNodesAgentCannotEndARecordedClaim(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.send("c", "a")
	b.check(0, true)
	b.wipe()
	b.send("c", "b", 0)
	b.check(0, true)
	b.send("c", "b")
	b.send("c", "b", 0)
	_, err := b.store.Apply(b.Context(), claim.Event{
		Sender: "bot", Fresh: true, Arrived: time.Now(), Scope: claim.Scope{OwnNode: "b"}, Replace: &api.ClaimsReplace{Force: true},
	})
	b.must(err)
	b.send("proof-of-the-inventory", "", 0)
	b.check(0, true)

	// Its own release counts, also when another agent takes the name before the Node is planned.
	b.send("c", "a", 0)
	b.send("c", "b")
	b.check(0, false)
}

func TestDelayedReleaseOfARecordedClaim(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.send("c", "")
	b.check(0, true)
	b.wipe()
	b.send("c", "", time.Hour)
	if recheck := new(b.check(0, true)).NextRecheck(); !recheck.Equal(b.stored("c").Expires) {
		t.Errorf("the Node is planned again at %v, not when the delay ends", recheck)
	}
	b.wipe()
	b.check(59*time.Minute, true)
	b.check(61*time.Minute, false)
}

func TestClaimThatArrivesAfterAnInventoryIsEnded(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	late := claim.Event{Sender: "bot", Fresh: true, Time: time.Now().Add(-time.Second), Sets: []claim.Set{{
		Claim: api.Claim{Name: "late", Node: api.ClaimTarget{Name: "a"}, Labels: map[string]string{marked: "yes"}},
	}}}
	_, err := b.store.Apply(b.Context(), claim.Event{Sender: "bot", Fresh: true, Arrived: time.Now(), Replace: &api.ClaimsReplace{}})
	b.must(err)
	late.Arrived = time.Now()
	_, err = b.store.Apply(b.Context(), late)
	b.must(err)
	b.until(func() bool { return b.stored("late") != nil })
	b.check(0, false)
	b.until(func() bool { return b.stored("late").Release })
}

func TestEndedClaimsAreDeletedAfterADayUnlessARecordNamesThem(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.send("recorded", "")
	b.check(0, true)
	b.send("recorded", "", 0)
	b.send("unknown", "", 0)
	b.send("live", "b")
	b.until(b.provider.allEvaluated.Load)
	garbage := func(after time.Duration) (names []string) {
		claims, _ := b.kind.sender("bot").garbage(time.Now().Add(after))
		for _, stored := range claims {
			names = append(names, stored.ID.Name)
		}
		return slices.Sorted(slices.Values(names))
	}
	if early, late := garbage(23*time.Hour), garbage(25*time.Hour); len(early) > 0 || !slices.Equal(late, []string{"unknown"}) {
		t.Errorf("due for deletion: %q within a day, and %q after it", early, late)
	}
	b.check(0, false)
	b.check(0, false)
	b.until(func() bool {
		b.must(b.kind.sender("bot").collectGarbage(b.Context(), time.Now().Add(25*time.Hour)))
		return b.stored("recorded") == nil && b.stored("unknown") == nil && b.stored("live") != nil
	})
}

func TestCommandWithoutNATSGoesByTheRecord(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.send("c", "")
	b.send("c", "", time.Hour)
	b.check(0, true)
	b.start(Options{ReadOnly: true})
	findings := b.check(0, true)
	if len(findings.GateHolds) > 0 || len(findings.Notes) != 1 || findings.Sources[0].State != plan.Active || findings.Sources[0].Until.IsZero() {
		t.Errorf("the findings are %+v", findings)
	}
	// The store may hold a renewal.
	b.check(2*time.Hour, true)
}

func TestRefusedRemovalGoesOnOutsideTheScopeAfterAWipe(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.node.Labels = map[string]string{"pool": "a"}
	b.set(api.Claim{Name: "c", Node: api.ClaimTarget{Name: "a"}, Labels: map[string]string{marked: "yes"}}, claim.Scope{NodeSelector: "pool"})
	b.check(0, true)
	b.refused = map[plan.Key]string{plan.LabelKey(marked): "no"}
	b.send("c", "", 0)
	b.check(0, true)
	delete(b.node.Labels, "pool")
	b.wipe()
	b.refused = nil
	b.check(0, false)
}

func TestEndedClaimsDoNotCountAgainstAnInventoryAfterAWipe(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.send("c", "")
	stuck := map[plan.Key]string{}
	// Enough to need force, if they counted.
	for i := range 11 {
		name := fmt.Sprint("stuck-", i)
		b.set(api.Claim{Name: name, Node: api.ClaimTarget{Name: "a"}, Labels: map[string]string{name: "yes"}}, claim.Scope{})
		b.check(0, true)
		stuck[plan.LabelKey(name)] = "no"
		b.refused = stuck
		b.send(name, "", 0)
	}
	b.check(0, true)
	b.wipe()
	// Only a new start shows validateInventory the Node as it is now.
	b.start(Options{Bus: b.conn})
	_, err := b.store.Apply(b.Context(), claim.Event{Sender: "bot", Fresh: true, Arrived: time.Now(), Replace: &api.ClaimsReplace{}})
	b.must(err)
	b.send("proof-of-the-inventory", "", 0)
	b.check(0, false)
}

func TestLabelThatIsLeavingDoesNotStandInForTheSelector(t *testing.T) {
	t.Parallel()
	const role = "example.com/role"
	b := newFixture(t)
	b.node.Labels = map[string]string{role: "x"}
	promotion := api.Claim{Name: "c", Node: api.ClaimTarget{Selector: role + "=x"}, Adopt: true, Labels: map[string]string{role: "y", marked: "yes"}}
	b.set(promotion, claim.Scope{})
	b.check(0, true)
	b.refused = map[plan.Key]string{plan.LabelKey(role): "no"}
	b.send("c", "", 0)
	b.check(0, false)
	b.set(promotion, claim.Scope{})
	b.check(0, false)
}
