package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
)

const (
	separators = ",;\t"
	// maxHeaderRow keeps a wrong file from being searched to its end.
	maxHeaderRow = 1000
	columnsShown = 30
)

var errUnclosedQuote = errors.New("a cell begins with a quote and does not end with one: see if the file was cut off, or save the sheet as CSV, which doubles a quote in a cell")

// header is the row that names the columns.
type header struct {
	row
	separator rune
	// indexes has the places of each wanted column, by the name that it was asked for.
	indexes map[string][]int
}

// findHeader returns the first row that has all the columns, with whichever separator gives it.
func findHeader(text string, columns []string) (header, error) {
	best, unread := header{}, false
	for _, separator := range separators {
		for r := range rows(text, separator) {
			if r.number > maxHeaderRow {
				unread = true
				break
			}
			h := header{r, separator, locate(r, columns)}
			if len(h.indexes) == len(columns) {
				return h, h.validate(columns)
			}
			if h.likelierThan(best) {
				best = h
			}
		}
	}
	if strings.HasPrefix(strings.TrimSpace(text), "<") && len(best.indexes) == 0 {
		return best, errors.New("it is a web page or a workbook in XML, and not a table: save the sheet as CSV UTF-8")
	}
	return best, best.missing(columns, unread)
}

func locate(r row, columns []string) map[string][]int {
	names, indexes := make([]string, len(r.cells)), map[string][]int{}
	for i, cell := range r.cells {
		names[i] = fold(cell)
	}
	for _, column := range columns {
		wanted := fold(column)
		for i, name := range names {
			if name == wanted {
				indexes[column] = append(indexes[column], i)
			}
		}
	}
	return indexes
}

// fold also takes a line break in a column's name for a space, and full-width letters and brackets for plain ones.
func fold(name string) string {
	return norm.NFKC.String(cases.Fold().String(strings.Join(strings.FieldsFunc(name, isPadding), " ")))
}

// likelierThan chooses the row that a message shows, when none has all the columns.
func (h header) likelierThan(other header) bool {
	if len(h.indexes) != len(other.indexes) {
		return len(h.indexes) > len(other.indexes)
	}
	return len(h.names()) > len(other.names())
}

func (h header) names() (names []string) {
	for _, cell := range h.cells {
		if cell != "" {
			names = append(names, cell)
		}
	}
	return names
}

// missing takes whether there are rows past maxHeaderRow.
func (h header) missing(columns []string, unread bool) error {
	absent := slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return h.indexes[column] != nil })
	names, message := h.names(), "it has no column "+strings.Join(quoted(absent), " or ")
	switch {
	case unread && len(h.indexes) == 0:
		message += fmt.Sprintf(" in its first %d rows", maxHeaderRow)
	case len(names) == 0:
		message = "it is empty"
	}
	if len(names) == 0 {
		return errors.New(message)
	}
	message += fmt.Sprintf("; row %d has %s", h.number, phrase.Some(quoted(names), len(names), columnsShown))
	switch {
	case !utf8.ValidString(h.text) || strings.ContainsRune(h.text, 0):
		message += ", and " + notUTF8
	case len(names) == 1:
		message += "; cells are separated by commas, semicolons or tabs"
	}
	return errors.New(message)
}

func (h header) validate(columns []string) error {
	if h.unclosedQuote(h.separator) {
		return fmt.Errorf("row %d: %w", h.number, errUnclosedQuote)
	}
	for _, column := range columns {
		if at := h.indexes[column]; len(at) > 1 {
			return fmt.Errorf("row %d has the column %q twice, as columns %d and %d: rename one", h.number, column, at[0]+1, at[1]+1)
		}
	}
	return nil
}

func quoted(texts []string) []string {
	list := make([]string, len(texts))
	for i, text := range texts {
		list[i] = fmt.Sprintf("%.60q", text)
	}
	return list
}

// indexOf takes one of the columns that the header was found by.
func (h header) indexOf(column string) int { return h.indexes[column][0] }

// repeatedBy reports whether r is a header too, as in exports that were joined: it has
// the Node column's name in its place, or the names of all the columns anywhere.
func (h header) repeatedBy(r row, nodeColumn string) bool {
	if fold(r.cell(h.indexOf(nodeColumn))) == fold(nodeColumn) {
		return true
	}
	// Folding every cell of every row would be slow.
	for _, at := range h.indexes {
		if !slices.ContainsFunc(r.cells, func(cell string) bool { return strings.EqualFold(cell, h.cells[at[0]]) }) {
			return false
		}
	}
	return true
}

// check says why the row's cells may not be under their columns. A short row is
// not a fault by itself, as Excel may leave out the empty cells at its end.
func (h header) check(r row) error {
	switch width := len(h.cells); {
	case r.unclosedQuote(h.separator):
		return errUnclosedQuote
	case len(r.cells) > width && strings.Join(r.cells[width:], "") != "":
		return fmt.Errorf("it has %d cells, and the header has %d: put quotes around a cell that holds %q", len(r.cells), width, h.separator)
	case len(r.cells) < width && strings.Join(h.cells[len(r.cells):], "") != "" && !strings.HasSuffix(r.text, "\n"):
		return fmt.Errorf("the file ends after %d of the row's %d cells, so it looks cut off; if it is whole, end it with a line break", len(r.cells), width)
	}
	return nil
}
