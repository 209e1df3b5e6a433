package output

import (
	"slices"
	"strings"
)

const (
	foldIndent = "    "
	// Below this width, folding would only make the text harder to read.
	narrowest = 40
)

func (p *Printer) columnsThatFit(t *Table) int {
	if !t.Fold || p.width < narrowest {
		return len(t.widths)
	}
	used := len(t.Indent)
	for i := range len(t.widths) {
		if used+t.widths[i] > p.width {
			return max(i, 1)
		}
		used += t.widths[i] + 2
	}
	return len(t.widths)
}

// fold prints the cells that are not empty, and breaks lines at spaces where it can.
func (p *Printer) fold(style Style, cells []string) {
	cells = slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "-" || cell == "" })
	room := p.width - len(foldIndent)
	for text := []rune(strings.Join(cells, "  ")); len(text) > 0; {
		end := min(room, len(text))
		for space := end; end < len(text) && space > 0; space-- {
			if text[space] == ' ' {
				end = space
				break
			}
		}
		p.safeLine(style, foldIndent+strings.TrimRight(string(text[:end]), " "))
		text = []rune(strings.TrimLeft(string(text[end:]), " "))
	}
}
