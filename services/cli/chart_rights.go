package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/labelsync/labelsync/deploy/manifests"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/source/machine"
)

// manifestNamespace is the release's namespace in deploy/manifests.
const manifestNamespace = "labelsync-system"

// sometimesNeeded are the resources that only some sources make the watcher read. It reports a denial itself.
var sometimesNeeded = []string{"pods", "jobs", "csinodes", "machinesets", "machinedeployments"}

// chartRights are those that the chart grants a service, fitted to the installation. The chart is the one list of them.
func (d *doctor) chartRights(service string) (rights []right, err error) {
	variant := map[bool]string{false: "standard", true: "fleet"}[d.found.State.Installation.Fleet]
	file, err := manifests.Files.Open(variant + "/labelsync.yaml")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	clusterAPI := d.servesGroup("cluster.x-k8s.io")
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		// A ClusterRole reads as a Role with no namespace, and any other object as one with no rules.
		var role rbacv1.Role
		if err := decoder.Decode(&role); errors.Is(err, io.EOF) {
			return rights, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading the built-in manifests: %w", err)
		}
		// The Clusters' namespaces in a fleet are not published.
		if role.Name != settings.DefaultInstance+"-"+service || !slices.Contains([]string{"", metav1.NamespaceDefault, manifestNamespace}, role.Namespace) {
			continue
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				if fitted, needed := d.fitRight(role.Namespace, rule, resource, clusterAPI); needed {
					rights = append(rights, fitted)
				}
			}
		}
	}
}

func (d *doctor) fitRight(namespace string, rule rbacv1.PolicyRule, resource string, clusterAPI bool) (fitted right, needed bool) {
	published, group := d.found.State.Installation, rule.APIGroups[0]
	name, subresource, _ := strings.Cut(resource, "/")
	fitted = right{
		resource: strings.TrimSuffix(strings.TrimSuffix(name+"."+group, ".")+"/"+subresource, "/"), verbs: rule.Verbs, namespace: namespace,
		// The Lease and the ConfigMap need creating only once.
		optional: slices.Contains(sometimesNeeded, name) || namespace == manifestNamespace && len(rule.ResourceNames) == 0 && d.found.State.Installed,
	}
	if namespace == manifestNamespace {
		fitted.namespace = d.found.Namespace
	}
	if len(rule.ResourceNames) > 0 {
		fitted.name = d.found.Instance + strings.TrimPrefix(rule.ResourceNames[0], settings.DefaultInstance)
	}
	if group != "cluster.x-k8s.io" {
		// A chart value narrows the wildcard.
		return fitted, resource != rbacv1.ResourceAll
	}
	fitted.namespace, _, _ = strings.Cut(published.Machines.Cluster, "/")
	machinesHere := clusterAPI && published.Machines.Mode != machine.Ignore && published.Machines.Kubeconfig == ""
	return fitted, machinesHere || published.Fleet && name == "clusters"
}
