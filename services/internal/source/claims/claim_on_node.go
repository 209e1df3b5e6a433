package claims

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

const outsideScope = "the Node is outside the sender's nodeSelector"

// claimOnNode is one claim and one Node.
type claimOnNode struct {
	*evaluation
	id claim.ID
	// stored is nil if the store lacks the claim, and recorded if the Node's record does.
	stored   *storedClaim
	recorded *plan.RecordedSource
	memo     claim.Memo
	// overShare means that the plan has no room for the stored version.
	overShare bool
}

// answer is what a claim wants of a Node.
type answer struct {
	source        plan.Source
	note          plan.Note
	binding       binding
	needsApproval bool
}

// decide takes the later of the stored and the recorded version. Absence from the store ends nothing.
func (c *claimOnNode) decide() (a answer, concerned bool) {
	if c.recorded != nil {
		var err error
		if c.memo, err = claim.ReadMemo(c.recorded.Memo); err != nil {
			return c.unknown(err.Error()), true
		}
		if !c.memo.ByHand {
			c.sender.noteBudget(c.memo.At, c.memo.Scope)
		}
	}
	switch {
	case !c.current:
		return c.withoutStore(), true
	case c.stored == nil:
		return c.fromRecord(), true
	case c.stored.Err != nil:
		return c.unknown(c.stored.Err.Error()), true
	case c.recorded == nil:
		return c.fromStore()
	}
	version := c.stored.Value
	switch {
	case !version.Reaches(c.Node.Name) && version.EndedEarlier(c.Node.Name, claim.Order{At: c.memo.At}):
		return c.ended(version.Cause), true
	case !version.Reaches(c.Node.Name):
		return c.fromRecord(), true
	case version.At.Before(c.memo.At):
		// Left in the store, the older set would take effect once the later one has ended.
		if version.Claim != nil {
			c.sender.markOutdated(c.stored)
		}
		a = c.fromRecord()
		a.binding.role = wanted
		a.binding.fix(api.ClaimConflict, "the Node already shows a later event for this claim")
		return a, true
	case version.Claim == nil && !version.Ended(c.Now):
		c.memo.Expires = claim.Earliest(c.memo.Expires, version.Expires)
		return c.fromRecord(), true
	}
	return c.fromStore()
}

func (c *claimOnNode) fromStore() (a answer, concerned bool) {
	stored, version := c.stored, c.stored.Value
	switch {
	case !stored.live(c.Now) || !version.Reaches(c.Node.Name) || c.sender.superseded(stored):
		return c.ended(version.Cause), c.recorded != nil
	case stored.target.kind == overLimit:
		return c.blocked(api.ClaimConflict, "", errSelectorLimit.Error()), true
	case c.overShare:
		c.overflows = true
		return c.blocked(api.ClaimConflict, "", overShare), true
	}
	inScope, assumed := c.matcher.matches(stored.scope), false
	switch {
	case stored.target.kind == bySelector:
		if !c.selected(inScope) {
			return c.ended(version.Cause), c.recorded != nil
		}
	case !slices.Contains(c.targets, stored.target):
		assumed = stored.target.byID() && c.mayAssume() && c.sender.lastNode(stored) == c.Node.Name && len(stored.nodes(c.provider.cluster.Nodes)) == 0
		if !assumed {
			return c.ended(version.Cause), c.recorded != nil
		}
	case stored.target.byID():
		if rivals := stored.nodes(c.provider.cluster.Nodes); len(rivals) > 1 {
			return c.blocked(api.ClaimConflict, plan.ReasonConflict, fmt.Sprintf("%d Nodes have the ID that the claim names, and none gains anything", len(rivals))), true
		}
		if replaced := c.sender.setLastNode(stored, c.Node.Name); replaced != "" {
			c.provider.cluster.Replan.Node(replaced, c.id.Source(), source.Urgent)
		}
	default:
		machine := c.sender.firstMachine(stored, c.Node.Spec.ProviderID)
		if assumed = !strings.EqualFold(machine, c.Node.Spec.ProviderID); assumed && !c.mayAssume() {
			a = c.ended(version.Cause)
			a.binding.role = passedOver
			a.binding.fix(api.ClaimPending, fmt.Sprintf("waiting for the machine %.300q, which had this name when the claim met it", machine))
			return a, true
		}
	}
	if !inScope {
		return c.blocked(api.ClaimHeld, plan.ReasonHeld, outsideScope), true
	}
	if a = c.enforced(); assumed {
		a.binding.fix(api.ClaimPending, "waiting for its providerID, and taken for the machine that had this name until then")
	}
	return a, true
}

