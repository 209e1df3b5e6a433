package expr

import (
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

const (
	quantityAsText = "it compares a quantity as text, in which '9Gi' is more than '16Gi' and '1Gi' is not '1024Mi': use quantity(text)"
	versionAsText  = "it compares a version as text, in which 'v1.9' is later than 'v1.31': use semver(text, true), on the number alone"
	eitherAsText   = "it compares a number as text: use semver(text, true) for a version, in which 1.9 is earlier than 1.31, or quantity(text) for an amount"
)

var (
	quantityLiteral = regexp.MustCompile(`^[0-9]+([.][0-9]+)?([KMGTPE]i|[mkMGTPE])?$`)
	versionLiteral  = regexp.MustCompile(`^(v[0-9]+|[0-9]+[.][0-9]+)[.][0-9]`)
	decimalLiteral  = regexp.MustCompile(`^[0-9]+[.][0-9]+$`)
	quantityMaps    = []string{"capacity", "allocatable", "requests", "limits"}
)

// Warnings says what the expression does that is allowed, but hardly meant.
func (p *Program) Warnings() []string { return p.warnings }

func textComparisons(checked *cel.Ast) []string {
	var warnings []string
	for _, call := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.CallKind)) {
		if warning := textComparison(call.AsCall()); warning != "" && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func textComparison(call ast.CallExpr) string {
	either := func(test func(ast.Expr) bool) bool { return slices.ContainsFunc(call.Args(), test) }
	switch call.FunctionName() {
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		if either(isVersion) {
			return versionAsText
		}
		if !either(readsQuantity) && either(func(e ast.Expr) bool { return decimalLiteral.MatchString(literal(e)) }) {
			return eitherAsText
		}
		if either(readsQuantity) || either(func(e ast.Expr) bool { return quantityLiteral.MatchString(literal(e)) }) {
			return quantityAsText
		}
	case operators.Equals, operators.NotEquals:
		// A count has one spelling, and an amount with a unit has many.
		if either(readsQuantity) && either(func(e ast.Expr) bool { return strings.Trim(literal(e), "0123456789") != "" }) {
			return quantityAsText
		}
	}
	return ""
}

func literal(e ast.Expr) string {
	text, _ := e.AsLiteral().(types.String)
	return string(text)
}

func isVersion(e ast.Expr) bool {
	_, name := lastStep(e)
	// Other fields that are called version are often numbers.
	return versionLiteral.MatchString(literal(e)) || slices.Contains([]string{"kubeletVersion", "kernelVersion", "containerRuntimeVersion"}, name)
}

func readsQuantity(e ast.Expr) bool {
	within, _ := lastStep(e)
	if within == nil {
		return false
	}
	_, name := lastStep(within)
	return slices.Contains(quantityMaps, name)
}

// lastStep splits a.b into a and b, also in a.?b.orValue(c). It returns nil for anything that reads no field.
func lastStep(e ast.Expr) (within ast.Expr, name string) {
	call := e.AsCall()
	if call.FunctionName() == "orValue" {
		return lastStep(call.Target())
	}
	name, constant := stepOf(e)
	switch {
	case !constant, call.FunctionName() == operators.In:
		return nil, ""
	case e.Kind() == ast.SelectKind:
		return e.AsSelect().Operand(), name
	default:
		return call.Args()[0], name
	}
}
