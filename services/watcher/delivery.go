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
	silenceLimit = 30 * time.Second
	firstRetry   = 500 * time.Millisecond
	longestRetry = 30 * time.Second
	// A Node's first retries go ahead of those of Nodes that have failed for long.
	earlyRetries = 3
	// After this many lost races in a row, each further one is a failure.
	maxLostRaces     = 10
	longestRaceRetry = 4 * time.Second
)

// revision is a plan for one version of a Node.
type revision struct {
	resourceVersion string
	// fingerprint is that of the plan.
	fingerprint uint64
	empty       bool
}

// sent is the latest event that was, or may have been, published.
type sent struct {
	revision
	id string
	at time.Time
	// since is when the change that it carries was first planned.
	since    time.Time
	answered bool
	// settled means that the event has been counted as written or as a lost race.
	settled bool
	// doubtful means that NATS may hold this event, the one before, or neither.
	doubtful bool
}

// delivery follows one Node's changes from the plan to the write. It does no I/O.
type delivery struct {
	wanted revision
	// pendingSince is when the plan stopped being empty.
	pendingSince time.Time
	// requests say whose turn the write takes, and how urgent it is.
	requests []request
	sent     *sent

	lostRaces         int
	failures          int
	failedFingerprint uint64
	retryAt           time.Time
	failure           string
	refused           map[plan.Key]string
}

// step is what a Node needs next.
type step uint8

const (
	// idle needs nothing, or nothing before a retry is due.
	idle step = iota
	// await has an event under way.
	await
	publishNow
	publishInTurn
	publishRetry
)

// next takes the latest plan and the requests that led to it. It returns what to
// do, and when to look again if nothing happens. A new plan waits until notBefore.
func (d *delivery) next(wanted revision, requests []request, notBefore time.Time, workers bool, now time.Time) (step, time.Time) {
	d.remember(requests, wanted.fingerprint != d.wanted.fingerprint)
	d.wanted = wanted
	if last := d.sent; workers && !wanted.empty && last != nil && last.lostRace(wanted) {
		d.loseRace(now)
	}
	last := d.sent
	canLand := last != nil && !last.answered && last.resourceVersion == wanted.resourceVersion
	outdated := canLand && last.fingerprint != wanted.fingerprint
	if wanted.empty {
		// Only an event at this very version can land, so only that needs replacing.
		*d = delivery{wanted: wanted, sent: last}
		if outdated || canLand && last.doubtful {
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
	case last != nil && last.revision == wanted && !last.doubtful && !workers:
		return await, now.Add(silenceLimit)
	case last != nil && last.revision == wanted && !last.doubtful && now.Before(last.at.Add(silenceLimit)):
		return await, last.at.Add(silenceLimit)
	case retrying && (!d.urgent() || d.failures > earlyRetries):
		return publishRetry, time.Time{}
	default:
		return publishInTurn, time.Time{}
	}
}

// remember keeps the requests until the plan is empty, so that they outlast lost races, retries and further writes.
func (d *delivery) remember(requests []request, newPlan bool) {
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
func (s *sent) lostRace(wanted revision) bool {
	return !s.empty && !s.settled && !s.doubtful && s.resourceVersion != wanted.resourceVersion
}

// loseRace takes a Node that never stands still as failing, so that it gives up its seat.
func (d *delivery) loseRace(now time.Time) {
	d.sent.settled = true
	if d.lostRaces++; d.lostRaces >= maxLostRaces {
		d.fail("the Node changes faster than a write can land; find what keeps updating it", d.refused, now)
		// Waiting longer would not improve its chances.
		d.retryAt = earliest(d.retryAt, now.Add(longestRaceRetry))
	}
}

// superseded reports whether the work queue may hold an event that the latest plan has not replaced.
func (d *delivery) superseded() bool {
	return d.sent != nil && !d.sent.answered && (d.sent.doubtful || d.sent.fingerprint != d.wanted.fingerprint)
}

// sending is called before publishing, because the answer can overtake NATS's acknowledgement.
func (d *delivery) sending(id string, now time.Time) {
	d.sent = &sent{revision: d.wanted, id: id, at: now, since: d.pendingSince}
}

// sentFor returns when the change in the latest event was first planned, or zero.
func (d *delivery) sentFor() time.Time {
	if d.sent == nil {
		return time.Time{}
	}
	return d.sent.since
}

// doubt reports whether there is an unanswered event to be in doubt about.
func (d *delivery) doubt() bool {
	if d.sent == nil || d.sent.answered {
		return false
	}
	d.sent.doubtful = true
	return true
}

// answer takes a worker's outcome, and reports whether it is about the latest event.
func (d *delivery) answer(outcome work.Outcome, now time.Time) bool {
	last := d.sent
	// The watch can show a write before its answer comes, which looks like a lost race.
	if outcome.Result != work.Stale {
		d.lostRaces = 0
	}
	if last == nil || last.id != outcome.EventID {
		return false
	}
	last.answered, last.doubtful = true, false
	last.settled = last.settled || outcome.Result != work.Stale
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
	delay := doubled(firstRetry, d.failures, longestRetry)
	delay -= rand.N(delay / 4) //nolint:gosec // spreads out Nodes that failed together
	d.failures, d.failedFingerprint, d.retryAt = d.failures+1, d.sent.fingerprint, now.Add(delay)
	d.failure, d.refused, d.sent = cause, refused, nil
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
