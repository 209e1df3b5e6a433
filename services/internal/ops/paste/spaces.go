package paste

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// inSyntax finds a no-break space where YAML needs a plain one, or would have dropped it.
	inSyntax  = regexp.MustCompile(`(?:^[ -]*|[:,] *)[\x{a0}\x{202f}]|[\x{a0}\x{202f}]\s*$`)
	inIndent  = regexp.MustCompile(`^[ -]*[\x{a0}\x{202f}]`)
	withWords = regexp.MustCompile(`\w*[\x{a0}\x{202f}]+\w*`)
	unescape  = strings.NewReplacer(`\u00a0`, "\u00a0", `\u202f`, "\u202f")
)

// Spaces are the lines with a no-break space in a text that parses. YAML takes one for a letter.
type Spaces []line

type line struct {
	number int
	text   string
}

// FindSpaces passes over lines of comment.
func FindSpaces(text string, firstLine int) (spaces Spaces) {
	number := firstLine
	for written := range strings.Lines(text) {
		if strings.ContainsAny(written, "\u00a0\u202f") && !strings.HasPrefix(strings.TrimLeft(written, " "), "#") {
			spaces = append(spaces, line{number, written})
		}
		number++
	}
	return spaces
}

// IndentErr names the first line that is indented with one, or is nil.
func (s Spaces) IndentErr() error { return s.first(inIndent.MatchString) }

// Explain adds to a mistake the line that may be behind it. A space within
// a value, as in "5 kW", is the user's own text, unless the mistake quotes it.
func (s Spaces) Explain(mistake error) error {
	message := unescape.Replace(mistake.Error())
	quoted := func(text string) bool {
		return slices.ContainsFunc(withWords.FindAllString(text, -1), func(words string) bool { return strings.Contains(message, words) })
	}
	suspects := []func(string) bool{inSyntax.MatchString}
	// CEL quotes only the space itself, after the field's name.
	if withWords.MatchString(message) {
		named := func(text string) bool {
			key, _, _ := strings.Cut(strings.TrimLeft(text, " -"), ":")
			return strings.Contains(message, key)
		}
		suspects = []func(string) bool{quoted, named, inSyntax.MatchString, withWords.MatchString}
	}
	for _, suspect := range suspects {
		if cause := s.first(suspect); cause != nil {
			return fmt.Errorf("%w; %w", mistake, cause)
		}
	}
	return mistake
}

func (s Spaces) first(suspect func(text string) bool) error {
	for _, l := range s {
		if suspect(l.text) {
			return errors.New(noBreakSpace.at(l.number))
		}
	}
	return nil
}
