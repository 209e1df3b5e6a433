package check

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/expr"
)

// The limits of the CRDs' schemas.
const (
	maxRequirements     = 64
	maxExpressionLength = 8192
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
	withoutJob = expr.NewEnv(costLimit, VarNode, VarMachine)
	withJob    = expr.NewEnv(costLimit, VarNode, VarMachine, VarJob)

	// uncached lists the parts of the variables that are too bulky to cache, or that change with every write.
	uncached = []expr.Path{
		{VarNode, "status", "images"}, {VarNode, "status", "volumesAttached"}, {VarNode, "status", "volumesInUse"},
		{VarNode, "metadata", "managedFields"}, {VarNode, "metadata", "resourceVersion"},
	}
)

// Compiled is every check and expression of one rule, wherever it stands.
type Compiled struct {
	Checks   []Check
	Programs []*expr.Program
	// job is the rule's one jobSucceeded check, or nil.
	job *JobSucceeded
}

// Compiler compiles the parts of one rule, and collects their mistakes.
type Compiler struct {
	Compiled
	Errors field.ErrorList
	env    *expr.Env
}

// NewCompiler takes the rule's checks, because any expression can read `job` if one of them is jobSucceeded.
func NewCompiler(stated []v1alpha1.Check) *Compiler {
	isJob := func(check v1alpha1.BasicCheck) bool { return check.JobSucceeded != nil }
	for _, check := range stated {
		if isJob(check.BasicCheck) || slices.ContainsFunc(check.AnyOf, isJob) {
			return &Compiler{env: withJob}
		}
	}
	return &Compiler{env: withoutJob}
}

// Fail records mistakes.
func (c *Compiler) Fail(errs ...*field.Error) { c.Errors = append(c.Errors, errs...) }

// Invalid records a mistake without quoting the value.
func (c *Compiler) Invalid(path *field.Path, why string) {
	c.Fail(field.Invalid(path, field.OmitValueType{}, why))
}

// Validate records what a function of package validation finds.
func (c *Compiler) Validate(path *field.Path, value string, validate func(string) []string) {
	for _, message := range validate(value) {
		c.Fail(field.Invalid(path, value, message))
	}
}

// AtMost records a list or map that is too long.
func (c *Compiler) AtMost(path *field.Path, count, limit int) {
	if count > limit {
		c.Fail(field.TooMany(path, count, limit))
	}
}

// OneOf records a value that is not among those allowed.
func OneOf[T ~string](c *Compiler, path *field.Path, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		c.Fail(field.NotSupported(path, string(value), allowed))
	}
}

// Selector picks nothing if it is omitted or has a mistake.
func (c *Compiler) Selector(path *field.Path, stated *v1alpha1.Selector) labels.Selector {
	if stated == nil {
		c.Fail(field.Required(path, "write {} to pick all"))
		return labels.Nothing()
	}
	c.AtMost(path.Child("matchLabels"), len(stated.MatchLabels), maxRequirements)
	c.AtMost(path.Child("matchExpressions"), len(stated.MatchExpressions), maxRequirements)
	selector, err := metav1.LabelSelectorAsSelector(stated.LabelSelector())
	if err == nil {
		return selector
	}
	errs := metavalidation.ValidateLabelSelector(stated.LabelSelector(), metavalidation.LabelSelectorValidationOptions{}, path)
	if len(errs) == 0 {
		c.Invalid(path, err.Error())
	}
	slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	c.Fail(errs...)
	return labels.Nothing()
}

// Expression returns nil for CEL that does not compile.
func (c *Compiler) Expression(path *field.Path, text string, want expr.Result) *expr.Program {
	if len([]rune(text)) > maxExpressionLength {
		c.Fail(field.TooLong(path, "", maxExpressionLength))
		return nil
	}
	program, err := c.env.Compile(text, want)
	if err != nil {
		c.Invalid(path, err.Error())
		return nil
	}
	for _, part := range uncached {
		if slices.ContainsFunc(program.Reads(), func(read expr.Path) bool { return read.Within(part...) }) {
			c.Invalid(path, fmt.Sprintf("expressions cannot read %s", strings.Join(part, ".")))
		}
	}
	c.Programs = append(c.Programs, program)
	return program
}
