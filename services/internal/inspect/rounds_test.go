package inspect

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner"
)

func ruleID(name string) plan.SourceID { return plan.SourceID{Kind: plan.Rule, Name: name} }

// labelRule sets a label to what value makes of the Node's labels, unless that is empty.
type labelRule struct {
	name  string
	value func(labels map[string]string) string
}

// oneNode stands in for a planner. Each rule's label has the rule's name.
type oneNode struct {
	node  *corev1.Node
	rules []labelRule
}

func (c *oneNode) Planned(plan.Input, plan.Plan) {}

func (c *oneNode) Assume(node *corev1.Node) { c.node = node }

func (c *oneNode) gather(_ context.Context, _ string, now time.Time) (planner.Gathered, bool) {
	in := plan.Input{Instance: "labelsync", Now: now, Node: c.node, Prior: plan.ReadRecord(c.node, "labelsync", "")}
	for _, r := range c.rules {
		wanted := plan.Source{ID: ruleID(r.name), State: plan.Active}
		if value := r.value(c.node.Labels); value != "" {
			wanted.Wants = []plan.Want{{Entry: plan.Entry{Key: plan.LabelKey(r.name), Value: value}}}
		}
		in.Sources = append(in.Sources, wanted)
	}
	return planner.Gathered{Input: in}, true
}

// simulateRules returns the rounds, and the Node's net changes as text.
func simulateRules(t *testing.T, rules ...labelRule) (*rounds, string) {
	t.Helper()
	cluster := &oneNode{node: fixture.Node("n"), rules: rules}
	q := &query{Inspector: &Inspector{options: Options{Clock: clocktesting.NewFakeClock(epoch)}}}
	r, err := runRounds(cluster, []string{"n"}, func(names []string) ([]nodePlan, error) { return q.planNodes(t.Context(), cluster.gather, names) })
	harness.Must(t, err)
	if now := r.plans[0].in.Now; !now.Equal(epoch) {
		t.Errorf("the Node was planned at %s, not by the clock", now)
	}
	var changes []string
	for _, change := range r.plans[0].result.Changes {
		if changes = append(changes, change.Key.Name+"="+change.Value); change.Previous != nil {
			t.Errorf("%s was %q before, though the Node had no such label", change.Key, *change.Previous)
		}
	}
	return r, strings.Join(changes, " ")
}

func always(name string) labelRule {
	return labelRule{name, func(map[string]string) string { return "yes" }}
}

// depending wants one value while the Node has the other label, and one while it does not.
func depending(name, other, with, without string) labelRule {
	return labelRule{name, func(labels map[string]string) string {
		if labels[other] != "" {
			return with
		}
		return without
	}}
}

func TestALongChainOfRulesConverges(t *testing.T) {
	rules := []labelRule{always("r0")}
	for i := range 2 * maxChanges {
		rules = append(rules, depending(fmt.Sprint("r", i+1), fmt.Sprint("r", i), "yes", ""))
	}
	r, changes := simulateRules(t, rules...)
	if len(r.diverging) > 0 || strings.Count(changes, "=yes") != len(rules) {
		t.Errorf("got %q, and diverging Nodes %v", changes, r.diverging)
	}
}

func TestOnlyTheNetChangeIsShown(t *testing.T) {
	_, changes := simulateRules(t, always("a"), depending("corrected", "a", "late", "early"), depending("undone", "a", "", "early"))
	if changes != "a=yes corrected=late" {
		t.Errorf("got %q", changes)
	}
}

func TestALoopIsAnErrorOnlyInAProposal(t *testing.T) {
	r, _ := simulateRules(t, always("a"), depending("corrected", "a", "late", "early"), depending("ping", "pong", "", "yes"), depending("pong", "ping", "yes", ""))
	errs, warnings := findRuleErrors(map[plan.SourceID]string{ruleID("corrected"): "f", ruleID("ping"): "f"}, r, nil)
	if len(errs) != 1 || errs[0].Source != "rule/ping" || !strings.HasPrefix(errs[0].Message, "it never settles") {
		t.Errorf("the errors are %+v", errs)
	}
	if len(warnings) != 1 || !strings.HasSuffix(warnings[0], "(rule/ping, rule/pong): n") {
		t.Errorf("the warnings are %q", warnings)
	}
}
