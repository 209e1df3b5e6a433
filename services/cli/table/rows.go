package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode"

	unicodetext "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileBytes leaves over 3 KiB for each row of the largest inventory.
const MaxFileBytes = 32 << 20

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText follows a byte order mark. It leaves bytes that are not UTF-8, as a column that is not read may have any.
func readText(file io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	switch {
	case err != nil:
		return "", err
	case isWorkbook(data):
		return "", errors.New("it is a workbook or an archive, and not text: save the sheet as CSV UTF-8")
	case len(data) > MaxFileBytes:
		return "", fmt.Errorf("it is over the limit of %d MiB: leave out the columns that are not imported", MaxFileBytes>>20)
	}
	data, _, err = transform.Bytes(unicodetext.BOMOverride(transform.Nop), data)
	return newlines.Replace(string(data)), err
}

// isWorkbook knows the ZIP archive of .xlsx, .ods and .numbers, and the compound file of .xls.
func isWorkbook(data []byte) bool {
	return bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0"))
}

// row is one record of the file.
type row struct {
	// number is the one that a spreadsheet shows: empty lines count, and line breaks in a cell do not.
	number int
	// cells have no padding.
	cells []string
	// text is the record as the file has it, with its line end.
	text string
}

// blank includes the Markdown fence that closes a pasted table.
func (r row) blank() bool {
	text := strings.Join(r.cells, "")
	return text == "" || text == "```"
}

// cell is empty past the end of a short row.
func (r row) cell(index int) string {
	if index >= len(r.cells) {
		return ""
	}
	return r.cells[index]
}

// rows takes a quote inside a cell as text, as in 19" rack. See row.unclosedQuote for what that lets through.
func rows(text string, separator rune) iter.Seq[row] {
	return func(yield func(row) bool) {
		reader := newReader(text, separator)
		reader.LazyQuotes = true
		for number := 1; ; number++ {
			start := reader.InputOffset()
			cells, err := reader.Read()
			if err != nil {
				return // with lazy quotes and no fixed width, only the end of the text is an error
			}
			read := text[start:reader.InputOffset()]
			record := strings.TrimLeft(read, "\n")
			number += len(read) - len(record)
			for i, cell := range cells {
				cells[i] = strings.TrimFunc(cell, isPadding)
			}
			if !yield(row{number, cells, record}) {
				return
			}
		}
	}
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	// A tab would be trimmed too, and its empty cell lost.
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

// isPadding includes the zero-width space of web pages, and the byte order mark of files that were joined.
func isPadding(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

// unclosedQuote reports whether a cell may have swallowed the cells or rows after it.
func (r row) unclosedQuote(separator rune) bool {
	if !strings.Contains(r.text, `"`) {
		return false
	}
	_, err := newReader(r.text, separator).Read()
	// A bare quote ends the strict reading before it gets to the later cells.
	swallowed := func() bool {
		line := strings.TrimSuffix(r.text, "\n")
		return strings.Contains(line, "\n") || len(slices.Collect(rows(line+"\nnext", separator))) < 2
	}
	return errors.Is(err, csv.ErrQuote) || errors.Is(err, csv.ErrBareQuote) && swallowed()
}
