package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/deploy/recipes/budgets"
	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/planner/nodebudget"
)

// checkNodeBudgets leaves what is wrong with one to the watcher's problems.
func (d *doctor) checkNodeBudgets(ctx context.Context) {
	client, err := dynamic.NewForConfig(d.home.Bounded())
	var list *unstructured.UnstructuredList
	if err == nil {
		list, err = client.Resource(nodebudget.Resource).List(ctx, metav1.ListOptions{})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		d.addf(levelWarning, "run doctor as a user who may list NodeBudgets", "%v", d.home.Failed("reading the NodeBudgets", err))
		return
	}
	var names []string
	brakes := false
	for _, item := range cmp.Or(list, &unstructured.UnstructuredList{}).Items {
		if kube.InstanceOf(item.GetLabels()) == d.found.Instance {
			haltAbove, _, _ := unstructured.NestedFieldNoCopy(item.Object, "spec", "haltAbove")
			names, brakes = append(names, item.GetName()), brakes || haltAbove != nil
		}
	}
	unread := slices.ContainsFunc(d.found.State.Summary.Problems, func(p health.Problem) bool { return p.Reason == health.ReasonBudgetsUnread })
	switch {
	case len(names) > 0 && unread:
		d.addf(levelProblem, "let the watcher get, list and watch nodebudgets.labelsync.io, as the current chart does", "the watcher cannot read NodeBudgets, so these hold nothing: %s", phrase.Names(names))
	case !brakes:
		d.addf(levelWarning, d.applyBrake(), "no NodeBudget has haltAbove, so one wrong rule or table can change every Node")
	default:
		d.addf(levelOK, "", "%s in force: %s", phrase.Count(len(names), "NodeBudget"), phrase.Names(names))
	}
}

// applyBrake is a line of its own. Among doctor's manifests, it would be applied by someone who only meant to grant a right.
func (d *doctor) applyBrake() string {
	manifest, instance := budgets.Brake, d.found.Instance
	if instance != settings.DefaultInstance {
		manifest = strings.Replace(manifest, "  name: brake\n", fmt.Sprintf("  name: %s-brake\n  labels: {%s: %[1]q}\n", instance, v1alpha1.InstanceLabel), 1)
	}
	line, _ := yaml.YAMLToJSON([]byte(manifest))
	return fmt.Sprintf("to halt a source that wants over a quarter of the Nodes, run: echo '%s' | %s", line, d.kubectl("apply", "-f", "-"))
}
