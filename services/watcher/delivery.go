package watcher

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/nats/work"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

const (
	// An event that has changed nothing for this long is published again.
	republishAfter    = 30 * time.Second
	initialRetryDelay = 500 * time.Millisecond
	maxRetryDelay     = 30 * time.Second
	// A Node's first retries go ahead of those of Nodes that have failed for long.
	earlyRetries = 3
	// After this many lost races in a row, each further one is a failure.
	maxLostRaces      = 10
	maxRaceRetryDelay = 4 * time.Second
)

// revision is a plan for one version of a Node.
type revision struct {
	resourceVersion string
	// fingerprint is that of the plan.
	fingerprint uint64
	empty       bool
}

// publishedEvent is the latest event that was, or may have been, published.
type publishedEvent struct {
	revision
	id string
	at time.Time
	// since is when the change that it carries was first planned.
	since    time.Time
	answered bool
	// counted means that the event has been counted as written or as a lost race.
	counted bool
	// unconfirmed means that NATS may hold this event, the one before, or neither.
	unconfirmed bool
}

// delivery follows one Node's changes from the plan to the write. It does no I/O.
type delivery struct {
	wanted revision
	// pendingSince is when the plan stopped being empty.
	pendingSince time.Time
	// requests say whose turn the write takes, and how urgent it is.
	requests []request
	// last is nil once its write has failed.
	last *publishedEvent

	lostRaces         int
	failures          int
	failedFingerprint uint64
	retryAt           time.Time
	failure           string
	refused           map[plan.Key]string
}

// action is what a Node needs next.
type action uint8

const (
	// idle needs nothing, or nothing before a retry is due.
	idle action = iota
	// await has an event under way.
	await
	// publishNow replaces an event that could still land, so it waits for no slot.
	publishNow
	publishWithSlot
	// publishRetry needs one of the slots for retries.
	publishRetry
)

// next takes the latest plan and the requests that led to it. It returns what to
// do, and when to look again if nothing happens. A new plan waits until notBefore.
func (d *delivery) next(wanted revision, requests []request, notBefore time.Time, workers bool, now time.Time) (action, time.Time) {
	d.addRequests(requests, wanted.fingerprint != d.wanted.fingerprint)
	d.wanted = wanted
	if last := d.last; workers && !wanted.empty && last != nil && last.lostRace(wanted) {
		d.recordLostRace(now)
	}
	last := d.last
	canLand := last != nil && !last.answered && last.resourceVersion == wanted.resourceVersion
	outdated := canLand && last.fingerprint != wanted.fingerprint
	if wanted.empty {
		// Only an event at this very version can land, so only that needs replacing.
		*d = delivery{wanted: wanted, last: last}
		if outdated || canLand && last.unconfirmed {
			return publishNow, time.Time{}
		}
		return idle, time.Time{}
	}
	if !canLand && now.Before(notBefore) {
		d.pendingSince = time.Time{}
		return idle, notBefore
	}
	if d.pendingSince.IsZero() {
		d.pendingSince = now
	}
	retrying := d.failures > 0 && (d.failedFingerprint == wanted.fingerprint || d.lostRaces >= maxLostRaces)
	switch {
	case outdated:
		return publishNow, time.Time{}
	case retrying && now.Before(d.retryAt):
		return idle, d.retryAt
	case last != nil && last.revision == wanted && !last.unconfirmed && !workers:
		return await, now.Add(republishAfter)
	case last != nil && last.revision == wanted && !last.unconfirmed && now.Before(last.at.Add(republishAfter)):
		return await, last.at.Add(republishAfter)
	case retrying && (!d.urgent() || d.failures > earlyRetries):
		return publishRetry, time.Time{}
	default:
		return publishWithSlot, time.Time{}
	}
}

// addRequests keeps the requests until the plan is empty, so that they outlast lost races, retries and further writes.
func (d *delivery) addRequests(requests []request, newPlan bool) {
	for _, r := range requests {
		// A heartbeat does not move a Node ahead: only a different plan does.
		if r.urgency != source.Resumed && (newPlan || r.source != plan.SourceID{}) {
			d.requests = mergeRequest(d.requests, r)
		}
	}
	if len(d.requests) == 0 {
		d.requests = []request{{}}
	}
}

func (d *delivery) urgent() bool {
	return slices.ContainsFunc(d.requests, func(r request) bool { return r.urgency == source.Urgent })
}

// lostRace reports whether the Node has moved on without this event, as far as is known.
func (e *publishedEvent) lostRace(wanted revision) bool {
	return !e.empty && !e.counted && !e.unconfirmed && e.resourceVersion != wanted.resourceVersion
}

// recordLostRace takes a Node that keeps changing as failing, so that it gives up its slot.
func (d *delivery) recordLostRace(now time.Time) {
	d.last.counted = true
	if d.lostRaces++; d.lostRaces >= maxLostRaces {
		d.fail("the Node changes faster than a write can land; find what keeps updating it", d.refused, now)
		// Waiting longer would not improve its chances.
		d.retryAt = plan.Earliest(d.retryAt, now.Add(maxRaceRetryDelay))
	}
}

// superseded reports whether the work queue may hold an event that the latest plan has not replaced.
func (d *delivery) superseded() bool {
	return d.last != nil && !d.last.answered && (d.last.unconfirmed || d.last.fingerprint != d.wanted.fingerprint)
}

// markPublished is called before publishing, because the answer can overtake NATS's acknowledgement.
func (d *delivery) markPublished(id string, now time.Time) {
	d.last = &publishedEvent{revision: d.wanted, id: id, at: now, since: d.pendingSince}
}

// markUnconfirmed is for when NATS may have lost the latest event. It reports whether that is still unanswered.
func (d *delivery) markUnconfirmed() bool {
	if d.last == nil || d.last.answered {
		return false
	}
	d.last.unconfirmed = true
	return true
}

// answer takes a worker's outcome, and reports whether it is about the latest event.
func (d *delivery) answer(outcome work.Outcome, now time.Time) bool {
	last := d.last
	// The watch can show a write before its answer comes, which looks like a lost race.
	if outcome.Result != work.Stale {
		d.lostRaces = 0
	}
	if last == nil || last.id != outcome.EventID {
		return false
	}
	last.answered, last.unconfirmed = true, false
	last.counted = last.counted || outcome.Result != work.Stale
	switch {
	case last.empty, outcome.Result == work.Stale:
	case outcome.Result == work.Failed:
		d.fail(outcome.Error, d.refused, now)
	case len(outcome.Refused) > 0:
		d.fail("", outcome.Refused, now)
	default:
		d.failures, d.failure, d.refused = 0, "", nil
	}
	return true
}

func (d *delivery) fail(cause string, refused map[plan.Key]string, now time.Time) {
	delay := exponential(initialRetryDelay, d.failures, maxRetryDelay)
	delay -= rand.N(delay / 4) //nolint:gosec // spreads out Nodes that failed together
	d.failures, d.failedFingerprint, d.retryAt = d.failures+1, d.last.fingerprint, now.Add(delay)
	d.failure, d.refused, d.last = cause, refused, nil
	// A plan with a refused entry is never empty, and later changes must not take these sources' turns.
	if d.failures > earlyRetries {
		d.requests = nil
	}
}

func (d *delivery) failing() bool { return d.failures > 0 }

// backlogged reports whether a worker could do something for the Node now.
func (d *delivery) backlogged(now time.Time) bool {
	return !d.pendingSince.IsZero() && (d.failedFingerprint != d.wanted.fingerprint || !now.Before(d.retryAt))
}
