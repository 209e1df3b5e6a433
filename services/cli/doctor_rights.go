package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/state"
)

// right is some verbs on one resource. An empty namespace means the whole cluster.
type right struct {
	// resource is RESOURCE[.GROUP][/SUBRESOURCE], as kubectl writes it.
	resource        string
	verbs           []string
	namespace, name string
	// optional rights are not needed by every installation.
	optional bool
}

// identity is a user, and the rights that its job needs.
type identity struct {
	// user is empty for whoever runs the command.
	user, job string
	rights    []right
}

var reading = []string{"list", "watch"}

func (d *doctor) operatorRights() []right {
	rights := []right{
		{resource: "noderules.labelsync.io", verbs: reading},
		{resource: "nodegates.labelsync.io", verbs: reading},
		{resource: "configmaps", verbs: []string{"get", "update"}, namespace: d.found.Namespace, name: state.Name(d.found.Instance)},
	}
	if d.found.State.Installation.Fleet {
		return rights
	}
	return append(rights, right{resource: "nodes", verbs: []string{"get", "list", "watch", "patch"}}, right{resource: "pods", verbs: []string{"list"}})
}

func (d *doctor) servesGroup(name string) bool {
	groups, err := d.home.Client.Discovery().ServerGroups()
	return err == nil && slices.ContainsFunc(groups.Groups, func(group metav1.APIGroup) bool { return group.Name == name })
}

func (d *doctor) identities(ctx context.Context) []identity {
	users := map[string]string{}
	deployments, err := d.home.Client.AppsV1().Deployments(d.found.Namespace).List(ctx, metav1.ListOptions{LabelSelector: inspect.NameLabel + "=labelsync"})
	if err == nil {
		for _, deployment := range deployments.Items {
			users[deployment.Labels["app.kubernetes.io/component"]] = "system:serviceaccount:" + deployment.Namespace + ":" + cmp.Or(deployment.Spec.Template.Spec.ServiceAccountName, "default")
		}
	}
	service := func(name, user string) identity {
		rights, err := d.chartRights(name)
		if err != nil {
			d.addf(levelProblem, "", "%v", err)
		}
		return identity{cmp.Or(user, users[name], users["all"]), "the " + name, rights}
	}
	watcher, worker := service("watcher", d.watcherUser), service("worker", d.workerUser)
	if watcher.user == "" && worker.user == "" && d.found.Lease == nil {
		return []identity{{job: "'labelsync all'", rights: slices.Concat(watcher.rights, worker.rights)}}
	}
	named := slices.DeleteFunc([]identity{watcher, worker}, func(i identity) bool { return i.user == "" })
	return append(named, identity{job: "the operator commands", rights: d.operatorRights()})
}

func (d *doctor) checkRights(ctx context.Context) {
	for _, who := range d.identities(ctx) {
		name := who.user
		if name == "" {
			name = d.operator(ctx)
		}
		before := len(d.findings)
		for _, needed := range who.rights {
			missing, err := d.missingVerbs(ctx, who.user, needed)
			if err != nil {
				d.addf(levelWarning, "run doctor as a user who may create SubjectAccessReviews", "the rights of %s cannot be checked: %v", name, err)
				break
			}
			if len(missing) > 0 {
				d.addf(map[bool]level{false: levelProblem, true: levelWarning}[needed.optional], d.grantCommands(name, needed, missing), "%s may not %s %s, as needed for %s", name, strings.Join(missing, ", "), needed.resource, who.job)
			}
		}
		if len(d.findings) == before {
			d.addf(levelOK, "", "%s has the rights for %s", name, who.job)
		}
	}
}

func (d *doctor) missingVerbs(ctx context.Context, user string, needed right) (missing []string, err error) {
	whole, subresource, _ := strings.Cut(needed.resource, "/")
	resource := schema.ParseGroupResource(whole)
	for _, verb := range needed.verbs {
		allowed, err := d.allowed(ctx, user, &authorizationv1.ResourceAttributes{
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

func (d *doctor) allowed(ctx context.Context, user string, request *authorizationv1.ResourceAttributes) (bool, error) {
	reviews := d.home.Client.AuthorizationV1()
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

func (d *doctor) grantCommands(user string, needed right, verbs []string) string {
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
