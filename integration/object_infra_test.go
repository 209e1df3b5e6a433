package integration

import (
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
)

func TestAnUnreadableInfraMachineIsNotNull(t *testing.T) {
	t.Parallel()
	const backed = "example.com/backed"
	env := harness.New(t)
	env.Grant(install.Watcher, install.Rights(install.Watcher).Without("testmachines"))
	node := fixture.Node("n")
	env.Create(fixture.TestMachine("n", false), fixture.Machine("n", nil), node, fixture.Node("bare"))
	applyNodeRule(env, "backed", "nodeSelector: {}, labelsFrom: {"+backed+": string(infraMachine != null)}")
	env.StartSync()

	env.WaitReport("n", "InvalidEntry", "rule/backed", "testmachines", "forbidden")
	env.WaitNode("bare", is.Labelled(backed, "false"))
	env.Grant(install.Watcher, install.Rights(install.Watcher))
	env.WaitNode("n", is.Labelled(backed, "true"))
	env.CheckAlways(node, is.Either(is.NotLabelled(backed), is.Labelled(backed, "true")))
}
