package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/labelsync/labelsync/deploy/manifests"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/state"
)

// permission is some verbs on one resource. An empty namespace means the whole cluster.
type permission struct {
	// resource is RESOURCE[.GROUP][/SUBRESOURCE], as kubectl writes it.
	resource        string
	verbs           []string
	namespace, name string
	// optional permissions are not needed by every installation.
	optional bool
}

// identity is a user, and the permissions that its job needs.
type identity struct {
	// user is empty for whoever runs the command.
	user, job   string
	permissions []permission
	// watches means that the user runs the watcher.
	watches bool
}

var reading = []string{"list", "watch"}

func (d *doctor) operatorPermissions() []permission {
	permissions := []permission{
		{resource: "noderules.labelsync.io", verbs: reading},
		{resource: "nodegates.labelsync.io", verbs: reading},
		{resource: "nodebudgets.labelsync.io", verbs: reading, optional: true},
		{resource: "configmaps", verbs: []string{"get", "update"}, namespace: d.found.Namespace, name: state.Name(d.found.Instance)},
	}
	if d.found.State.Installation.Fleet {
		return permissions
	}
	return append(permissions, permission{resource: "nodes", verbs: []string{"get", "list", "watch", "patch"}}, permission{resource: "pods", verbs: []string{"list"}})
}

func servesGroup(server *inspect.APIServer, name string) bool {
	groups, err := server.Client.Discovery().ServerGroups()
	return err == nil && slices.ContainsFunc(groups.Groups, func(group metav1.APIGroup) bool { return group.Name == name })
}

func (d *doctor) identities(ctx context.Context) []identity {
	users := map[string]string{}
	deployments, err := d.home.Client.AppsV1().Deployments(d.found.Namespace).List(ctx, metav1.ListOptions{LabelSelector: inspect.NameLabel + "=labelsync"})
	if err == nil {
		for _, deployment := range deployments.Items {
			users[deployment.Labels[componentLabel]] = "system:serviceaccount:" + deployment.Namespace + ":" + cmp.Or(deployment.Spec.Template.Spec.ServiceAccountName, "default")
		}
	}
	service := func(name, user string) identity {
		permissions, err := d.chartPermissions(name)
		if err != nil {
			d.addf(levelProblem, "", "%v", err)
		}
		return identity{cmp.Or(user, users[name], users["all"]), "the " + name, permissions, name == "watcher"}
	}
	watcher, worker := service("watcher", d.watcherUser), service("worker", d.workerUser)
	if watcher.user == "" && worker.user == "" && d.found.Lease == nil {
		return []identity{{job: "'labelsync all'", permissions: slices.Concat(watcher.permissions, worker.permissions), watches: true}}
	}
	named := slices.DeleteFunc([]identity{watcher, worker}, func(i identity) bool { return i.user == "" })
	return append(named, identity{job: "the operator commands", permissions: d.operatorPermissions()})
}

func (d *doctor) checkPermissions(ctx context.Context) {
	identities := d.identities(ctx)
	for _, who := range identities {
		name := who.user
		if name == "" {
			name = d.operator(ctx)
		}
		before := len(d.findings)
		for _, needed := range who.permissions {
			missing, err := d.missingVerbs(ctx, who.user, needed)
			if err != nil {
				d.addf(levelWarning, "run doctor as a user who may create SubjectAccessReviews", "the rights of %s cannot be checked: %v", name, err)
				break
			}
			if len(missing) > 0 {
				d.addf(map[bool]level{false: levelProblem, true: levelWarning}[needed.optional], grantCommands(name, needed, missing), "%s may not %s %s, as needed for %s", name, strings.Join(missing, ", "), needed.resource, who.job)
			}
		}
		if len(d.findings) == before {
			d.addf(levelOK, "", "%s has the rights for %s", name, who.job)
		}
	}
	d.checkObjectRights(ctx, identities)
}

