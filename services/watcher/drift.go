package watcher

import (
	"strings"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	// The same change may land this often before it counts as drift that another writer causes.
	writesBeforeBackoff = 5
	// A change that stood this long, beyond any backoff, is forgotten.
	quietPeriod    = time.Minute
	initialBackoff = 2 * time.Second
	maxBackoff     = 5 * time.Minute
)

// driftBackoff slows down the writes to each entry of one Node that another writer keeps undoing.
type driftBackoff map[plan.Key]*entryDrift

type entryDrift struct {
	digest   uint64
	writes   int
	landedAt time.Time
	// message is set once the change had to be deferred.
	message string
}

func (d *entryDrift) backoffUntil() time.Time {
	if d.writes < writesBeforeBackoff {
		return d.landedAt
	}
	return d.landedAt.Add(exponential(initialBackoff, d.writes-writesBeforeBackoff, maxBackoff))
}

// landed counts the changes of one write. A different change to an entry starts its count again.
func (b *driftBackoff) landed(digests map[plan.Key]uint64, now time.Time) {
	if *b == nil {
		*b = driftBackoff{}
	}
	for key, digest := range digests {
		d := (*b)[key]
		if d == nil || d.digest != digest {
			d = &entryDrift{digest: digest}
			(*b)[key] = d
		}
		d.writes, d.landedAt = d.writes+1, now
	}
}

// evaluate takes the digests of the latest plan. It returns the entries to leave
// alone, a note for each that was deferred, and when that answer changes.
func (b *driftBackoff) evaluate(pending map[plan.Key]uint64, managersOf func(plan.Key) []string, now time.Time) (backoff []plan.Key, notes []plan.Note, recheck time.Time) {
	for key, d := range *b {
		digest, isPending := pending[key]
		due := d.backoffUntil().Add(quietPeriod)
		if !now.Before(due) {
			delete(*b, key)
			continue
		}
		if isPending && digest == d.digest && d.writes >= writesBeforeBackoff && now.Before(d.backoffUntil()) {
			backoff, due = append(backoff, key), d.backoffUntil()
			if d.message == "" {
				d.message = describeDrift(managersOf(key))
			}
		}
		if d.message != "" {
			notes = append(notes, plan.Note{Reason: plan.ReasonFight, Key: key, Message: d.message})
		}
		recheck = plan.Earliest(recheck, due)
	}
	if len(*b) == 0 {
		*b = nil
	}
	return backoff, notes, recheck
}

func describeDrift(managers []string) string {
	who := "another writer"
	if len(managers) > 0 {
		who += " (field manager " + strings.Join(managers, ", ") + ")"
	}
	return who + " keeps undoing this entry; labelsync waits longer before each new attempt"
}
