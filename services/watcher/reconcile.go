package watcher

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/labelsync/labelsync/services/internal/kube/fields"
	"github.com/labelsync/labelsync/services/internal/nats/work"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner"
	"github.com/labelsync/labelsync/services/internal/source"
)

const (
	publishTimeout = 5 * time.Second
	// After this many failures in a row, a Node's room in a budget goes to one that waits.
	giveWayAfter = 6
)

// reconcile plans one Node, publishes it if need be, and reports what is new.
func (c *cluster) reconcile(ctx context.Context, name string, requests []request) {
	now := time.Now()
	gathered, exists := c.planner.Gather(ctx, name, now)
	if !exists {
		c.forget(name)
		return
	}
	in := &gathered.Input
	state := c.stateOf(in.Node)
	state.mu.Lock()
	// The write that a source in a loop waits for never comes.
	in.GateHolds = slices.DeleteFunc(in.GateHolds, func(hold plan.GateHold) bool { return state.loops.damps(hold.Source) })
	state.mu.Unlock()
	wanted := plan.Compute(*in)

	state.mu.Lock()
	rivalsOf := func(key plan.Key) []string { return fields.Rivals(in.Node, c.instance, key) }
	backoff, fightNotes, fightDue := state.fights.review(wanted.Digests(c.instance), rivalsOf, now)
	state.mu.Unlock()
	gathered.Notes = append(gathered.Notes, fightNotes...)
	if in.Backoff = backoff; len(backoff) > 0 {
		wanted = plan.Compute(*in)
	}

	state.mu.Lock()
	looping := state.loops.review(gathered.Generation, func() []plan.SourceID { return wanted.Writers(in.Prior.Record) }, now)
	state.mu.Unlock()
	gathered.Notes = append(gathered.Notes, looping.notes...)
	if wanted.LiftsGate() {
		requests = append(requests, newRequest(plan.SourceID{Kind: plan.NodeGate}, source.Urgent))
	}

	var deliveryDue time.Time
	if c.settings.DryRun {
		for _, change := range wanted.Changes {
			gathered.Notes = append(gathered.Notes, change.DryRunNote())
		}
	} else {
		deliveryDue = c.deliver(ctx, state, gathered, wanted, requests, looping)
	}
	if !gathered.Undecided {
		c.report(state, gathered, wanted)
	}
	deadlines := []deadline{
		{request{urgency: source.Resumed}, earliest(fightDue, looping.recheck, deliveryDue)},
		{newRequest(plan.SourceID{Kind: plan.Operator}, source.Urgent), wanted.Deadline},
	}
	for by, at := range gathered.Rechecks {
		deadlines = append(deadlines, deadline{newRequest(by, source.Urgent), at})
	}
	c.planning.schedule(name, deadlines...)
}

// deliver returns when to look at the Node again if nothing happens.
func (c *cluster) deliver(ctx context.Context, state *nodeState, gathered planner.Gathered, wanted plan.Plan, requests []request, looping loopReview) time.Time {
	in := gathered.Input
	name, id := in.Node.Name, work.NewEventID()
	planned := revision{in.Node.ResourceVersion, wanted.Fingerprint(c.instance), wanted.Empty()}

	state.mu.Lock()
	step, due := state.delivery.next(planned, requests, looping.notBefore, !c.link.noWorkers.Load(), in.Now)
	publish := !gathered.Undecided && c.admit(name, step, &state.delivery)
	if publish {
		state.delivery.sending(id, in.Now)
		state.loops.sending(looping)
	}
	hopeless := state.delivery.failures >= giveWayAfter && step == idle
	state.mu.Unlock()
	if hopeless {
		c.planner.Ledger().GiveWay(name)
	}
	if !publish {
		return due
	}

	c.planning.computed(name)
	err := c.publish(ctx, id, in, wanted)
	if errors.Is(err, work.ErrUnsendable) {
		c.answered(work.Outcome{EventID: id, Node: name, Result: work.Failed, Error: err.Error()})
	} else if err != nil {
		state.mu.Lock()
		state.delivery.doubt()
		state.mu.Unlock()
		c.link.owe(name)
	}
	if planned.empty {
		return time.Time{}
	}
	return in.Now.Add(silenceLimit)
}

