package cli

import (
	"strconv"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
)

const wavesShown = 12

func (s *session) printWaves(waves *inspect.Waves) {
	if waves == nil {
		return
	}
	s.section("The NodeBudgets would admit, as each wave comes back and rates and windows allow")
	table, later := indented("WAVE", "COUNT", "NODES"), waves.Later
	row := func(name string, nodes []string) {
		table.Row(output.Plain, name, strconv.Itoa(len(nodes)), phrase.Some(nodes, len(nodes), phrase.NamesShown))
	}
	if len(waves.Now) > 0 {
		row("now", waves.Now)
	}
	for i, nodes := range waves.Next {
		if i < wavesShown {
			row(strconv.Itoa(i+1), nodes)
		} else {
			later += len(nodes)
		}
	}
	if later > 0 {
		table.Row(output.Plain, "later", strconv.Itoa(later), "")
	}
	if waves.Never > 0 {
		table.Row(output.Warning, "never", strconv.Itoa(waves.Never), "the limits leave no room, even with no Node active")
	}
	s.out.Table(table)
}
