package claims

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// progress sums up a claim's states on the Nodes that it picks or is bound to.
// It is not known while one of them is still to be planned.
func (x *bindingIndex) progress(c *storedClaim, matched []*corev1.Node, now time.Time) (progress claim.Progress, known bool) {
	x.sender.mu.Lock()
	defer x.sender.mu.Unlock()
	version, bindings := c.Value, x.byClaim[c.ID.Name]
	progress = claim.Progress{ObservedGeneration: version.Generation(), ProviderID: c.providerID, Node: c.lastNode, Address: version.Address}
	worst, worstNode, waitsFor := nodeProgress{state: api.ClaimApplied}, "", waitForWrite
	consider := func(node string, state nodeProgress) {
		if state.worseThan(worst) || state.state == worst.state && node < worstNode {
			worst, worstNode = state, node
		}
	}
	for _, node := range matched {
		if bindings[node.Name] != nil || !version.CoversNode(node.Name) {
			continue
		}
		if others := x.byNode[node.Name]; !others.overflows || others.revision < c.Revision {
			return progress, false
		}
		progress.Nodes++
		consider(node.Name, nodeProgress{state: api.ClaimConflict, reason: overShare})
	}
	for node, b := range bindings {
		if b.role == roleUnrelated {
			continue
		}
		if !b.generation.Equal(progress.ObservedGeneration) || b.state.state == "" {
			return progress, false
		}
		if b.role == roleTarget {
			progress.Nodes++
		}
		if consider(node, b.state); b.fixed && b.state.state == api.ClaimPending {
			waitsFor = waitForMachine
		}
	}
	switch {
	case c.live(now) && c.target.by == overLimit:
		progress.State, progress.Reason = api.ClaimConflict, errSelectorLimit.Error()
	case worstNode != "":
		progress.State, progress.Reason = worst.state, fmt.Sprintf("Node %s: %s", worstNode, worst.reason)
		if worst.draining {
			waitsFor = waitForDrain
		}
	case progress.Nodes == 0 && c.live(now) && c.target.by == byAddress && c.lastNode != "":
		progress.State, progress.Reason, waitsFor = api.ClaimPending, fmt.Sprintf("waiting for %s, which had the address first", machine{c.lastNode, c.providerID}), waitForNode
	case progress.Nodes == 0 && c.live(now):
		progress.State, progress.Reason, waitsFor = api.ClaimPending, "waiting for a Node that matches", waitForNode
	default:
		progress.State = api.ClaimApplied
	}
	c.notePending(progress, waitsFor, now)
	return progress, true
}

func sameProgress(a, b claim.Progress) bool {
	return a.ObservedGeneration.Equal(b.ObservedGeneration) && a.State == b.State && a.Reason == b.Reason && a.Nodes == b.Nodes && a.ProviderID == b.ProviderID && a.Node == b.Node
}

// nodeProgress is how far a claim has come on one Node.
type nodeProgress struct {
	state  api.ClaimState
	reason string
	// draining means that it is pending only for its Pods to go.
	draining bool
}

// severity orders states. Pending is the worst, so that whoever waits sees the last write.
var severity = []api.ClaimState{api.ClaimApplied, api.ClaimHeld, api.ClaimConflict, api.ClaimPending}

func (s nodeProgress) worseThan(other nodeProgress) bool {
	return s.state != other.state && slices.Index(severity, s.state) > slices.Index(severity, other.state)
}

// planView is a Node's plan, indexed by claim in one pass.
type planView struct {
	claims map[plan.SourceID]*plannedClaim
	// frozen says why nothing on the Node changes, and failure why its write fails.
	frozen, failure string
}

type plannedClaim struct {
	source        *plan.Source
	before, after plan.RecordedSource
	// worst is empty if the plan decides none of the claim's entries.
	worst nodeProgress
	// unwritten means that the plan applies an entry which the Node does not show yet.
	unwritten, dryRun bool
}

func newPlanView(in plan.Input, result plan.Plan) *planView {
	v := &planView{claims: make(map[plan.SourceID]*plannedClaim, len(in.Sources))}
	for i, source := range in.Sources {
		v.claims[source.ID] = &plannedClaim{source: &in.Sources[i]}
	}
	for _, recorded := range in.Prior.Sources {
		v.claim(recorded.SourceID).before = recorded
	}
	for _, recorded := range result.Record.Sources {
		v.claim(recorded.SourceID).after = recorded
	}
	for _, decision := range result.Decisions {
		value, present := plan.Lookup(in.Node, decision.Key)
		for _, candidate := range decision.Candidates {
			c, found := v.claim(candidate.Source), nodeProgress{state: stateOf(candidate.Standing), draining: candidate.Standing == plan.StandingDraining}
			if found.state == api.ClaimApplied {
				c.unwritten = c.unwritten || decision.Key != plan.DrainKey() && (!present || value != candidate.Value)
			} else {
				found.reason = decision.Key.String() + ": " + candidate.Reason
			}
			if found.worseThan(c.worst) {
				c.worst = found
			}
		}
	}
	for _, note := range result.Notes {
		switch note.Reason {
		case plan.ReasonRecordNewer:
			v.frozen = note.Message
		case plan.ReasonWriteFailed:
			v.failure = note.Message
		case plan.ReasonDryRun:
			v.claim(note.Source).dryRun = true
		}
	}
	if _, paused := in.Node.Labels[plan.PausedLabel]; paused {
		v.frozen = "the Node has the label " + plan.PausedLabel
	}
	return v
}

func (v *planView) claim(id plan.SourceID) *plannedClaim {
	if v.claims[id] == nil {
		v.claims[id] = &plannedClaim{}
	}
	return v.claims[id]
}

// stateOf says applied only for what the Node already shows, not for what the plan will write.
func (v *planView) stateOf(id plan.SourceID) nodeProgress {
	c := v.claim(id)
	switch {
	case c.source == nil:
		// The watcher has left it out of the plan.
		return nodeProgress{state: api.ClaimConflict, reason: overShare}
	case c.source.State != plan.Active:
		return nodeProgress{state: api.ClaimHeld, reason: c.source.Reason}
	case v.frozen != "":
		return nodeProgress{state: api.ClaimHeld, reason: v.frozen}
	case c.worst.state == "" && len(c.source.Wants) > 0:
		return nodeProgress{state: api.ClaimConflict, reason: overShare}
	case !c.unwritten && sameInRecords(c.before, c.after):
		return cmp.Or(c.worst, nodeProgress{state: api.ClaimApplied})
	case c.dryRun:
		return nodeProgress{state: api.ClaimHeld, reason: "the watcher makes a dry run"}
	}
	return nodeProgress{state: api.ClaimPending, reason: cmp.Or(v.failure, "waiting for a worker to write it")}
}

func stateOf(standing plan.Standing) api.ClaimState {
	switch standing {
	case plan.StandingApplied, plan.StandingFound:
		return api.ClaimApplied
	case plan.StandingDraining:
		return api.ClaimPending
	case plan.StandingConflict, plan.StandingInvalid, plan.StandingRefused:
		return api.ClaimConflict
	case plan.StandingFrozen, plan.StandingHeld, plan.StandingOverridden:
	}
	return api.ClaimHeld
}

func sameInRecords(had, has plan.RecordedSource) bool {
	return bytes.Equal(had.Memo, has.Memo) && slices.EqualFunc(had.Entries, has.Entries, func(a, b plan.RecordedEntry) bool {
		return a.Entry == b.Entry && a.Owned == b.Owned && a.Finished.Equal(b.Finished)
	})
}
