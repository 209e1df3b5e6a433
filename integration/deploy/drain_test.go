package deploy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/chart"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

func TestOnlyDrainEnabledGrantsEvictions(t *testing.T) {
	t.Parallel()
	helm := needTool(t, "helm")
	for mode, command := range map[string]install.Command{"standard": install.Worker, "single": install.All} {
		objects, err := kube.Decode(strings.NewReader(helm.run("template", chartDir, "--set", "drain.enabled=true,mode="+mode)))
		harness.Must(t, err)
		roles, err := chart.Named[rbacv1.ClusterRole](objects, "ClusterRole", string(command))
		harness.Must(t, err)
		added := slices.DeleteFunc(roles[0].Rules, func(rule rbacv1.PolicyRule) bool {
			return slices.ContainsFunc(install.Rights(command).Cluster, func(usual rbacv1.PolicyRule) bool {
				return slices.Equal(usual.APIGroups, rule.APIGroups) && slices.Equal(usual.Verbs, rule.Verbs)
			})
		})
		if diff := cmp.Diff(install.DrainRules(), added); diff != "" {
			t.Errorf("%s: %s", mode, diff)
		}
	}
}
