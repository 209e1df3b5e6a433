package integration

import (
	"strings"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
)

func TestClaimCommandsThroughAGateway(t *testing.T) {
	t.Parallel()
	env := harness.New(t)
	env.Create(fixture.Node("a"), fixture.Node("b"))
	useGatewaySenders(t, env, gatewaySender("team", gatewayKeys))
	gateway := env.Start(install.All).URL("gateway")
	terminal{t, env}.run(0, "claim", "set", "by-hand", "--node", "b", "--label", "example.com/other=1")
	token, stdin := gatewayToken("team"), ""
	claim := func(status int, args ...string) printed {
		t.Helper()
		call := findingNATS(append(append([]string{"claim"}, args...), "--gateway", gateway)...)
		call.Settings, call.Stdin = append(call.Settings, "LABELSYNC_TOKEN="+token, "KUBECONFIG="+t.TempDir()+"/none"), strings.NewReader(stdin)
		return terminal{t, env}.require(status, call)
	}

	claim(0, "set", "disk", "--node", "a", "--taint", "example.com/disk:NoSchedule", "--wait").shows("claim disk of sender/team is applied on 1 Node").lacks("warning")
	env.CheckNode("a", is.Tainted("example.com/disk:NoSchedule"))
	claim(0, "set", "later", "--node", "c", "--label", "example.com/a=1").shows("claim list --gateway " + gateway)
	claim(0, "release", "later")
	claim(0, "list").shows("team disk a").lacks("by-hand")
	claim(1, "set", "out", "--node", "a", "--cordon").shows("403", "cordon")
	claim(1, "release", "by-hand", "--sender", "operator").shows("LABELSYNC_TOKEN is that of team")
	claim(0, "release", "disk", "--wait").shows("claim disk of sender/team is released")
	env.CheckNode("a", is.NotTainted("example.com/disk"))

	table := []string{"import", "-f", "-", "--prefix", "cmdb.", "--node-column", "Host", "--label", "example.com/rack=Rack"}
	stdin = "Host,Rack\na,1\nb,2\n"
	claim(0, append(table, "--wait")...).shows("set 2 claims of sender/team")
	stdin = "Host,Rack\na,3\n"
	claim(0, append(table, "--dry-run")...).shows("would set 1 claim", "and end 1")
	claim(0, "list").shows("rack=1", "rack=2")
	claim(0, "release", "--all", "--wait")
	env.CheckNode("b", is.NotLabelled("example.com/rack"))
	env.WaitNode("b", is.Labelled("example.com/other", "1"))

	token = "wrong"
	claim(1, "list").shows("401", "LABELSYNC_TOKEN")
	token = ""
	claim(1, "list").shows("needs a sender's token in LABELSYNC_TOKEN")
	gateway += "?access_token=s3cret"
	claim(1, "list").shows("no URL of a gateway").lacks("s3cret")
}