// mayAssume lets a gated Node that has no providerID yet pass for the machine that had its name.
// Holding the gate instead would never end if the cloud controller does not tolerate it.
func (c *claimOnNode) mayAssume() bool {
	return c.Node.Spec.ProviderID == "" && (c.gated || c.recorded != nil)
}

func (c *claimOnNode) selected(inScope bool) bool {
	switch {
	case c.recorded == nil:
		return true
	case c.memo.Selector == c.stored.selector.text:
		// A Node that leaves the scope keeps the claim, whatever else it leaves.
		return !inScope || c.stillSelected(c.stored.selector)
	}
	return c.matcher.matches(c.stored.selector)
}

func (c *claimOnNode) enforced() answer {
	version, a := c.stored.Value, c.begin(wanted)
	a.source.State, a.source.Priority, a.source.Adopt = plan.Active, version.Claim.Priority, version.Claim.Adopt
	a.source.Wants, a.source.Cause, a.source.Until = slices.Clone(c.stored.wants()), version.Cause, version.Expires
	a.needsApproval = c.stored.restored
	// An event that changes nothing, as most of an inventory's do, costs the Node no write.
	if memo := claim.MemoOf(version); c.recorded != nil && memo.SameTerms(c.memo) && slices.Equal(a.source.Wants, recordedWants(c.recorded)) &&
		c.recorded.Priority == a.source.Priority && c.recorded.Adopt == a.source.Adopt {
		a.source.Memo = c.recorded.Memo
	} else {
		a.source.Memo = memo.Encode()
	}
	return a
}

// stillSelected leaves out the labels that the claim itself has set, or it would undo itself.
func (c *claimOnNode) stillSelected(selector labels.Selector) bool {
	requirements, _ := selector.Requirements()
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		if r.Matches(labels.Set(c.Node.Labels)) {
			return false
		}
		entry, _ := c.recorded.Entry(plan.LabelKey(r.Key()))
		return !entry.Owned || entry.Leaving
	})
}

func (c *claimOnNode) begin(role role) answer {
	a := answer{source: plan.Source{ID: c.id.Source()}, binding: binding{role: role}}
	if c.stored != nil && c.stored.Value != nil {
		a.binding.mark = c.stored.Value.Mark()
	}
	return a
}

func (c *claimOnNode) ended(cause plan.Cause) answer {
	a := c.begin(leaving)
	a.source.State, a.source.Cause = plan.Active, cause
	// A removal that has to wait keeps the claim in the record, where it is unreadable without its memo.
	if c.recorded != nil {
		a.source.Memo = c.recorded.Memo
	}
	return a
}

// blocked adds nothing, and keeps what the Node has until the claim ends. With no reason it makes no note.
func (c *claimOnNode) blocked(state api.ClaimState, reason plan.Reason, why string) answer {
	a := c.begin(wanted)
	a.source.Reason, a.source.Cause, a.source.Until = why, c.stored.Value.Cause, c.stored.Value.Expires
	if a.binding.fix(state, why); reason != "" {
		a.note = plan.Note{Reason: reason, Source: a.source.ID, Message: why}
	}
	return a
}

func (c *claimOnNode) unknown(why string) answer {
	a := c.begin(wanted)
	a.source.Reason, a.source.Cause, a.source.Until = why, c.memo.Cause, c.memo.Expires
	a.note = plan.Note{Reason: plan.ReasonSourceUnknown, Source: a.source.ID, Message: why, Shared: true}
	a.binding.fix(api.ClaimHeld, why)
	return a
}
