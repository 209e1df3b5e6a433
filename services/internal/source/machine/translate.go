package machine

import (
	"fmt"
	"slices"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/state"
)

// anyMachine stands for the Node's Machine when none is matched, and in notes that many Nodes share.
var anyMachine = plan.SourceID{Kind: plan.Machine}

// answer is all that the Machine source says about one Node.
type answer struct {
	source plan.Source
	notes  []plan.Note
	// holdsGates keeps every gate on the Node shut, for the source's Reason.
	holdsGates bool
	// provisional means that a read is under way.
	provisional bool
}

// relatedFacts are what a matched Machine's wants depend on besides the Machine and the Node.
type relatedFacts struct {
	clusterPaused           bool
	outdated, interruptible fact
	// joinedWhileSyncing means that the Node appeared while Machines were being synced.
	joinedWhileSyncing bool
}

// fact says whether a computed entry is wanted.
type fact struct {
	holds bool
	// unknown says why that cannot be told. fault marks a cause that needs an operator.
	unknown string
	fault   bool
	// pending means that a first read is under way, and worth waiting for.
	pending bool
}

func (a *answer) note(reason plan.Reason, message string) {
	a.notes = append(a.notes, plan.Note{Reason: reason, Source: a.source.ID, Message: message})
}

func (a *answer) sharedNote(reason plan.Reason, key plan.Key, message string) {
	a.notes = append(a.notes, plan.Note{Reason: reason, Source: anyMachine, Key: key, Message: message, Shared: true})
}

// hold freezes the source and keeps every gate on the Node shut.
func (a *answer) hold(reason string) {
	a.source.Freeze(reason)
	a.holdsGates = true
}

// await is hold until a read that is under way has ended.
func (a *answer) await(reason string) {
	a.hold(reason)
	a.provisional = true
}

// addTo lists the source and the gate. Only a source with a Reason has not synced.
func (a *answer) addTo(findings *source.Findings, subject source.Subject) {
	_, recorded := subject.Record.Source(anyMachine)
	if recorded || a.source.Remember || a.holdsGates {
		findings.Sources = append(findings.Sources, a.source)
	}
	if a.holdsGates {
		findings.HoldGates(a.source.ID, a.source.Reason)
	}
	gate := plan.Gate{Source: a.source.ID, Taint: uninitializedKey, Open: a.source.Reason == "", Waiting: a.source.Reason}
	findings.Provisional = findings.Provisional || a.provisional
	findings.Gates = append(findings.Gates, gate)
	findings.Notes = append(findings.Notes, a.notes...)
}

// translateMiss answers for a Node that has no usable Machine.
func translateMiss(miss match, subject source.Subject) answer {
	a := answer{source: plan.Source{ID: anyMachine, State: plan.Dormant, Reason: miss.reason}}
	_, recorded := subject.Record.Source(anyMachine)
	switch miss.result {
	case nearMiss:
		a.note(ReasonMismatch, miss.reason)
	case boundElsewhere:
		a.note(ReasonMismatch, miss.reason)
		a.source.ID.Name, a.source.State, a.source.Adopt, a.source.Remember = miss.elsewhere.Name, plan.Active, true, recorded
		if miss.paused {
			a.source.Freeze(miss.reason)
		}
	case conflicting:
		a.source.Freeze(miss.reason)
		a.note(plan.ReasonConflict, miss.reason)
	case syncFailed:
		a.hold(miss.reason)
		if subject.Node.Spec.ProviderID != "" {
			a.sharedNote(plan.ReasonSourceUnknown, plan.Key{}, miss.reason)
		}
	case notSynced:
		a.await(miss.reason)
	case noMachine, matched:
	}
	return a
}

// translateWithoutCopying answers in the modes that copy nothing. Faults in matching still matter to rules.
func translateWithoutCopying(mode state.MachineMode, found match, subject source.Subject) answer {
	return answer{
		source: plan.Source{ID: anyMachine, State: plan.Dormant, Reason: fmt.Sprintf("LABELSYNC_MACHINES is %s, so Machines are not synced", mode)},
		notes:  translateMiss(found, subject).notes, provisional: found.result == notSynced,
	}
}

