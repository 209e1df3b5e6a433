package install

import (
	"context"

	rbacv1 "k8s.io/api/rbac/v1"
)

// DrainRules are what the chart's drain.enabled adds to a worker's rights. A test of the chart holds it to them.
func DrainRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods/eviction"}, Verbs: []string{"create"}},
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"delete"}},
	}
}

// AllowDrains gives the worker, or all, the rights that it has with drain.enabled.
func (i *Installation) AllowDrains(ctx context.Context, command Command) error {
	rights := Rights(command)
	rights.Cluster = append(rights.Cluster, DrainRules()...)
	return i.Grant(ctx, command, rights)
}