func (s *session) missingVerbs(ctx context.Context, user string, needed permission) (missing []string, err error) {
	whole, subresource, _ := strings.Cut(needed.resource, "/")
	resource := schema.ParseGroupResource(whole)
	for _, verb := range needed.verbs {
		allowed, err := s.allowed(ctx, user, &authorizationv1.ResourceAttributes{
			Verb: verb, Group: resource.Group, Resource: resource.Resource, Subresource: subresource, Namespace: needed.namespace, Name: needed.name,
		})
		if err != nil {
			return nil, err
		}
		if !allowed {
			missing = append(missing, verb)
		}
	}
	return missing, nil
}

func (s *session) allowed(ctx context.Context, user string, request *authorizationv1.ResourceAttributes) (bool, error) {
	reviews := s.home.Client.AuthorizationV1()
	if user == "" {
		review, err := reviews.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: request},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
	groups := []string{"system:authenticated"}
	if account, isAccount := strings.CutPrefix(user, "system:serviceaccount:"); isAccount {
		namespace, _, _ := strings.Cut(account, ":")
		groups = append(groups, "system:serviceaccounts", "system:serviceaccounts:"+namespace)
	}
	review, err := reviews.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: user, Groups: groups, ResourceAttributes: request},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

func grantCommands(user string, needed permission, verbs []string) string {
	kind, scope := "clusterrole", ""
	if needed.namespace != "" {
		kind, scope = "role", " --namespace "+shellWord(needed.namespace)
	}
	name := notInNames.ReplaceAllString(strings.ToLower(user[strings.LastIndexByte(user, ':')+1:]+"-"+verbs[0]+"-"+needed.resource), "-")
	rule := " --verb " + strings.Join(verbs, ",") + " --resource " + needed.resource
	if needed.name != "" {
		rule += " --resource-name " + needed.name
	}
	return "kubectl create " + kind + " " + name + scope + rule + " && kubectl create " + kind + "binding " + name + scope + " --" + kind + " " + name + " --user " + shellWord(user)
}

// manifestNamespace is the release's namespace in deploy/manifests.
const manifestNamespace = "labelsync-system"

// sometimesNeeded are the resources that only some sources make the watcher read. It reports a denial itself.
var sometimesNeeded = []string{"nodebudgets", "pods", "jobs", "csinodes", "machinesets", "machinedeployments"}

// chartPermissions are those that the chart grants a service, fitted to the installation. The chart is the one list of them.
func (d *doctor) chartPermissions(service string) (permissions []permission, err error) {
	variant := map[bool]string{false: "standard", true: "fleet"}[d.found.State.Installation.Fleet]
	file, err := manifests.Files.Open(variant + "/labelsync.yaml")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	clusterAPI := servesGroup(d.home, "cluster.x-k8s.io")
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		// A ClusterRole reads as a Role with no namespace, and any other object as one with no rules.
		var role rbacv1.Role
		if err := decoder.Decode(&role); errors.Is(err, io.EOF) {
			return permissions, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading the built-in manifests: %w", err)
		}
		// The Clusters' namespaces in a fleet are not published.
		if role.Name != settings.DefaultInstance+"-"+service || !slices.Contains([]string{"", metav1.NamespaceDefault, manifestNamespace}, role.Namespace) {
			continue
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				if fitted, needed := d.fitPermission(role.Namespace, rule, resource, clusterAPI); needed {
					permissions = append(permissions, fitted)
				}
			}
		}
	}
}

func (d *doctor) fitPermission(namespace string, rule rbacv1.PolicyRule, resource string, clusterAPI bool) (fitted permission, needed bool) {
	published, group := d.found.State.Installation, rule.APIGroups[0]
	name, subresource, _ := strings.Cut(resource, "/")
	fitted = permission{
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
	machinesHere := clusterAPI && published.Machines.Mode != state.MachinesIgnore && published.Machines.Kubeconfig == ""
	return fitted, machinesHere || published.Fleet && name == "clusters"
}
