package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/expr"
)

// Check is one compiled check.
type Check struct {
	// Path is where it stands in the spec, such as "until[0]".
	Path string
	// Text states what is so while the check holds.
	Text string
	Test Test
	Not  bool
	For  time.Duration
}

// Test is what a check looks at: a Condition, PodReady, JobSucceeded, CSIDriver, Expression or AnyOf.
type Test interface {
	// String states what is so while the test holds.
	fmt.Stringer
}

// The tests.
type (
	// Condition holds while the Node reports it.
	Condition v1alpha1.ConditionCheck
	// PodReady holds while such a Pod is Ready on the Node.
	PodReady Query
	// JobSucceeded holds once such a Job has completed for the Node.
	JobSucceeded Query
	// CSIDriver holds while the Node's CSINode lists it.
	CSIDriver string
	// Expression holds while it is true.
	Expression struct{ *expr.Program }
	// AnyOf holds while one of its checks does.
	AnyOf []Check
)

// Query picks Pods or Jobs. Equal queries share a watch.
type Query struct {
	// Namespace is empty for all. Selector is in the syntax of `kubectl -l`.
	Namespace, Selector string
	// NodeLabel is the Job's label that names the Node, if any.
	NodeLabel string
}

func (q Query) String() string {
	text := "in " + cmp.Or(q.Namespace, "any namespace")
	if q.Selector != "" {
		text += " with " + q.Selector
	}
	return text
}

func (t Condition) String() string    { return fmt.Sprintf("condition %s is %s", t.Type, t.Status) }
func (t PodReady) String() string     { return "a Pod " + Query(t).String() + " is Ready" }
func (t JobSucceeded) String() string { return "a Job " + Query(t).String() + " has succeeded" }
func (t CSIDriver) String() string    { return "CSI driver " + string(t) + " is registered" }

func (t Expression) String() string {
	return strings.Join(strings.Fields(t.Program.String()), " ")
}

func (t AnyOf) String() string {
	texts := make([]string, len(t))
	for i, check := range t {
		texts[i] = check.Text
	}
	return "(" + strings.Join(texts, ", or ") + ")"
}

func (c Check) describe() string {
	text := c.Test.String()
	if c.Not {
		text = "not (" + text + ")"
	}
	if c.For > 0 {
		text += " for " + c.For.String()
	}
	return text
}

// Tests lists the rule's tests, with each AnyOf replaced by its own.
func (r *Rule) Tests() []Test {
	var tests []Test
	for _, check := range r.Checks {
		alternatives, isAnyOf := check.Test.(AnyOf)
		if !isAnyOf {
			alternatives = AnyOf{check}
		}
		for _, alternative := range alternatives {
			tests = append(tests, alternative.Test)
		}
	}
	return tests
}

// Programs lists the rule's expressions, of checks and of values.
func (r *Rule) Programs() []*expr.Program {
	var programs []*expr.Program
	for _, test := range r.Tests() {
		if expression, is := test.(Expression); is {
			programs = append(programs, expression.Program)
		}
	}
	for _, entry := range r.Entries {
		if entry.From != nil {
			programs = append(programs, entry.From)
		}
	}
	return programs
}

func (c *compiler) checks(path *field.Path, stated []v1alpha1.Check) {
	c.atMost(path, len(stated), maxChecks)
	namesJob := func(check v1alpha1.BasicCheck) bool { return check.JobSucceeded != nil }
	for _, check := range stated {
		if namesJob(check.BasicCheck) || slices.ContainsFunc(check.AnyOf, namesJob) {
			c.env = withJob
		}
	}
	for i, check := range stated {
		c.Checks = append(c.Checks, c.check(path.Index(i), check))
	}
}

func (c *compiler) check(path *field.Path, stated v1alpha1.Check) Check {
	var tests []Test
	if stated.Condition != nil {
		tests = append(tests, c.condition(path.Child("condition"), *stated.Condition))
	}
	if pod := stated.PodReady; pod != nil {
		tests = append(tests, PodReady(c.query(path.Child("podReady"), pod.Namespace, pod.Selector)))
	}
	if stated.JobSucceeded != nil {
		tests = append(tests, c.job(path.Child("jobSucceeded"), *stated.JobSucceeded))
	}
	if stated.CSIDriver != "" {
		c.valid(path.Child("csiDriver"), stated.CSIDriver, validation.IsValidLabelValue)
		tests = append(tests, CSIDriver(stated.CSIDriver))
	}
	if stated.Expression != "" {
		tests = append(tests, Expression{c.expression(path.Child("expression"), string(stated.Expression), expr.Bool)})
	}
	if stated.AnyOf != nil {
		tests = append(tests, c.anyOf(path.Child("anyOf"), stated.AnyOf))
	}
	check := Check{Path: strings.TrimPrefix(path.String(), "spec."), Not: stated.Not, For: c.duration(path.Child("for"), stated.For)}
	if len(tests) != 1 {
		c.invalid(path, "set exactly one of condition, podReady, jobSucceeded, csiDriver, expression and anyOf")
	}
	if len(c.Errors) == 0 {
		check.Test = tests[0]
		check.Text = check.describe()
	}
	return check
}

func (c *compiler) anyOf(path *field.Path, stated []v1alpha1.BasicCheck) AnyOf {
	if len(stated) == 0 {
		c.fail(field.Required(path, "list at least one check"))
	}
	c.atMost(path, len(stated), maxChecks)
	checks := make(AnyOf, len(stated))
	for i, check := range stated {
		checks[i] = c.check(path.Index(i), v1alpha1.Check{BasicCheck: check})
	}
	return checks
}

func (c *compiler) condition(path *field.Path, stated v1alpha1.ConditionCheck) Condition {
	if stated.Type == "" {
		c.fail(field.Required(path.Child("type"), ""))
	} else if len([]rune(stated.Type)) > maxConditionLength {
		c.fail(field.TooLong(path.Child("type"), "", maxConditionLength))
	}
	stated.Status = cmp.Or(stated.Status, corev1.ConditionTrue)
	oneOf(c, path.Child("status"), stated.Status, corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown)
	return Condition(stated)
}

func (c *compiler) query(path *field.Path, namespace string, selector *v1alpha1.Selector) Query {
	if namespace != "" {
		c.valid(path.Child("namespace"), namespace, validation.IsDNS1123Label)
	}
	return Query{Namespace: namespace, Selector: c.selector(path.Child("selector"), selector).String()}
}

func (c *compiler) job(path *field.Path, stated v1alpha1.JobCheck) JobSucceeded {
	if c.Job != nil {
		c.invalid(path, "at most one check may be jobSucceeded")
	}
	query := c.query(path, stated.Namespace, stated.Selector)
	if query.NodeLabel = stated.NodeLabel; query.NodeLabel != "" {
		c.valid(path.Child("nodeLabel"), query.NodeLabel, validation.IsQualifiedName)
	}
	c.Job = &query
	return JobSucceeded(query)
}
