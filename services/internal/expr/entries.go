package expr

import (
	"cmp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"
)

// Computed is the value of a label or annotation.
type Computed struct {
	Text string
	// Omitted means that the result is an empty optional, so the entry is not wanted.
	Omitted bool
	// Warning says that labelValue or labelSlug kept nothing of a text. Text is the result all the same.
	Warning string
}

// OptionalText runs an expression that must yield what Text takes, or an optional of it.
func (p *Program) OptionalText(vars Vars) (Computed, error) {
	run := &activation{vars: vars}
	value, err := p.runIn(run)
	if err != nil {
		return Computed{}, err
	}
	if optional, isOptional := value.(*types.Optional); isOptional {
		if !optional.HasValue() {
			return Computed{Omitted: true}, nil
		}
		value = optional.GetValue()
	}
	text, err := textOf(value)
	return Computed{Text: text, Warning: run.loss.warning}, err
}

// Copied is one key of a map. Err says why its value is no text.
type Copied struct {
	Key, Text string
	Err       error
}

// Copy runs an expression that must yield a map. It returns, in order, the keys that
// begin with prefix, with as in the prefix's place unless as is empty.
func (p *Program) Copy(vars Vars, prefix, as string) ([]Copied, error) {
	value, err := p.run(vars)
	if err != nil {
		return nil, err
	}
	from, isMap := value.(traits.Mapper)
	if !isMap {
		return nil, wrongType(value, Map)
	}
	var copied []Copied
	for keys := from.Iterator(); keys.HasNext() == types.True; {
		if p.meter != nil {
			p.meter.Spent++
		}
		key, isText := keys.Next().(types.String)
		if rest, found := strings.CutPrefix(string(key), prefix); isText && found {
			text, err := textOf(from.Get(key))
			copied = append(copied, Copied{Key: cmp.Or(as, prefix) + rest, Text: text, Err: err})
		}
	}
	slices.SortFunc(copied, func(a, b Copied) int { return strings.Compare(a.Key, b.Key) })
	return copied, nil
}
