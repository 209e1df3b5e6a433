package upgrade_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// helpPages returns the --help of every command, by its words after "labelsync".
func helpPages(t *testing.T, v version) map[string]string {
	t.Helper()
	binary, dir, pages := v.binary(t), t.TempDir(), map[string]string{}
	var visit func(words ...string)
	visit = func(words ...string) {
		page := output(t, dir, nil, binary, append(slices.Clone(words), "--help")...)
		pages[strings.Join(words, " ")] = page
		if !strings.Contains(page, " [command]\n") {
			return
		}
		for line := range strings.Lines(output(t, dir, nil, binary, slices.Concat([]string{"__complete"}, words, []string{""})...)) {
			if name, _, isCommand := strings.Cut(line, "\t"); isCommand {
				visit(append(slices.Clone(words), name)...)
			}
		}
	}
	visit()
	return pages
}

var (
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S+)?  +(.*)$`)
	flagDefault = regexp.MustCompile(`\(default [^)]*\)$`)
)

// flags describes each flag as a script depends on it: its names, whether it takes a value, and its default.
func flags(pages map[string]string) (found []string) {
	for command, page := range pages {
		for _, match := range flagLine.FindAllStringSubmatch(page, -1) {
			short, flag := match[1], strings.TrimSpace(command+" "+match[2])
			if short != "" {
				found = append(found, flag+" as "+short)
			}
			if match[3] != "" {
				flag += " VALUE"
			}
			found = append(found, strings.TrimSpace(flag+" "+flagDefault.FindString(match[4])))
		}
	}
	return found
}

func TestReleasedCommandsAndFlagsRemain(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		before, now := helpPages(t, released), helpPages(t, today)
		checkKept(t, "command", slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(now)))
		checkKept(t, "flag", flags(before), flags(now))
	})
}
