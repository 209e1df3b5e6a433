package integration

import (
	"encoding/base64"
	"net/http"
	"slices"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/pkg/api"
)

func TestGatewayTakesATokenAsAPasswordOrInTheURL(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(harness.NewCluster(t), nil)
	useGatewaySenders(t, env, gatewaySender("ops", `taints: ["example.com/*"]`))
	anonymous := callGateway(t, env.Start(install.All), "ops").with("")
	post := func(query, password string) gatewayAnswer {
		basic := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+password))
		return anonymous.do(http.MethodPost, "/v1/webhooks/"+api.ClaimSetType+query, gatewayClaim("c", "n", gatewayFence), basic)
	}
	post("", gatewayToken("ops")).stored()
	if asked := post("", "wrong").is(http.StatusUnauthorized).header.Values("WWW-Authenticate"); !slices.Contains(asked, `Basic realm="labelsync"`) {
		t.Errorf("a client is asked for %q", asked)
	}
	query := "?access_token=" + gatewayToken("ops")
	for _, answer := range []gatewayAnswer{post(query, "a proxy's password").is(http.StatusAccepted), anonymous.get("/v1/claims" + query).is(http.StatusOK)} {
		if caching := answer.header.Values("Cache-Control"); !slices.Contains(caching, "private") {
			t.Errorf("the answer %d has Cache-Control %q", answer.status, caching)
		}
	}
}
