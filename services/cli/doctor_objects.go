package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/kube/dynamiccache"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

const aggregatedRole = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: %s
  labels:
    ` + v1alpha1.AggregateToWatcherLabel + `: "true"
rules:
  - apiGroups: [%q]
    resources: [%s]%s
    verbs: [list, watch]
`

// checkObjectRights prints the ClusterRole that each object check lacks. It covers the cluster that the watcher's own account reads.
func (d *doctor) checkObjectRights(ctx context.Context, identities []identity) {
	published := d.found.State.Installation
	for _, rule := range d.appliedRules(ctx) {
		if !rule.Runs() || rule.Object() == nil {
			continue
		}
		query := rule.Object().Query
		if query.Management && published.Machines.Kubeconfig != "" || !query.Management && published.Fleet {
			continue
		}
		resource, err := dynamiccache.Discover(ctx, d.home.Client.Discovery().RESTClient(), query.Kind)
		if err != nil {
			d.addf(levelProblem, "", "%s: %v", rule.ID, err)
			continue
		}
		needed := permission{resource: resource.GroupResource().String(), verbs: reading, namespace: query.Namespace, name: query.Name}
		if !d.watcherLacks(ctx, identities, rule, needed) {
			continue
		}
		name, names := "labelsync-read-"+needed.resource, ""
		if query.Name != "" {
			name, names = name+"-"+query.Name, fmt.Sprintf("\n    resourceNames: [%q]", query.Name)
		}
		name = strings.Trim(notInNames.ReplaceAllString(strings.ToLower(name), "-"), "-")
		d.addf(levelProblem, "apply the ClusterRole "+name+" below; without the chart's aggregated role, bind it to the watcher too",
			"the watcher may not list and watch %s, as needed for %s", needed.resource, rule.ID)
		manifest := fmt.Sprintf(aggregatedRole, name, resource.Group, resource.Resource, names)
		if !slices.ContainsFunc(d.findings, func(f finding) bool { return f.Manifest == manifest }) {
			d.findings[len(d.findings)-1].Manifest = manifest
		}
	}
}

// watcherLacks goes by what the watcher reports where its user, or a fleet's namespaces, are not known.
func (d *doctor) watcherLacks(ctx context.Context, identities []identity, rule *spec.Rule, needed permission) bool {
	if i := slices.IndexFunc(identities, func(who identity) bool { return who.watches }); i >= 0 && !d.found.State.Installation.Fleet {
		if missing, err := d.missingVerbs(ctx, identities[i].user, needed); err == nil {
			return len(missing) > 0
		}
	}
	return slices.ContainsFunc(d.inspector.Problems(d.found), func(p inspect.Problem) bool {
		return p.Source == rule.ID.String() && strings.Contains(p.Message, needed.resource) && strings.Contains(p.Message, "is forbidden")
	})
}

// appliedRules leaves out those that cannot be read, which other checks report.
func (d *doctor) appliedRules(ctx context.Context) (compiled []*spec.Rule) {
	rules, _ := d.applied(ctx, "noderules")
	for _, rule := range decodeAll[v1alpha1.NodeRule](rules) {
		compiled = append(compiled, spec.CompileRule(rule))
	}
	gates, _ := d.applied(ctx, "nodegates")
	for _, gate := range decodeAll[v1alpha1.NodeGate](gates) {
		compiled = append(compiled, spec.CompileGate(gate))
	}
	return compiled
}
