package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// Path is a variable's name, and the fields and keys that lead into it.
type Path []string

// Within reports whether p is the part that prefix names, or lies inside it.
func (p Path) Within(prefix ...string) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// Reads lists the parts of its variables that the expression may depend on. A
// path ends where its next step is known only at run time.
func (p *Program) Reads() []Path { return p.reads }

// ContentReads is Reads without `x == null` and `x != null`, which depend on no field of the variable.
func (p *Program) ContentReads() []Path { return p.content }

// Uses reports whether the expression names the variable.
func (p *Program) Uses(variable string) bool {
	return slices.ContainsFunc(p.reads, func(path Path) bool { return path.Within(variable) })
}

func pathsRead(checked *cel.Ast) (paths, content []Path) {
	for _, variable := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		if variable.AsIdent() == lossVariable || isLocal(variable) {
			continue
		}
		path := Path{strings.TrimPrefix(variable.AsIdent(), ".")}
		for outer, found := variable.Parent(); found; outer, found = outer.Parent() {
			step, constant := stepOf(outer)
			if !constant {
				break
			}
			path = append(path, step)
		}
		if paths = append(paths, path); !isComparedWithNull(variable) {
			content = append(content, path)
		}
	}
	return paths, content
}

func isComparedWithNull(variable ast.NavigableExpr) bool {
	outer, found := variable.Parent()
	if !found {
		return false
	}
	call := outer.AsCall()
	return slices.Contains([]string{operators.Equals, operators.NotEquals}, call.FunctionName()) &&
		slices.ContainsFunc(call.Args(), func(arg ast.Expr) bool { return arg.AsLiteral() == types.NullValue })
}

// isLocal reports whether a loop or cel.bind declares the variable, which may then hide one of the rule's.
func isLocal(variable ast.NavigableExpr) bool {
	inner := variable
	for outer, found := inner.Parent(); found; outer, found = inner.Parent() {
		if outer.Kind() == ast.ComprehensionKind {
			loop := outer.AsComprehension()
			inScope := inner.ID() != loop.IterRange().ID() && inner.ID() != loop.AccuInit().ID()
			if inScope && slices.Contains([]string{loop.IterVar(), loop.IterVar2(), loop.AccuVar()}, variable.AsIdent()) {
				return true
			}
		}
		inner = outer
	}
	return false
}

// stepOf recognises a.b, a.?b, a['b'], a[?'b'] and 'b' in a.
func stepOf(e ast.Expr) (step string, constant bool) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().FieldName(), true
	}
	var key ast.Expr
	switch call := e.AsCall(); call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		key = call.Args()[1]
	case operators.In:
		key = call.Args()[0]
	default:
		return "", false
	}
	text, constant := key.AsLiteral().(types.String)
	return string(text), constant
}
