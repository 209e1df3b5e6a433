package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/is"
)

func TestClaimSetSaysWhatItTakesAway(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	// The other two give the budget room for two cordons.
	env.Create(nodeWithLabel("a", "pool", "p"), nodeWithLabel("b", "pool", "p"), fixture.Node("c"), fixture.Node("d"))
	env.StartSync()
	set := func(line string) printed {
		t.Helper()
		return cli.run(0, strings.Fields("claim set --wait --timeout 2m "+line)...)
	}
	set("x --node a --cordon").lacks("former", "warning")
	set("x --node b --cordon --ttl 1h").shows("the former claim x, with its cordon, comes off 1 Node: a")
	env.WaitNode("a", is.Cordoned(false))

	t.Log("a wider claim takes nothing away, and a narrower one only what no other source wants")
	set("x -l pool=p --cordon --label l=1 --label shared=1").shows("without --ttl this one never does").lacks("comes off", "no longer")
	set("other --node a --label shared=1")
	answer := printedJSON[struct {
		Name, State string
		Replaced    struct{ Cordon bool }
		Losing      []struct {
			Node    string
			Whole   bool
			Entries []string
		}
	}](set("x --instance-id I-B --label l=2 --label shared=1 -o json"))
	if got := fmt.Sprint(answer); got != "{x applied {true} [{a true [cordon label l]} {b false [cordon]}]}" {
		t.Errorf("the answer is %s", got)
	}
	set("x --instance-id I-B --label shared=1").shows("claim x no longer wants label l on 1 Node: b")

	t.Log("without the API server, the claim is stored and the former one described")
	call := atTerminal("claim", "set", "x", "--node", "a", "--cordon", "--instance", "labelsync", "--kubeconfig", filepath.Join(t.TempDir(), "missing"))
	cli.require(0, call).shows("the former claim x wanted shared=1 for --instance-id I-B; which Nodes lose that is unknown", "is stored")
	env.WaitNode("a", is.Cordoned(true))
}

func TestClaimCommandsWarnWhenNothingHappens(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	env.Create(fixture.Node("a"))
	watcher, _ := env.StartSync()
	cli.run(0, "claim", "set", "patch", "--node", "a", "--cordon").lacks("warning")
	for _, slip := range [][2]string{
		{"set lost --node typo --cordon", "no Node matches --node typo"},
		{"set lost -l pool=typo --cordon", "no Node matches --selector pool=typo"},
		{"set lost --provider-id test:///typo --cordon", "no Node matches --provider-id test:///typo"},
		{"release pach", "no stored claim pach, so this ends only one that a Node may remember; its claims are: lost, patch"},
		{"release --all --sender typo", "the claims are of sender/operator"},
		{"list --sender typo", "the claims are of sender/operator"},
		{"list --timeout 1s", "--timeout does nothing without --wait"},
		{"list --wait --timeout 1ms", "still pending after 1ms"},
	} {
		p := cli.run(0, strings.Fields("claim -o json "+slip[0])...)
		warned := slices.ContainsFunc(printedJSON[struct{ Warnings []string }](p).Warnings, func(w string) bool { return strings.Contains(w, slip[1]) })
		if !warned || !strings.Contains(p.Stderr, slip[1]) {
			t.Errorf("claim %s does not warn %q", slip[0], slip[1])
		}
	}
	cli.run(0, "claim", "release", "pach", "lost").shows("claim lost of sender/operator is released").lacks("pach of sender/operator is released")
	watcher.Stop()
	cli.run(0, "claim", "release", "patch").shows("no watcher is running")
}

func TestOverrideWarnsOfAKeyThatTheNodeLacks(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	cli := terminal{t, env}
	env.Create(nodeWithLabel("n", "example.com/pool", "a", "example.com/disk:NoSchedule"))
	cli.run(0, "override", "n", "--label", "example.com/pol", "--taint", "example.com/disk:NoExecute", "--cordon").shows(
		"warning: n has no label example.com/pol, so nothing was taken off; its labels are: example.com/pool, kubernetes.io/hostname",
		"warning: n has no taint example.com/disk:NoExecute, so nothing was taken off; its taints are: example.com/disk:NoSchedule",
		"warning: n has no cordon")
	answer := printedJSON[struct {
		Absent []struct {
			Entry   string
			Present []string
		}
		Warnings []string
	}](cli.run(0, "override", "n", "--label", "example.com/pool,example.com/poll", "-o", "json"))
	if got := fmt.Sprint(answer.Absent); got != "[{label example.com/poll [example.com/pool kubernetes.io/hostname]}]" || len(answer.Warnings) != 1 {
		t.Errorf("the answer is %v", answer)
	}

	t.Log("renewing an override is no slip")
	cli.run(0, "override", "n", "--label", "example.com/pool", "--for", "2h").lacks("has no")
	cli.run(0, "override", "n", "--end").lacks("has no")
	cli.run(0, "override", "n", "--end", "-o", "json").shows("warning: n has no override")
}
