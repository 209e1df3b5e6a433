package work

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	workv1 "github.com/labelsync/labelsync/proto/labelsync/work/v1"
	"github.com/labelsync/labelsync/services/internal/plan"
)

func decodeInput(payload *workv1.NodeWork, instance string, version1 bool) (plan.Input, error) {
	node := &corev1.Node{}
	if err := node.Unmarshal(payload.GetNode()); err != nil {
		return plan.Input{}, fmt.Errorf("its Node: %w", err)
	}
	// Without these a write would lose its preconditions, and overrides their clock.
	if node.UID == "" || node.ResourceVersion == "" || !payload.GetNow().IsValid() {
		return plan.Input{}, errors.New("it lacks the Node's uid, its resourceVersion or the time")
	}
	in := plan.Input{
		Instance: instance, Now: payload.GetNow().AsTime(), Node: node,
		Prior:    plan.ReadRecord(node, instance, payload.GetRecordCopy()),
		Version1: version1, ManagedFieldsOmitted: !version1 && len(node.ManagedFields) == 0,
	}
	var d decoder
	for _, source := range payload.GetSources() {
		in.Sources = append(in.Sources, d.source(source))
		if source.GetHoldsGates() {
			in.GateHolds = append(in.GateHolds, plan.GateHold{Source: decodeID(source.GetId()), Reason: source.GetReason()})
		}
	}
	for _, reason := range payload.GetGateWaits() {
		in.GateHolds = append(in.GateHolds, plan.GateHold{Reason: reason})
	}
	for _, gate := range payload.GetGates() {
		in.Gates = append(in.Gates, plan.Gate{
			Source: decodeID(gate.GetSource()), Taint: d.key(gate.GetTaint()), Open: gate.GetOpen(), Waiting: gate.GetWaiting(), Check: gate.GetCheck(),
		})
	}
	for _, key := range payload.GetBackoff() {
		in.Backoff = append(in.Backoff, d.key(key))
	}
	return in, d.err
}

// decoder remembers an enum value that this build does not know. Guessing at one could remove an entry.
type decoder struct{ err error }

func decodeEnum[Ours comparable, Wire ~int32](d *decoder, table map[Ours]Wire, wire Wire) Ours {
	for ours, candidate := range table {
		if candidate == wire {
			return ours
		}
	}
	d.err = fmt.Errorf("%T %d is unknown, so it may be of a newer version: upgrade the workers", wire, int32(wire))
	var none Ours
	return none
}

func (d *decoder) source(wire *workv1.Source) plan.Source {
	source := plan.Source{
		ID: decodeID(wire.GetId()), State: decodeEnum(d, states, wire.GetState()), Reason: wire.GetReason(),
		Priority: wire.GetPriority(), Adopt: wire.GetAdopt(), Memo: wire.GetMemo(), Remember: wire.GetRemember(),
		Cause: decodeCause(wire.GetCause()), Drain: plan.DrainProgress{Empty: wire.GetDrained()},
	}
	for _, want := range wire.GetWants() {
		source.Wants = append(source.Wants, plan.Want{
			Entry: plan.Entry{Key: d.key(want.GetKey()), Value: want.GetValue()},
			Mode:  decodeEnum(d, modes, want.GetMode()), Reason: want.GetReason(),
		})
	}
	return source
}

func (d *decoder) key(wire *workv1.Key) plan.Key {
	return plan.Key{Kind: decodeEnum(d, kinds, wire.GetKind()), Name: wire.GetName(), Effect: corev1.TaintEffect(wire.GetEffect())}
}

func decodeCause(wire *workv1.Cause) plan.Cause {
	return plan.Cause{Source: wire.GetSource(), ID: wire.GetId(), TraceParent: wire.GetTraceparent(), User: wire.GetUser(), Note: wire.GetNote(), Check: wire.GetCheck()}
}

func decodeID(wire *workv1.SourceID) plan.SourceID {
	return plan.SourceID{Kind: plan.SourceKind(wire.GetKind()), Name: wire.GetName(), Claim: wire.GetClaim()}
}
