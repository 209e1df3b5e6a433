// Package table makes claims of a table, as a spreadsheet saves it.
package table

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/plan"
)

const notUTF8 = "is not UTF-8 text: save the sheet as CSV UTF-8"

// Mapping says how a row becomes a claim.
type Mapping struct {
	// Prefix begins the name of each claim, and the row's Key ends it.
	Prefix     string
	NodeColumn string
	By         By
	// Labels and Annotations give the column of each key.
	Labels, Annotations map[string]string
}

// Row is a row that names a Node.
type Row struct {
	Number int
	// Key is the Node's name, address or ID in its one spelling.
	Key string
	// Claim has no entries if the row's cells are empty.
	Claim api.Claim
}

// Read returns the rows below the header, or else an error that lists every bad cell.
func (m Mapping) Read(file io.Reader) ([]Row, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	h, err := findHeader(text, m.columns())
	if err != nil {
		return nil, err
	}
	t := &reader{Mapping: m, header: h, entries: m.entries(), firstRows: map[string]int{}}
	count := 0
	for r := range rows(text, h.separator) {
		if r.number <= h.number || r.blank() {
			continue
		}
		if h.repeatedBy(r, m.NodeColumn) {
			if !maps.EqualFunc(h.indexes, locate(r, m.columns()), slices.Equal) {
				return nil, fmt.Errorf("row %d is a second header, with other columns than row %d or in another order: give both parts the same columns", r.number, h.number)
			}
			continue
		}
		if count++; count <= claim.MaxPerInventory {
			t.add(r)
		}
	}
	switch {
	case count > claim.MaxPerInventory:
		return nil, fmt.Errorf("it has %d rows, and the limit is %d: split it, and give each part a prefix of its own", count, claim.MaxPerInventory)
	case len(t.faults) > 0:
		return nil, fmt.Errorf("it has %s, so nothing is stored\n%w", phrase.Count(len(t.faults), "mistake"), errors.Join(t.faults...))
	}
	return t.rows, nil
}

// Validate finds the mistakes that no table can mend.
func (m Mapping) Validate() error {
	entries := m.entries()
	switch {
	case m.Prefix == "":
		return errors.New("--prefix is empty, so the table would end all of the sender's other claims")
	case fold(m.NodeColumn) == "":
		return errors.New("--node-column is empty")
	case len(entries) == 0:
		return errors.New("no column is imported: give --label or --annotation as KEY=COLUMN")
	}
	for _, entry := range entries {
		if err := plan.ValidateKey(plan.Sender, entry.Key); err != nil {
			return fmt.Errorf("--%s: %w", entry.Key.Kind, err)
		}
		if fold(entry.Value) == "" {
			return fmt.Errorf("--%s %s names no column", entry.Key.Kind, entry.Key.Name)
		}
	}
	return claim.ValidateReplace(api.ClaimsReplace{Prefix: m.Prefix})
}

// entries have their column as their value.
func (m Mapping) entries() []plan.Entry {
	return claim.Entries(api.Claim{Labels: m.Labels, Annotations: m.Annotations})
}

func (m Mapping) columns() []string {
	columns := slices.AppendSeq(slices.AppendSeq([]string{m.NodeColumn}, maps.Values(m.Labels)), maps.Values(m.Annotations))
	slices.Sort(columns)
	return slices.Compact(columns)
}

// reader collects the rows of one file, and its faults.
type reader struct {
	Mapping
	header  header
	entries []plan.Entry
	// firstRows has the row of each key.
	firstRows map[string]int

	rows   []Row
	faults []error
}

func (t *reader) add(r row) {
	if err := t.header.check(r); err != nil {
		t.faults = append(t.faults, fmt.Errorf("row %d: %w", r.number, err))
		return
	}
	node := r.cell(t.header.indexOf(t.NodeColumn))
	if node == "" && !slices.ContainsFunc(t.entries, func(entry plan.Entry) bool { return r.cell(t.header.indexOf(entry.Value)) != "" }) {
		return
	}
	faults, next := len(t.faults), Row{Number: r.number}
	t.fail(r, t.NodeColumn, t.setNode(&next, node))
	for _, entry := range t.entries {
		if cell := r.cell(t.header.indexOf(entry.Value)); cell != "" {
			t.fail(r, entry.Value, setEntry(&next.Claim, entry.Key, cell))
		}
	}
	if len(t.faults) > faults {
		return
	}
	// What is left is the size of the claim and of its name.
	if err := claim.Validate(next.Claim); err != nil {
		t.faults = append(t.faults, fmt.Errorf("row %d: the claim's %w", r.number, err))
	}
	t.rows = append(t.rows, next)
}

// fail does nothing with a nil error.
func (t *reader) fail(r row, column string, err error) {
	if err != nil {
		t.faults = append(t.faults, fmt.Errorf("row %d, column %s: %w", r.number, strings.Join(strings.Fields(t.header.cells[t.header.indexOf(column)]), " "), err))
	}
}

func (t *reader) setNode(r *Row, cell string) error {
	if cell == "" {
		return errors.New("it is empty, and the row has values")
	}
	if err := checkText(cell); err != nil {
		return err
	}
	r.Claim.Node, r.Key = t.By.target(cell)
	r.Claim.Name = t.Prefix + r.Key
	if bad, is := errors.AsType[*claim.FieldError](claim.ValidateTarget(r.Claim.Node)); is {
		return bad.Err
	}
	if first, repeated := t.firstRows[r.Key]; repeated {
		return fmt.Errorf("the Node %.100q is repeated: row %d has it too", cell, first)
	}
	t.firstRows[r.Key] = r.Number
	return nil
}

func setEntry(c *api.Claim, key plan.Key, cell string) error {
	if err := checkText(cell); err != nil {
		return err
	}
	// An accent has two encodings that look alike, and a change between them is not worth a write.
	cell = norm.NFC.String(cell)
	values := &c.Labels
	if key.Kind == plan.Annotation {
		values = &c.Annotations
	}
	if *values == nil {
		*values = map[string]string{}
	}
	(*values)[key.Name] = cell
	return plan.ValidateEntry(plan.Sender, plan.Entry{Key: key, Value: cell})
}

func checkText(cell string) error {
	switch {
	case !utf8.ValidString(cell):
		return fmt.Errorf("%.100q %s", cell, notUTF8)
	case strings.ContainsFunc(cell, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }):
		return fmt.Errorf("%.100q holds a control character", cell)
	}
	return nil
}
