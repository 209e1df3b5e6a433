package integration

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/pkg/api"
)

// reportAddress has a Node's kubelet report one IP address, and the name NAME.example.com.
func reportAddress(t *testing.T, env *harness.Env, name, ip string) {
	t.Helper()
	nodes := env.ClientFor(kube.Kubelet(name)).CoreV1().Nodes()
	harness.Must(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node := env.Node(name)
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip}, {Type: corev1.NodeInternalDNS, Address: name + ".example.com"}}
		_, err := nodes.UpdateStatus(t.Context(), node, metav1.UpdateOptions{})
		return err
	}))
}

func TestNodeCannotShedOrTakeAClaimByAddress(t *testing.T) {
	t.Parallel()
	const ip, elsewhere = "192.0.2.21", "192.0.2.99"
	env, bot, watcher := claimsEnv(t, "faulty", "other")
	other := env.Node("other")
	renew := func(round string) {
		bot.set(claimFor("c", api.ClaimTarget{Address: ip + ":9100"}, claimedA, "example.com/round="+round))
	}
	inRound := func(round string) is.Check { return is.Labelled("example.com/round", round) }

	t.Log("an address that two Nodes have matches neither")
	reportAddress(t, env, "faulty", ip)
	reportAddress(t, env, "other", ip)
	bot.apply(claimFor("seen", api.ClaimTarget{Address: "OTHER"}, "example.com/seen=1"))
	renew("1")
	bot.waitState("c", api.ClaimConflict, "several Nodes have the address "+ip)
	checkReported(t, env, watcher, "faulty", "Conflict", "several Nodes")
	env.CheckNode("faulty", is.NotTainted(claimedA))
	reportAddress(t, env, "other", elsewhere)
	fenced := env.WaitNode("faulty", is.Tainted(claimedA))
	bot.waitState("c", api.ClaimApplied, "")

	t.Log("the Nodes swap their addresses")
	reportAddress(t, env, "faulty", elsewhere)
	reportAddress(t, env, "other", ip)
	env.WaitReport("other", "Conflict", "stays with Node faulty")
	renew("2")
	env.WaitNode("faulty", inRound("2"))

	t.Log("a new watcher, with nothing left in NATS")
	watcher.Stop()
	for _, bucket := range []string{claimsBucket, "labelsync-claim-states"} {
		harness.Must(t, env.JetStream().DeleteKeyValue(t.Context(), bucket))
	}
	watcher = env.Start(install.Watcher)
	bot.apply(claimOn("mark", "other", "example.com/mark=1"))
	renew("3")
	env.WaitNode("faulty", inRound("3"))
	bot.waitState("c", api.ClaimConflict, "stays with Node faulty")
	env.CheckAlways(fenced, is.Tainted(claimedA))
	env.CheckAlways(other, is.NotTainted(claimedA))

	t.Log("a release that no watcher saw lets the claim move")
	watcher.Stop()
	bot.release("c")
	renew("4")
	watcher = env.Start(install.Watcher)
	holder, freed := env.WaitNode("other", is.Tainted(claimedA)), env.WaitNode("faulty", is.NotTainted(claimedA))
	bot.waitState("c", api.ClaimApplied, "")

	t.Log("while no watcher runs, one Node hands its address and its record to the other")
	watcher.Stop()
	reportAddress(t, env, "other", elsewhere)
	reportAddress(t, env, "faulty", ip)
	harness.Must(t, editAsKubelet(t, env, "other", func(node *corev1.Node) { delete(node.Annotations, recordAnnotation) }))
	harness.Must(t, editAsKubelet(t, env, "faulty", func(node *corev1.Node) { node.Annotations = holder.Annotations }))
	bot.set(claimFor("c", api.ClaimTarget{Address: ip}, claimedA, "example.com/renewed=1"))
	env.Start(install.Watcher)
	env.WaitNode("other", is.Labelled("example.com/renewed", "1"))
	bot.waitState("c", api.ClaimConflict, "stays with Node other")
	env.CheckAlways(holder, is.Tainted(claimedA))
	env.CheckAlways(freed, is.NotTainted(claimedA))

	t.Log("the commands")
	set := env.Run("claim", "set", "by-hand", "--address", "Faulty.example.com:22", "--cordon", "--wait")
	if set.ExitCode != 0 || strings.Contains(set.Stderr, "no Node matches") {
		t.Errorf("a claim by host name gave %+v", set)
	}
	env.CheckNode("faulty", is.Cordoned(true))
	if list := env.Run("claim", "list"); !strings.Contains(list.Stdout, "Faulty.example.com:22") {
		t.Errorf("the list is %+v", list)
	}
	if explained := env.Run("explain", "faulty"); !strings.Contains(explained.Stdout, "by-hand") {
		t.Errorf("explain gave %+v", explained)
	}
	moved := env.Run("claim", "set", "by-hand", "--address", "192.0.2.1", "--cordon")
	if !strings.Contains(moved.Stderr, "no Node matches --address 192.0.2.1") || !strings.Contains(moved.Stdout, "comes off 1 Node: faulty") {
		t.Errorf("a claim for an unknown address gave %+v", moved)
	}

	t.Log("a gated Node gets its claim with the write that lifts the gate")
	joining := fixture.GatedNode("joining")
	env.Create(fixture.Machine("joining", nil), joining)
	env.WaitReport("joining", "GateWaiting", "no IP address yet")
	reportAddress(t, env, "joining", "192.0.2.1")
	env.WaitNode("joining", is.Ungated())
	env.CheckAlways(joining, is.Either(is.Gated(), is.Cordoned(true)))
}
