// Package paste finds what editors and web pages leave in a YAML file, which the parser's errors do not name.
package paste

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"
)

// flaw is one kind of leftover.
type flaw struct {
	pattern *regexp.Regexp
	// plain takes the place of a match.
	plain, advice string
}

var (
	noBreakSpace = flaw{regexp.MustCompile(`[\x{a0}\x{202f}]`), " ", "has a no-break space: use a plain one"}

	flaws = []flaw{
		{regexp.MustCompile("(?m)^ *(?:```|~~~).*"), "", "is a Markdown fence: remove it"},
		{regexp.MustCompile(`(?m)^( *(?:- *)?)\t+`), "$1  ", "is indented with a tab: use spaces"},
		noBreakSpace,
	}
)

func (f flaw) at(line int) string { return fmt.Sprintf("line %d %s", line, f.advice) }

// mend puts the first n lines right.
func (f flaw) mend(lines []string, n int) string {
	return f.pattern.ReplaceAllString(strings.Join(lines[:n], ""), f.plain) + strings.Join(lines[n:], "")
}

// Explain returns parse's error for a text that begins at firstLine, with the flaws that have a part
// in it. A flaw may be harmless, as in a block of text, so it counts only if mending it changes the error.
func Explain(text string, firstLine int, parse func(string) error) error {
	first := parse(text)
	left, untried := first, slices.Clone(flaws)
	var causes []string
	for left != nil {
		lines := strings.SplitAfter(text, "\n")
		helps := func(f flaw, n int) bool { return fmt.Sprint(parse(f.mend(lines, n))) != left.Error() }
		i := slices.IndexFunc(untried, func(f flaw) bool { return f.pattern.MatchString(text) && helps(f, len(lines)) })
		if i < 0 {
			break
		}
		f := untried[i]
		causes = append(causes, f.at(firstLine+sort.Search(len(lines), func(line int) bool { return helps(f, line+1) })))
		text, untried = f.mend(lines, len(lines)), slices.Delete(untried, i, i+1)
		left = parse(text)
	}
	switch {
	case len(causes) == 0:
		return first
	case left == nil:
		return errors.New(strings.Join(causes, "; "))
	}
	return fmt.Errorf("%s; with that mended: %w", strings.Join(causes, "; "), left)
}
