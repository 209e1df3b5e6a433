package expr

import (
	"slices"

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
// path ends where its next step is known only at run time. Loop variables are listed too.
func (p *Program) Reads() []Path { return p.reads }

// Uses reports whether the expression names the variable.
func (p *Program) Uses(variable string) bool {
	return slices.ContainsFunc(p.reads, func(path Path) bool { return path.Within(variable) })
}

func pathsRead(checked *cel.Ast) []Path {
	var paths []Path
	for _, variable := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		if variable.AsIdent() == lossVariable {
			continue
		}
		path := Path{variable.AsIdent()}
		for outer, found := variable.Parent(); found; outer, found = outer.Parent() {
			step, constant := stepOf(outer)
			if !constant {
				break
			}
			path = append(path, step)
		}
		paths = append(paths, path)
	}
	return paths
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