// admit reports whether the Node may be published now, and gives up the seats that it does not need.
func (c *cluster) admit(name string, next step, d *delivery) bool {
	switch {
	case next == idle, d.wanted.empty:
		c.releaseSeats(name)
	case next == publishInTurn:
		c.retries.release(name)
		return c.inflight.acquire(name, d.requests, false)
	case next == publishRetry:
		c.inflight.release(name)
		return c.retries.acquire(name, d.requests, d.failures <= earlyRetries)
	}
	return next == publishNow
}

func (c *cluster) publish(ctx context.Context, id string, in plan.Input, wanted plan.Plan) error {
	if !c.link.cleared.Load() {
		return errors.New("the queue is not open yet")
	}
	// The inputs were read before this check, so they predate any other leader.
	if !c.elector.Leading() || ctx.Err() != nil {
		return errors.New("no longer leading")
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	traced := c.tracer.Queue(c.name, in.Node.Name)
	err := c.queue.Publish(ctx, id, in, wanted)
	traced.EndFor(func() []plan.Change { return wanted.Changes }, err)
	if err == nil {
		c.metrics.published.Inc()
	}
	if !errors.Is(err, work.ErrUnsendable) && !errors.Is(err, context.Canceled) && c.conn.Connected() == nil {
		c.link.publishing.Set(err)
	}
	return err
}

// answered takes a worker's outcome.
func (c *cluster) answered(outcome work.Outcome) {
	c.link.heard.Store(true)
	state := c.state(outcome.Node)
	if state == nil {
		return
	}
	now := time.Now()
	state.mu.Lock()
	defer state.mu.Unlock()
	if state.fights.landed(outcome.Landed, now); outcome.Result == work.Written {
		state.loops.landed(now)
	}
	wasFailing, since := state.delivery.failing(), state.delivery.sentFor()
	if !state.delivery.answer(outcome, now) {
		return
	}
	if outcome.Result == work.Written && !since.IsZero() {
		c.metrics.syncSeconds.Observe(now.Sub(since).Seconds())
	}
	if state.delivery.failing() && outcome.Result != work.Stale {
		c.retries.releaseAfter(outcome.Node, retryRest/2+rand.N(retryRest)) //nolint:gosec // spreads the retries out
	}
	// A Node that lost a race keeps its seat: its new version is on the way.
	if outcome.Result != work.Stale {
		c.releaseSeats(outcome.Node)
	}
	if wasFailing || state.delivery.failing() {
		c.planning.add(outcome.Node, plan.SourceID{}, source.Resumed)
	}
}

// report passes on the notes that the last plan did not have.
func (c *cluster) report(state *nodeState, gathered planner.Gathered, result plan.Plan) {
	in := gathered.Input
	state.mu.Lock()
	failure, before := state.delivery.failure, state.notes
	in.Refused = state.delivery.refused
	state.mu.Unlock()
	// Each retry asks for everything; what is shown takes the known refusals into account.
	if len(in.Refused) > 0 {
		result = plan.Compute(in)
	}
	result.Notes = append(result.Notes, gathered.Notes...)
	if failure != "" {
		result.Notes = append(result.Notes, plan.Note{Reason: plan.ReasonWriteFailed, Message: failure, Shared: true})
	}
	var standing []standingNote
	for _, note := range plan.LimitNotes(slices.Clone(result.Notes)) {
		if i := slices.IndexFunc(before, func(s standingNote) bool { return s.Note == note }); i >= 0 {
			standing = append(standing, before[i])
			continue
		}
		c.reporter.Report(in.Node, note)
		standing = append(standing, standingNote{note, in.Now})
	}
	state.mu.Lock()
	state.notes = standing
	state.mu.Unlock()
	c.planner.Planned(in, result)
}