// translate turns a Node's Machine into what it wants there.
func translate(m *machine, facts relatedFacts, subject source.Subject) answer {
	a := answer{source: plan.Source{ID: m.id(), State: plan.Active, Adopt: true, Remember: true}}
	switch {
	case m.malformed != nil:
		a.hold(m.malformed.Error())
		a.note(plan.ReasonSourceUnknown, a.source.Reason)
	case facts.clusterPaused:
		a.hold("the Cluster " + m.cluster + " is paused")
		a.sharedNote(plan.ReasonPaused, plan.Key{}, a.source.Reason)
	case m.paused:
		a.hold("the Machine has the annotation " + pausedAnnotation)
		a.note(plan.ReasonPaused, a.source.Reason)
	case facts.pending() && !subject.Record.Initialized():
		a.await("the objects that the Machine refers to have not been read yet")
	default:
		a.wantAll(m, facts, subject)
	}
	return a
}

func (s relatedFacts) pending() bool { return s.outdated.pending || s.interruptible.pending }

func (a *answer) wantAll(m *machine, facts relatedFacts, subject source.Subject) {
	recorded, _ := subject.Record.Source(anyMachine)
	wants := make([]plan.Want, 0, len(m.entries)+len(m.taints))
	for _, entry := range m.entries {
		wants = append(wants, plan.Want{Entry: entry})
	}
	initializing := initializes(subject, facts.joinedWhileSyncing)
	for _, taint := range m.taints {
		wants = append(wants, taintWant(taint, initializing, recorded))
	}
	a.source.Wants = wants
	a.markInitialized(recorded)
	a.wantComputed(outdatedKey, facts.outdated, recorded)
	a.wantComputed(interruptibleKey, facts.interruptible, recorded)
}

// initializes reports whether this is a first sync that may add OnInitialization taints.
func initializes(subject source.Subject, joinedWhileSyncing bool) bool {
	_, gated := plan.Lookup(subject.Node, uninitializedKey)
	_, clusterAPIWasFirst := plan.Lookup(subject.Node, plan.TaintsInitialized.Key)
	return !subject.Record.Initialized() && (gated || joinedWhileSyncing && !clusterAPIWasFirst)
}

// markInitialized keeps Cluster API's controller from adding the once-only taints a
// second time, which it does on a Node without its annotation. An empty one makes it remove nothing.
func (a *answer) markInitialized(recorded plan.RecordedSource) {
	prior, _ := recorded.Entry(plan.TaintsInitialized.Key)
	adds := slices.ContainsFunc(a.source.Wants, func(w plan.Want) bool { return w.Mode == plan.Once })
	// A Machine that names the annotation itself is reported for that.
	named := slices.ContainsFunc(a.source.Wants, func(w plan.Want) bool { return w.Key == plan.TaintsInitialized.Key })
	if (adds || prior.Owed) && !named {
		a.source.Wants = append(a.source.Wants, plan.TaintsInitialized)
	}
}

func taintWant(taint machineTaint, initializing bool, recorded plan.RecordedSource) plan.Want {
	want := plan.Want{Entry: plan.Entry{Key: plan.TaintKey(taint.Key, taint.Effect), Value: taint.Value}}
	prior, _ := recorded.Entry(want.Key)
	switch {
	case taint.Propagation == "Always":
		want.Mode = plan.Enforce
	case taint.Propagation != "OnInitialization":
		want.Mode, want.Reason = plan.Invalid, fmt.Sprintf("%.100q is not a propagation: use Always or OnInitialization", taint.Propagation)
	case initializing || prior.Owed:
		want.Mode = plan.Once
	default:
		want.Mode = plan.Leave
	}
	return want
}

// wantComputed adds an entry that follows from other objects, unless the Machine names it itself.
func (a *answer) wantComputed(key plan.Key, wanted fact, recorded plan.RecordedSource) {
	_, kept := recorded.Entry(key)
	switch {
	case slices.ContainsFunc(a.source.Wants, func(w plan.Want) bool { return w.Key == key }):
	case wanted.holds:
		a.source.Wants = append(a.source.Wants, plan.Want{Entry: plan.Entry{Key: key}})
	case wanted.unknown != "":
		if kept {
			a.source.Wants = append(a.source.Wants, plan.Want{Entry: plan.Entry{Key: key}, Mode: plan.Unknown, Reason: wanted.unknown})
		}
		if wanted.fault {
			a.sharedNote(plan.ReasonSourceUnknown, key, wanted.unknown)
		}
	}
}

// facts is the search's result for expressions.
func (m match) facts() source.MachineFacts {
	switch m.result {
	case matched:
		return source.MachineFacts{JSON: m.machine.json.unpack}
	case conflicting, syncFailed, notSynced:
		return source.MachineFacts{Unknown: m.reason}
	default:
		return source.MachineFacts{}
	}
}
