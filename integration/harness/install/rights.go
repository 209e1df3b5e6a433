package install

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness/chart"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// Command is a service command of labelsync.
type Command string

// The service commands.
const (
	Watcher   Command = "watcher"
	Worker    Command = "worker"
	Gateway   Command = "gateway"
	OpenStack Command = "openstack"
	All       Command = "all"
)

// Rights returns what the chart lets a service do in the cluster. Every test runs
// with exactly these, so a missing verb fails a test. To change them, edit
// deploy/chart/templates/_rights.tpl and run deploy/manifests/render.
func Rights(command Command) kube.Rights { return RightsIn(chart.Current, command) }

// RightsIn is Rights with the manifests of any version.
func RightsIn(manifests chart.Manifests, command Command) kube.Rights {
	if command == All {
		return chartRights(manifests, chart.Single, command)
	}
	return chartRights(manifests, chart.Standard, command)
}

// FleetRights returns what a service may do in the management cluster of a fleet
// that spans all namespaces.
func FleetRights(command Command) kube.Rights {
	return chartRights(chart.Current, chart.Fleet, command)
}

func chartRights(manifests chart.Manifests, variant chart.Variant, command Command) kube.Rights {
	// The manifests are committed, so no test can cause these errors.
	must := func(err error) {
		if err != nil {
			panic(fmt.Sprintf("reading the manifests: %v", err))
		}
	}
	objects, err := manifests.Objects(variant)
	must(err)
	clusterRoles, err := chart.Named[rbacv1.ClusterRole](objects, "ClusterRole", string(command))
	must(err)
	roles, err := chart.Named[rbacv1.Role](objects, "Role", string(command))
	must(err)

	var rights kube.Rights
	for _, role := range clusterRoles {
		rights.Cluster = role.Rules
	}
	for _, role := range roles {
		switch role.Namespace {
		case chart.Namespace:
			rights.Local = role.Rules
		case metav1.NamespaceDefault:
			rights.Default = role.Rules
		case chart.FleetNamespace:
			rights.Cluster = append(rights.Cluster, role.Rules...)
		}
	}
	// As with the value machines.infrastructureResources, so that a test can take it away by name.
	for i, rule := range rights.Cluster {
		if slices.Contains(rule.APIGroups, "infrastructure.cluster.x-k8s.io") {
			rights.Cluster[i].Resources = []string{"testmachines"}
		}
	}
	return rights
}

// forInstances extends rights over the default instance's own objects to those of others.
func forInstances(rights kube.Rights, instances []string) kube.Rights {
	rights.Local = slices.Clone(rights.Local)
	for i, rule := range rights.Local {
		names := slices.Clone(rule.ResourceNames)
		for _, name := range rule.ResourceNames {
			for _, instance := range instances {
				names = append(names, strings.Replace(name, chart.Instance, instance, 1))
			}
		}
		rights.Local[i].ResourceNames = names
	}
	return rights
}
