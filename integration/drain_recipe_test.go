package integration

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
)

func TestTheSpotRecipeDrains(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewCluster(t), nil)
	spot := nodeToDrain("spot")
	spot.Spec.ProviderID = "aws:///eu-west-1b/i-0a7c41e95b2d83f60"
	env.Create(spot, fixture.Replica("spot", "web", "web"))
	useGatewaySenders(t, env, strings.NewReplacer(
		"senders:\n", "", "REPLACE_ME", fmt.Sprintf("%x", sha256.Sum256([]byte(gatewayToken("aws-spot")))),
		"    budget: {fence: unlimited}\n", "", "# budget:", "budget:", "# drain:", "drain:",
	).Replace(eventRecipe(t, "aws-spot/senders.yaml")))
	harness.Must(t, env.Install.AllowDrains(t.Context(), install.All))
	all := env.Start(install.All)
	for _, file := range []string{"rule.yaml", "drain.yaml"} {
		waitEventRule(t, env, env.Apply(eventRecipe(t, "aws-spot/"+file))[0].GetName(), v1alpha1.ReasonActive, "")
	}

	warning := regexp.MustCompile(`"time": "[^"]*"`).ReplaceAllString(eventRecipe(t, "aws-spot/payload.json"), fmt.Sprintf(`"time": %q`, time.Now().Format(time.RFC3339)))
	callGateway(t, all, "aws-spot").webhook("eventbridge", warning)
	waitTerminating(t, env.Cluster, "web")
	env.WaitNode("spot", is.Cordoned(true), is.Tainted("spot.example.com/interruption:NoSchedule"))
	waitPrints(t, env, "history spot", "Pod default/web", "EC2 will terminate this Spot instance")
}
