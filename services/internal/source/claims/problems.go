package claims

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// A claim that has been pending for this long is a problem.
const longPending = time.Minute

const reasonRestored plan.Reason = "ClaimStoreRestored"

// waitReason is why a claim is not in force.
type waitReason uint8

const (
	waitForPlan waitReason = iota
	waitForNode
	waitForMachine
	waitForWrite
	waitForApproval
	waitForSelectorLimit
	waitForUpgrade
	// waitForDrain is no problem of the claim: a drain has reports of its own.
	waitForDrain
)

var explanations = map[waitReason]struct {
	reason        plan.Reason
	message, next string
}{
	waitForPlan:          {health.ReasonClaimPending, "not planned yet", "check that the claim's cluster is served, and that the watcher keeps up"},
	waitForNode:          {health.ReasonClaimPending, "pending, as no Node matches", "compare the claim's node with the cluster's Nodes, or release it; `labelsync claim list` shows it"},
	waitForMachine:       {health.ReasonClaimPending, "pending, as the Node of that name has another providerID or none", "send the claim again to apply it to the new machine, or release it"},
	waitForWrite:         {health.ReasonClaimPending, "pending, as a Node has not been written", "`labelsync claim list` names the Node, and `labelsync explain` says why"},
	waitForApproval:      {reasonRestored, "set before the claim store went backwards, and not in force", "release what was released after the backup; send the rest again, or use `labelsync approve`"},
	waitForSelectorLimit: {plan.ReasonInvalid, "not applied, as " + errSelectorLimit.Error(), "release claims by selector, or name their Nodes instead"},
	waitForUpgrade:       {plan.ReasonSourceUnknown, "stored in a form that cannot be read, which holds every gate", "upgrade the watcher if a newer labelsync wrote it, or else delete its key from the claims bucket"},
}

// pending is what a claim waits for.
type pending struct {
	reason waitReason
	since  time.Time
}

// notePending takes what the claim waits for if its state is pending.
func (c *storedClaim) notePending(progress claim.Progress, reason waitReason, now time.Time) {
	before := c.pending.Load()
	switch {
	case c.restored && (progress.State == api.ClaimHeld || progress.State == api.ClaimPending):
		reason = waitForApproval
	// A Node that has had its claim and is gone, as after a Spot warning, is no problem.
	case progress.State != api.ClaimPending, reason == waitForDrain, reason == waitForNode && (progress.ProviderID != "" || progress.Node != ""):
		c.pending.Store(nil)
		return
	}
	next := pending{reason, now}
	if before != nil {
		// A new leader does not start the wait for a Node again.
		if next.since = before.since; reason == waitForNode && before.reason == waitForPlan {
			next.since = plan.Earliest(before.since, c.Value.SetAt)
		}
	}
	c.pending.Store(&next)
}

// problem returns nil unless the claim is one.
func (c *storedClaim) problem(now time.Time) *pending {
	switch waits := c.pending.Load(); {
	case c.target.by == unreadable:
		return &pending{waitForUpgrade, c.Time}
	case !c.live(now):
	case c.target.by == overLimit:
		return &pending{waitForSelectorLimit, c.Time}
	case waits != nil && (waits.reason == waitForApproval || now.Sub(waits.since) >= longPending):
		return waits
	}
	return nil
}

// Problems implements source.Diagnoser.
func (p *provider) Problems() []health.Problem { return p.problems(p.factory.options.Clock.Now()) }

func (p *provider) problems(now time.Time) (problems []health.Problem) {
	switch read := p.factory.lastSync.Load(); {
	case read == nil || errors.Is(read.err, kv.ErrReconnected):
		return nil
	case read.err != nil:
		return []health.Problem{{
			Reason: plan.ReasonSourceUnknown, Source: plan.SourceID{Kind: plan.Sender},
			Message: "claims cannot be read, so none is applied or expires, and gates stay shut: " + read.err.Error(),
			Next:    "`labelsync doctor` checks NATS",
		}}
	}
	own, served, isFirst := p.cluster.Name, map[string]bool{}, true
	for _, other := range p.factory.listProviders() {
		served[other.cluster.Name], isFirst = true, isFirst && own <= other.cluster.Name
	}
	// The first cluster also speaks for those that are not served.
	start := target{cluster: own}
	if isFirst {
		start = target{}
	}
	for _, s := range p.factory.listSenders() {
		groups := problemGroups{}
		for next := range s.snapshot().from(start, 0, func(next indexed) bool { return isFirst || next.target.cluster == own }) {
			if cluster := next.target.cluster; next.target == next.claim.target && (cluster == own || !served[cluster]) {
				groups.add(next.claim, now)
			}
		}
		problems = append(problems, groups.problems()...)
	}
	return problems
}

// problemGroups folds one sender's claims by reason. Pending ones are also kept
// apart by the start of their names up to a colon, which names an EventRule.
type problemGroups map[groupKey]*problemGroup

type groupKey struct {
	reason waitReason
	rule   string
}

type problemGroup struct {
	example claim.ID
	count   int
	since   time.Time
}

// A sender chooses its names, so past this many groups the rest are folded by reason alone.
const maxGroups = 100

func (groups problemGroups) add(c *storedClaim, now time.Time) {
	found := c.problem(now)
	if found == nil {
		return
	}
	key := groupKey{reason: found.reason}
	if rule, _, named := strings.Cut(c.ID.Name, ":"); named && explanations[key.reason].reason == health.ReasonClaimPending {
		if own := (groupKey{key.reason, rule}); groups[own] != nil || len(groups) < maxGroups {
			key = own
		}
	}
	if groups[key] == nil {
		groups[key] = &problemGroup{example: c.ID}
	}
	groups[key].count++
	groups[key].since = plan.Earliest(groups[key].since, found.since)
}

func (groups problemGroups) problems() (problems []health.Problem) {
	for _, key := range slices.SortedFunc(maps.Keys(groups), func(a, b groupKey) int {
		return cmp.Or(cmp.Compare(a.reason, b.reason), strings.Compare(a.rule, b.rule))
	}) {
		group, explanation := groups[key], explanations[key.reason]
		message := "this claim is " + explanation.message
		if group.count > 1 {
			message = fmt.Sprintf("this claim and %d more are %s", group.count-1, explanation.message)
		}
		problems = append(problems, health.Problem{
			Reason: explanation.reason, Source: group.example.Source(), Message: message, Next: explanation.next, Since: group.since.UTC().Truncate(time.Second),
		})
	}
	return problems
}
