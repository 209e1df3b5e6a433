package claims

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// loadedFixture has claims that are in memory only.
func loadedFixture(t testing.TB, snapshot claimstore.Snapshot) *fixture {
	t.Helper()
	f := connectFixture(t)
	// Started without a Bus it has no reflector, whose requests would count as a benchmark's allocations.
	f.start(source.Options{ReadOnly: true})
	f.factory.options.Bus = f.conn
	handler{f.factory}.OnSynced(snapshot)
	return f
}

func labelClaim(i int, target api.ClaimTarget) api.Claim {
	return api.Claim{Name: fmt.Sprintf("c%05d", i), Node: target, Labels: map[string]string{fmt.Sprintf("l%05d", i): "1"}}
}

var everyNode = api.ClaimTarget{Selector: "pool=batch"}

// longSelector picks every Node with that many terms, and differs for each i.
func longSelector(i, terms int) api.ClaimTarget {
	return api.ClaimTarget{Selector: strings.Repeat("!a,", terms-1) + fmt.Sprint("!b", i)}
}

func wantCount(findings source.Findings) (wants int) {
	for _, s := range findings.Sources {
		wants += len(s.Wants)
	}
	return wants
}

func TestPlanGetsOnlyTheClaimsThatCouldFit(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]api.ClaimTarget{"by selector": everyNode, "by name": {Name: "a"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const claims = 5000
			c := loadedFixture(t, snapshotOf(claims, func(i int) api.Claim {
				c := labelClaim(i, target)
				c.Cordon = i == claims-1
				if i == 0 {
					c.Annotations = map[string]string{"huge": strings.Repeat("x", 65_000)}
				}
				return c
			})).attach(newNode("a", ""))
			for range 3 {
				node, findings := c.sync("a", 0)
				if len(findings.Sources) > 600 || len(findings.Notes) != 1 || len(findings.GateHolds) > 0 {
					t.Fatalf("the plan gets %d claims, the notes %v and the holds %v", len(findings.Sources), findings.Notes, findings.GateHolds)
				}
				if len(node.Labels) < 200 || !node.Spec.Unschedulable {
					t.Fatalf("the Node has %d labels, and is cordoned: %v", len(node.Labels), node.Spec.Unschedulable)
				}
			}
		})
	}
}

func TestClaimsBySelectorLandUnderEachScopeThatHasTheNode(t *testing.T) {
	t.Parallel()
	scopes := []string{"", "!pool", "pool", "pool=batch", "pool=batch,other", "pool=batch,pool"}
	snapshot := snapshotOf(2*len(scopes), func(i int) api.Claim { return labelClaim(i, everyNode) })
	for i, stored := range snapshot.Claims {
		stored.Value.Scope.NodeSelector = scopes[i/2]
	}
	node, _ := loadedFixture(t, snapshot).attach(newNode("a", "")).sync("a", 0)
	for i := range snapshot.Claims {
		_, landed := node.Labels[fmt.Sprintf("l%05d", i)]
		if scope := scopes[i/2]; landed == (scope == "!pool" || scope == "pool=batch,other") {
			t.Errorf("a claim under the scope %q is on the Node: %v", scope, landed)
		}
	}
}

func TestRecordedClaimsKeepTheirPlaceAndCannotGrowWithoutBound(t *testing.T) {
	t.Parallel()
	const recorded = 100
	f := loadedFixture(t, snapshotOf(recorded, func(i int) api.Claim { return labelClaim(10_000+i, everyNode) }))
	c := f.attach(newNode("a", ""))
	before, _ := c.sync("a", 0)

	handler{f.factory}.OnSynced(snapshotOf(2000, func(i int) api.Claim {
		if i >= recorded {
			return labelClaim(i, everyNode)
		}
		grown := labelClaim(10_000+i, everyNode)
		for j := range claim.MaxEntries - 1 {
			grown.Labels[fmt.Sprint("more-", i, "-", j)] = "1"
		}
		return grown
	}))
	after, findings := c.sync("a", 0)
	if wants := wantCount(findings); wants > 5000 {
		t.Errorf("the plan gets %d entries", wants)
	}
	for key := range before.Labels {
		if _, kept := after.Labels[key]; !kept {
			t.Errorf("the Node has lost %s", key)
		}
	}
}

func TestClaimThatIsLeftOutSaysSoAndLandsWhenThereIsRoom(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.attach(newNode("a", ""))
	// Each of these takes over half of the share.
	for _, name := range []string{"big-1", "big-2", "big-3"} {
		f.set(api.Claim{Name: name, Node: everyNode, Annotations: map[string]string{name: strings.Repeat("x", 40_000)}}, claim.Scope{})
	}
	c.sync("a", 0)
	c.sync("a", 0)
	if status := f.waitState("big-3", api.ClaimConflict); !strings.Contains(status.Reason, "more claims") || status.Nodes != 1 {
		t.Errorf("the claim that is left out has %q on %d Nodes", status.Reason, status.Nodes)
	}
	f.send("big-1", "", 0)
	f.send("big-2", "", 0)
	for range 3 {
		c.sync("a", 0)
	}
	f.waitState("big-3", api.ClaimApplied)
}

