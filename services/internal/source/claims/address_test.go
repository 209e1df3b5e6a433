package claims

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/source"
)

const claimedIP = "192.0.2.1"

var cordonByAddress = api.Claim{Name: "c", Node: api.ClaimTarget{Address: claimedIP + ":9100"}, Cordon: true}

func withIPs(node *corev1.Node, ips ...string) *corev1.Node {
	node = node.DeepCopy()
	node.Status.Addresses = nil
	for _, ip := range ips {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip})
	}
	return node
}

// attachEvaluated returns once a leader has seen every Node's record.
func (f *fixture) attachEvaluated(nodes ...*corev1.Node) *testCluster {
	c := f.attach(nodes...)
	for _, node := range nodes {
		c.sync(node.Name, 0)
	}
	f.until(c.provider.allEvaluated.Load)
	return c
}

func (c *testCluster) checkCordon(f *fixture, name string, want bool, when string) *corev1.Node {
	f.Helper()
	c.sync(name, 0)
	node, _ := c.sync(name, 0)
	if node.Spec.Unschedulable != want {
		f.Fatalf("%s, Node %s is cordoned: %v", when, name, !want)
	}
	return node
}

func TestClaimByAddressStaysWithItsMachine(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.attachEvaluated(withIPs(newNode("a", "test:///a"), claimedIP))
	f.set(cordonByAddress, claim.Scope{})
	c.put(withIPs(c.checkCordon(f, "a", true, "at first"), "192.0.2.2"))
	c.put(withIPs(newNode("b", "test:///b"), claimedIP))
	f.set(api.Claim{Name: "c", Node: api.ClaimTarget{Address: claimedIP}, Cordon: true}, claim.Scope{})
	c.checkCordon(f, "b", false, "after a renewal")
	c.checkCordon(f, "a", true, "after a renewal")
	if status := f.waitState("c", api.ClaimConflict); !strings.Contains(status.Reason, "stays with Node a") || status.Nodes != 1 {
		t.Errorf("the status is %+v", status)
	}

	// With the Node and its record gone, only the stored progress tells a new leader.
	f.set(cordonByAddress, claim.Scope{})
	f.start(source.Options{Bus: f.conn})
	c = f.attachEvaluated(withIPs(newNode("b", "test:///b"), claimedIP))
	c.checkCordon(f, "b", false, "under a new leader")
	c.remove("b")
	f.until(func() bool { return strings.Contains(f.waitState("c", api.ClaimPending).Reason, "waiting for Node a") })
	c.put(withIPs(newNode("a", "test:///another"), claimedIP))
	c.checkCordon(f, "a", false, "as another machine")
	c.gates = openGate
	c.put(gatedNode("a", ""))
	c.checkCordon(f, "a", true, "as it registers again with no ID or address")

	c.put(withIPs(newNode("b", "test:///b"), claimedIP))
	f.send("c", "", 0)
	f.set(cordonByAddress, claim.Scope{})
	c.checkCordon(f, "b", true, "after a release and a set")
	c.checkCordon(f, "a", false, "after a release and a set")
}

func TestANodeKeepsAClaimByAddressAsItGetsAProviderID(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.attachEvaluated(withIPs(newNode("a", ""), claimedIP))
	f.set(cordonByAddress, claim.Scope{})
	node := withIPs(c.checkCordon(f, "a", true, "at first"))
	node.Spec.ProviderID = "test:///a"
	c.put(node)
	c.checkCordon(f, "a", true, "with an ID and no address")
	c.put(withIPs(newNode("a", "test:///another"), claimedIP))
	c.checkCordon(f, "a", false, "as another machine")
}

func TestARecordKeepsAClaimByAddressWhenNATSIsLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.attachEvaluated(withIPs(newNode("a", "test:///a"), claimedIP))
	f.set(cordonByAddress, claim.Scope{})
	moved := withIPs(c.checkCordon(f, "a", true, "at first"))

	f = newFixture(t)
	f.set(cordonByAddress, claim.Scope{})
	c = f.attach(moved, withIPs(gatedNode("b", "test:///b"), claimedIP))
	c.gates = openGate
	if node := c.checkCordon(f, "b", false, "before every record is read"); !gated(node, openGate) {
		t.Error("its gate was lifted while the claim might still mean it")
	}
	c.checkCordon(f, "a", true, "by its record")
	c.takeReplans(f, 1)
	if node := c.checkCordon(f, "b", false, "once every record is read"); gated(node, openGate) {
		t.Error("its gate stays")
	}

	// Here the leader has read the record before the renewal comes, and plans the other Node first.
	f = newFixture(t)
	c = f.attachEvaluated(moved, withIPs(newNode("b", "test:///b"), claimedIP))
	f.set(cordonByAddress, claim.Scope{})
	c.checkCordon(f, "b", false, "after a renewal")
	c.checkCordon(f, "a", true, "after a renewal")
}

func TestGateWaitsForAnAddressOnlyForAWhile(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.attachEvaluated()
	c.gates = openGate
	f.set(cordonByAddress, claim.Scope{})
	c.put(withIPs(gatedNode("other", "test:///other"), "192.0.2.2"))
	if node, _ := c.sync("other", 0); gated(node, openGate) {
		t.Error("a Node with another address waits")
	}
	c.put(gatedNode("unknown", "test:///unknown"))
	if node, _ := c.sync("unknown", 0); !gated(node, openGate) {
		t.Error("a Node with no address does not wait")
	}
	if node, _ := c.sync("unknown", providerIDWait); gated(node, openGate) {
		t.Error("it waits for ever")
	}
}

func TestANodeWithEveryAddressTakesNoClaimFromTheOthers(t *testing.T) {
	t.Parallel()
	const count = 1024
	var ips []string
	snapshot, greedy := claimstore.Snapshot{}, newNode("greedy", "")
	nodes := []*corev1.Node{greedy}
	for i := range count {
		ips = append(ips, fmt.Sprintf("2001:db8::%x", i+1))
		proposals, err := claim.Event{Sender: "bot", Arrived: time.Now(), Sets: []claim.Set{{Claim: api.Claim{Name: ips[i], Node: api.ClaimTarget{Address: ips[i]}, Cordon: true}}}}.Proposals()
		if err != nil {
			t.Fatal(err)
		}
		snapshot.Claims = append(snapshot.Claims, claimstore.StoredClaim{ID: proposals[0].ID, Value: &proposals[0].Version})
		nodes = append(nodes, withIPs(newNode(fmt.Sprint("n", i), ""), ips[i]))
	}
	snapshot.Claims = append(snapshot.Claims, snapshotOf(1, func(i int) api.Claim { return labelClaim(i, api.ClaimTarget{Name: "greedy"}) }).Claims...)
	snapshot.Claims[count].ID.Sender = "innocent"
	snapshot.Progress = map[claim.ID]claim.Progress{}
	for i, stored := range snapshot.Claims[:count] {
		snapshot.Progress[stored.ID] = claim.Progress{Node: nodes[i+1].Name, Address: stored.Value.Address}
	}
	f := loadedFixture(t, snapshot)
	c := f.attach(nodes...)
	c.put(withIPs(greedy, ips...))
	if _, findings := c.sync("greedy", 0); wantCount(findings) != 1 {
		t.Errorf("the Node is to get %d entries, want only that of the other sender", wantCount(findings))
	}
	c.checkCordon(f, "n0", true, "beside a Node that has its address")
}
