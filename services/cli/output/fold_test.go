package output_test

import (
	"strings"
	"testing"

	"github.com/labelsync/labelsync/services/cli/output"
)

func TestATableFoldsToTheTerminalAndLosesNothing(t *testing.T) {
	long := strings.Repeat("ü", 40)
	for columns, want := range map[string]string{
		"":   "NODE      BY  WHY\nworker-1  -   the disk is failing, says the monitor " + long + "\n",
		"40": "NODE      BY\n    WHY\nworker-1  -\n    the disk is failing, says the\n    monitor\n    " + strings.Repeat("ü", 36) + "\n    üüüü\n",
	} {
		t.Setenv("COLUMNS", columns)
		table := output.NewTable("NODE", "BY", "WHY")
		table.Fold = true
		table.Row(output.Plain, "worker-1", "-", "the disk is failing, says the monitor "+long)
		var got strings.Builder
		if output.New(&got).Table(table); got.String() != want {
			t.Errorf("COLUMNS=%s gave\n%s\nwant\n%s", columns, &got, want)
		}
	}
}
