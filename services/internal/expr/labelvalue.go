package expr

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"golang.org/x/text/unicode/norm"
	"k8s.io/apimachinery/pkg/util/validation"
)

const punctuation = "-_."

var notInLabelValue = regexp.MustCompile(`[^-A-Za-z0-9_.]+`)

// LabelValue makes text a valid label value, and leaves a valid one as it is.
// Text that is too long ends in a digest, so that different texts stay different.
func LabelValue(text string) string {
	value := validPart(text)
	if len(value) <= validation.LabelValueMaxLength {
		return value
	}
	return withDigest(value, text)
}

// labelSlug is LabelValue with accents folded, and with a digest where a letter or digit is still lost.
func labelSlug(text string) string {
	folded := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(text))
	if !strings.ContainsFunc(folded, func(r rune) bool { return r > unicode.MaxASCII && isAlphanumeric(r) }) {
		return LabelValue(folded)
	}
	return withDigest(validPart(folded), norm.NFC.String(strings.TrimSpace(text)))
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

func validPart(text string) string {
	return strings.Trim(notInLabelValue.ReplaceAllString(text, "-"), punctuation)
}

// withDigest ends value in a digest of text, and shortens it to make room.
func withDigest(value, text string) string {
	digest := sha256.Sum256([]byte(text))
	suffix := fmt.Sprintf("-%x", digest[:4])
	value = value[:min(len(value), validation.LabelValueMaxLength-len(suffix))]
	return strings.TrimPrefix(strings.TrimRight(value, punctuation)+suffix, "-")
}

// lossVariable holds a run's *loss. No expression can spell its name.
const lossVariable = "@loss"

// loss is how a function tells its run that it kept nothing of a text.
type loss struct {
	types.Null
	warning string
}

func (l *loss) note(function, text string) {
	if l.warning != "" {
		return
	}
	l.warning = fmt.Sprintf("%s(%.60q) keeps none of the text, and gives an empty value", function, text)
	if strings.ContainsFunc(text, isAlphanumeric) {
		l.warning += ": use labelSlug"
	}
}

func labelFunctions() []cel.EnvOption {
	options := []cel.EnvOption{cel.Variable(lossVariable, cel.DynType)}
	for name, convert := range map[string]func(string) string{"labelValue": LabelValue, "labelSlug": labelSlug} {
		// CEL's functions do not see their run, so a macro passes each call the run's loss.
		hidden := "@" + name
		expand := func(factory cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
			return factory.NewCall(hidden, args[0], factory.NewIdent(lossVariable)), nil
		}
		call := func(argument, lost ref.Val) ref.Val {
			text, err := textOf(argument)
			if err != nil {
				return types.NewErr("the argument of %s: %v", name, err)
			}
			value := convert(text)
			if value == "" && strings.TrimSpace(text) != "" {
				lost.(*loss).note(name, text)
			}
			return types.String(value)
		}
		options = append(options, cel.Macros(cel.GlobalMacro(name, 1, expand)), costsItsLength(hidden),
			cel.Function(hidden, cel.Overload(hidden, []*cel.Type{cel.DynType, cel.DynType}, cel.StringType, cel.BinaryBinding(call))))
	}
	return options
}
