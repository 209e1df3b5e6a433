package spec

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// The limits of the CRDs' schemas.
const (
	maxChecks           = 16
	maxTaints           = 64
	maxRequirements     = 64
	maxKeys             = 256
	maxExpressionLength = 8192
	maxConditionLength  = 316
	maxDuration         = 99999 * time.Hour
)

// An expression runs on each change to each Node, so its limit is a tenth of the API server's.
const costLimit = 100_000

// The variables of expressions.
const (
	VarNode    = "node"
	VarMachine = "machine"
	VarJob     = "job"
)

var (
	specPath   = field.NewPath("spec")
	withoutJob = expr.NewEnv(costLimit, VarNode, VarMachine)
	withJob    = expr.NewEnv(costLimit, VarNode, VarMachine, VarJob)

	// unkept lists the parts of the variables that are too bulky to cache, or that change with every write.
	unkept = []expr.Path{
		{VarNode, "status", "images"}, {VarNode, "status", "volumesAttached"}, {VarNode, "status", "volumesInUse"},
		{VarNode, "metadata", "managedFields"}, {VarNode, "metadata", "resourceVersion"},
	}
)

// compiler builds a Rule and collects its mistakes.
type compiler struct {
	*Rule
	env *expr.Env
}

func newCompiler(kind plan.SourceKind, name string) *compiler {
	c := &compiler{Rule: &Rule{ID: plan.SourceID{Kind: kind, Name: name}}, env: withoutJob}
	c.valid(field.NewPath("metadata", "name"), name, validation.IsDNS1123Subdomain)
	return c
}

func (c *compiler) finish() *Rule {
	if len(c.Errors) == 0 {
		c.Warnings = c.warnings()
	}
	return c.Rule
}

func (c *compiler) fail(errs ...*field.Error) { c.Errors = append(c.Errors, errs...) }

func (c *compiler) invalid(path *field.Path, why string) {
	c.fail(field.Invalid(path, field.OmitValueType{}, why))
}

func (c *compiler) valid(path *field.Path, value string, faults func(string) []string) {
	for _, fault := range faults(value) {
		c.fail(field.Invalid(path, value, fault))
	}
}

func (c *compiler) atMost(path *field.Path, count, limit int) {
	if count > limit {
		c.fail(field.TooMany(path, count, limit))
	}
}

func oneOf[T ~string](c *compiler, path *field.Path, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		c.fail(field.NotSupported(path, string(value), allowed))
	}
}

func (c *compiler) scope(nodes, clusters *v1alpha1.Selector, budget api.Budget) {
	c.Nodes, c.Clusters = c.selector(specPath.Child("nodeSelector"), nodes), labels.Nothing()
	if clusters != nil {
		c.Clusters = c.selector(specPath.Child("clusterSelector"), clusters)
	}
	var err error
	if c.Budget, err = source.ParseBudget(c.ID.Kind, budget, c.Nodes); err != nil {
		name, why, _ := strings.Cut(err.Error(), ": ")
		c.invalid(specPath.Child(name), why)
	}
}

func (c *compiler) selector(path *field.Path, stated *v1alpha1.Selector) labels.Selector {
	if stated == nil {
		c.fail(field.Required(path, "write {} to pick all"))
		return labels.Nothing()
	}
	c.atMost(path.Child("matchLabels"), len(stated.MatchLabels), maxRequirements)
	c.atMost(path.Child("matchExpressions"), len(stated.MatchExpressions), maxRequirements)
	selector, err := metav1.LabelSelectorAsSelector(stated.LabelSelector())
	if err == nil {
		return selector
	}
	faults := metavalidation.ValidateLabelSelector(stated.LabelSelector(), metavalidation.LabelSelectorValidationOptions{}, path)
	if len(faults) == 0 {
		c.invalid(path, err.Error())
	}
	slices.SortFunc(faults, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	c.fail(faults...)
	return labels.Nothing()
}

func (c *compiler) duration(path *field.Path, stated *metav1.Duration) time.Duration {
	if stated == nil {
		return 0
	}
	if stated.Duration < 0 || stated.Duration > maxDuration {
		c.fail(field.Invalid(path, stated.Duration.String(), "must be between 0 and 99999h"))
	}
	return stated.Duration
}

func (c *compiler) expression(path *field.Path, text string, want expr.Result) *expr.Program {
	if len([]rune(text)) > maxExpressionLength {
		c.fail(field.TooLong(path, "", maxExpressionLength))
		return nil
	}
	program, err := c.env.Compile(text, want)
	if err != nil {
		c.invalid(path, err.Error())
		return nil
	}
	for _, part := range unkept {
		if slices.ContainsFunc(program.Reads(), func(read expr.Path) bool { return read.Within(part...) }) {
			c.invalid(path, fmt.Sprintf("expressions cannot read %s", strings.Join(part, ".")))
		}
	}
	return program
}
