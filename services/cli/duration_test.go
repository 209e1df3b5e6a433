package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func TestEveryDurationTakesDays(t *testing.T) {
	for line, want := range map[string]string{
		"override --for 7d":       "168h0m0s",
		"override --for 90m":      "1h30m0s",
		"claim set --ttl 7d":      "168h",
		"claim import --ttl 1.5d": "36h",
		"claim set --ttl 1d12h":   "36h0m0s",
		"claim list --timeout 1d": "24h0m0s",
		"override --for 7days":    `"7days" is not a duration`,
		"override --for 999999d":  "at most 290 years",
	} {
		root := &cobra.Command{}
		AddCommands(root, nil)
		command, rest, _ := root.Find(strings.Fields(line))
		var got string
		if err := command.ParseFlags(rest); err != nil {
			got = err.Error()
		} else {
			got = command.Flag(strings.TrimPrefix(rest[0], "--")).Value.String()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestSinceIsAnAgeOrATime(t *testing.T) {
	now := time.Date(2026, 1, 9, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"": "0001-01-01T00:00:00Z", "0": "0001-01-01T00:00:00Z", "90m": "2026-01-09T10:30:00Z", "7d": "2026-01-02T12:00:00Z",
		"2026-01-05T03:00:00+01:00": "2026-01-05T02:00:00Z", "2026-01-05 03:00": "2026-01-05T03:00:00Z", "2026-01-05": "2026-01-05T00:00:00Z",
		"-1h": "above zero", "yesterday": "expected an age", "7days": "expected an age",
	} {
		at, err := sinceFlag(text, now)
		got := at.UTC().Format(time.RFC3339)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