func TestClaimThatIsLeftOutFollowsTheLabelsThatItSelectsOn(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.attach(newNode("a", ""))
	for i, selector := range []string{"pool", "pool", "pool", "name=a"} {
		name := fmt.Sprint("big-", i)
		f.set(api.Claim{Name: name, Node: api.ClaimTarget{Selector: selector}, Annotations: map[string]string{name: strings.Repeat("x", 40_000)}}, claim.Scope{})
	}
	c.sync("a", 0)
	node, _ := c.sync("a", 0)
	f.waitState("big-3", api.ClaimConflict)
	for _, step := range []struct {
		name  string
		state api.ClaimState
	}{{"b", api.ClaimPending}, {"a", api.ClaimConflict}, {"c", api.ClaimPending}} {
		node = node.DeepCopy()
		node.Labels["name"] = step.name
		c.put(node)
		node, _ = c.sync("a", 0)
		f.waitState("big-3", step.state)
	}
}

func (f *fixture) waitState(name string, state api.ClaimState) (status api.ClaimStatus) {
	f.Helper()
	f.until(func() bool {
		var err error
		status, err = f.store.Get(f.Context(), claimstore.Query{Sender: "bot"}, name)
		f.must(err)
		return status.State == state && status.Reason != "no watcher that serves its cluster has planned it yet"
	})
	return status
}

func TestSelectorsPastTheLimitWaitForRoom(t *testing.T) {
	t.Parallel()
	const terms = 1000
	const fit = maxSelectorTerms / terms
	snapshot := snapshotOf(fit+2, func(i int) api.Claim {
		if i < fit {
			// These pick no Node, so that the record has room.
			return labelClaim(i, api.ClaimTarget{Selector: longSelector(i, terms-1).Selector + ",nowhere"})
		}
		if i == fit {
			return labelClaim(i, api.ClaimTarget{Selector: longSelector(0, terms-1).Selector + ",nowhere"})
		}
		return api.Claim{Name: "late", Node: everyNode, Cordon: true}
	})
	snapshot.Claims[1].Value.Expires = time.Now().Add(time.Hour)
	f := loadedFixture(t, snapshot)
	c := f.attach(newNode("a", ""))
	problems := c.provider.Problems()
	if len(problems) != 1 || problems[0].Source.Claim != "late" || !strings.HasPrefix(problems[0].Message, "this claim is not applied") {
		t.Errorf("at the limit, with an equal selector and one more, the problems are %+v", problems)
	}
	if node, _ := c.sync("a", 0); node.Spec.Unschedulable {
		t.Error("a claim past the limit was applied")
	}

	f.factory.sender("bot").recompile(time.Now().Add(2 * time.Hour))
	if node, _ := c.sync("a", 0); !node.Spec.Unschedulable {
		t.Error("the claim did not get the room of one that expired")
	}
}

// BenchmarkSender reads one sender's claims, and plans ten Nodes twice.
func BenchmarkSender(b *testing.B) {
	for _, claims := range []int{500, 5000, 50_000} {
		b.Run(fmt.Sprint(claims), func(b *testing.B) {
			snapshot := snapshotOf(claims, func(i int) api.Claim { return labelClaim(i, everyNode) })
			f := loadedFixture(b, snapshot)
			c := f.attach()
			for b.Loop() {
				handler{f.factory}.OnSynced(snapshot)
				for i := range 10 {
					c.put(newNode(fmt.Sprint(i), ""))
					c.sync(fmt.Sprint(i), 0)
					c.sync(fmt.Sprint(i), 0)
				}
			}
		})
	}
}

// BenchmarkEvaluate is what a sender at its limits adds to each plan of a Node.
func BenchmarkEvaluate(b *testing.B) {
	long := longSelector(0, 1300)
	for name, targetOf := range map[string]func(int) api.ClaimTarget{
		"equal selectors":      func(int) api.ClaimTarget { return everyNode },
		"equal long selectors": func(int) api.ClaimTarget { return long },
		"one Node's name":      func(int) api.ClaimTarget { return api.ClaimTarget{Name: "a"} },
		"selectors that fail":  func(i int) api.ClaimTarget { return api.ClaimTarget{Selector: fmt.Sprint("pool,z", i)} },
	} {
		b.Run(name, func(b *testing.B) {
			c := loadedFixture(b, snapshotOf(claimstore.DefaultMaxLive, func(i int) api.Claim { return labelClaim(i, targetOf(i)) })).attach(newNode("a", ""))
			node, _ := c.sync("a", 0)
			subject := source.Subject{Node: node, Record: plan.ReadRecord(node, instance, "").Record, Now: time.Now()}
			for b.Loop() {
				c.provider.Evaluate(b.Context(), subject, &source.Findings{})
			}
		})
	}
}
