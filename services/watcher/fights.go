package watcher

import (
	"strings"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	// The same change may land this often before it counts as a fight.
	freeWrites = 5
	// A change that stood this long, beyond any pause, is forgotten.
	peaceTime    = time.Minute
	firstPause   = 2 * time.Second
	longestPause = 5 * time.Minute
)

// fights notices, for each entry of one Node, that the same change keeps having to be made.
type fights map[plan.Key]*fight

type fight struct {
	digest   uint64
	writes   int
	landedAt time.Time
	// report is set once the change had to be put off.
	report string
}

func (f *fight) pausedUntil() time.Time {
	if f.writes < freeWrites {
		return f.landedAt
	}
	return f.landedAt.Add(doubled(firstPause, f.writes-freeWrites, longestPause))
}

// landed counts the changes of one write. A different change to an entry starts its count again.
func (fs *fights) landed(digests map[plan.Key]uint64, now time.Time) {
	if *fs == nil {
		*fs = fights{}
	}
	for key, digest := range digests {
		f := (*fs)[key]
		if f == nil || f.digest != digest {
			f = &fight{digest: digest}
			(*fs)[key] = f
		}
		f.writes, f.landedAt = f.writes+1, now
	}
}

// review takes the digests of the latest plan. It returns the entries to leave
// alone, a note for each fight, and when that answer changes.
func (fs *fights) review(pending map[plan.Key]uint64, rivalsOf func(plan.Key) []string, now time.Time) (backoff []plan.Key, notes []plan.Note, recheck time.Time) {
	for key, f := range *fs {
		digest, isPending := pending[key]
		due := f.pausedUntil().Add(peaceTime)
		if !now.Before(due) {
			delete(*fs, key)
			continue
		}
		if isPending && digest == f.digest && f.writes >= freeWrites && now.Before(f.pausedUntil()) {
			backoff, due = append(backoff, key), f.pausedUntil()
			if f.report == "" {
				f.report = describeFight(rivalsOf(key))
			}
		}
		if f.report != "" {
			notes = append(notes, plan.Note{Reason: plan.ReasonFight, Key: key, Message: f.report})
		}
		recheck = earliest(recheck, due)
	}
	if len(*fs) == 0 {
		*fs = nil
	}
	return backoff, notes, recheck
}

func describeFight(rivals []string) string {
	who := "another writer"
	if len(rivals) > 0 {
		who += " (field manager " + strings.Join(rivals, ", ") + ")"
	}
	return who + " keeps undoing this entry; labelsync waits longer before each new attempt"
}

// earliest takes the zero time to mean never.
func earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
