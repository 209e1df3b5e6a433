package spec

import (
	"slices"
	"time"
	_ "time/tzdata" // the image has no zone files

	"github.com/labelsync/labelsync/services/internal/plan"
)

const day = 24 * time.Hour

// window has its times as the wall clock shows them, from the midnight of the day on which it opens.
type window struct {
	// days is empty for all.
	days     []time.Weekday
	from, to time.Duration
	zone     *time.Location
}

// Windows are when changes may begin. With none, they always may.
type Windows []window

// Schedule is the windows as of one time. Its times are zero if there are no windows.
type Schedule struct {
	Open bool
	// Closes is the latest end of the windows that are open, and Next the next opening of any.
	Closes, Next time.Time
}

// At says whether a window is open, and when that may change.
func (ws Windows) At(now time.Time) Schedule {
	s := Schedule{Open: len(ws) == 0}
	for _, w := range ws {
		year, month, today := now.In(w.zone).Date()
		// Two weeks, as a change of the clocks can swallow one week's window whole.
		for offset := -1; offset <= 14; offset++ {
			midnight := time.Date(year, month, today+offset, 0, 0, 0, 0, time.UTC)
			if len(w.days) > 0 && !slices.Contains(w.days, midnight.Weekday()) {
				continue
			}
			opens, closes := firstShown(midnight.Add(w.from), w.zone), firstShown(midnight.Add(w.to), w.zone)
			if opens.After(now) && opens.Before(closes) {
				s.Next = plan.Earliest(s.Next, opens)
				break
			}
			if !opens.After(now) && closes.After(now) && closes.After(s.Closes) {
				s.Open, s.Closes = true, closes
			}
		}
	}
	return s
}

// firstShown is when the zone's clocks first show wall, which is given as UTC, or jump past it.
// time.Date leaves open what becomes of a time that is skipped, or that comes twice.
func firstShown(wall time.Time, zone *time.Location) time.Time {
	before := wall.Add(-day).In(zone)
	_, offset := before.Zone()
	at := wall.Add(-time.Duration(offset) * time.Second)
	_, changes := before.ZoneBounds()
	if changes.IsZero() || at.Before(changes) {
		return at
	}
	_, offset = changes.Zone()
	if at = wall.Add(-time.Duration(offset) * time.Second); at.Before(changes) {
		return changes.UTC()
	}
	return at
}
