// Package plantest draws random inputs for property tests. Few keys and values
// are used, so that sources collide with each other and with foreign entries.
package plantest

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// Instance is the installation in every drawn input.
const Instance = "labelsync"

// Keys are those that drawn sources name and drawn Nodes carry.
var Keys = []plan.Key{
	plan.LabelKey("example.com/a"), plan.LabelKey("example.com/b"), plan.AnnotationKey("example.com/a"),
	plan.TaintKey("example.com/a", corev1.TaintEffectNoSchedule), plan.TaintKey("example.com/a", corev1.TaintEffectNoExecute),
	plan.TaintKey("example.com/b", corev1.TaintEffectNoSchedule), plan.CordonKey(),
}

var (
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ids   = []plan.SourceID{
		{Kind: plan.Machine, Name: "default/m"}, {Kind: plan.Rule, Name: "a"}, {Kind: plan.Rule, Name: "b"},
		{Kind: plan.Sender, Name: "a", Claim: "1"}, {Kind: plan.Sender, Name: "a", Claim: "2"},
	}
)

// Input draws a Node with a past of several plans and foreign edits, and the input of its next plan.
func Input(t *rapid.T) plan.Input { return input(t, func(*plan.Input) {}) }

// Converged is Input with a past in which no change had to wait for a fight or a gate.
func Converged(t *rapid.T) plan.Input {
	return input(t, func(past *plan.Input) {
		past.Backoff = nil
		past.Sources = slices.DeleteFunc(past.Sources, func(s plan.Source) bool { return s.ID.Kind == plan.NodeGate })
	})
}

func input(t *rapid.T, adjust func(past *plan.Input)) plan.Input {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node.example", UID: "uid", ResourceVersion: "1"}}
	lastGood := ""
	for round := range rapid.IntRange(0, 3).Draw(t, "rounds") {
		in := Next(t, Edit(t, node), round)
		adjust(&in)
		node = plan.Compute(in).After(in)
		lastGood = plan.ReadRecord(node, Instance, "").Text
	}
	if rapid.Bool().Draw(t, "restarted") {
		lastGood = ""
	}
	node = Edit(t, node)
	return next(t, node, plan.ReadRecord(node, Instance, lastGood), 4)
}

// rarely is true about once in eight draws, and shrinks to false.
func rarely(t *rapid.T, label string) bool {
	return rapid.SampledFrom([]bool{false, false, false, false, false, false, false, true}).Draw(t, label)
}

// Edit returns the Node after some changes by another writer, who may also pause it or spoil its record.
func Edit(t *rapid.T, node *corev1.Node) *corev1.Node {
	var edits plan.Plan
	for _, key := range someKeys(t, "edited", 3) {
		action := rapid.SampledFrom([]plan.Action{plan.Add, plan.Add, plan.Remove}).Draw(t, "edit")
		edits.Changes = append(edits.Changes, plan.Change{Entry: entry(t, key), Action: action})
	}
	pause := plan.Change{Entry: plan.Entry{Key: plan.LabelKey(plan.PausedLabel)}, Action: plan.Remove}
	if rarely(t, "paused") {
		pause.Action = plan.Add
	}
	edits.Changes = append(edits.Changes, pause)
	if rarely(t, "spoilt") {
		action := rapid.SampledFrom([]plan.Action{plan.Update, plan.Remove}).Draw(t, "spoiling")
		edits.Changes = append(edits.Changes, plan.Change{Entry: plan.Entry{Key: plan.RecordKey(Instance), Value: "{}"}, Action: action})
	}
	node = edits.After(plan.Input{Node: node})
	for i, taint := range node.Spec.Taints {
		if taint.Effect == corev1.TaintEffectNoExecute && taint.TimeAdded == nil {
			node.Spec.Taints[i].TimeAdded = new(metav1.NewTime(start.Local()))
		}
	}
	return node
}

// Next draws the rest of an input for node. Later rounds are at later times.
func Next(t *rapid.T, node *corev1.Node, round int) plan.Input {
	return next(t, node, plan.ReadRecord(node, Instance, ""), round)
}

func next(t *rapid.T, node *corev1.Node, prior plan.Prior, round int) plan.Input {
	in := plan.Input{Instance: Instance, Now: start.Add(time.Duration(round) * time.Hour), Node: node, Prior: prior}
	for _, id := range ids {
		if rapid.IntRange(0, 4).Draw(t, "listed") > 0 {
			in.Sources = append(in.Sources, source(t, id, in.Prior.Record))
		}
	}
	for i := range rapid.IntRange(0, 2).Draw(t, "gates") {
		gate := plan.Gate{
			Source: plan.SourceID{Kind: plan.NodeGate, Name: fmt.Sprint("gate-", i)}, Open: rapid.Bool().Draw(t, "open"),
			Taint: rapid.SampledFrom([]plan.Key{Keys[3], Keys[5], plan.TaintKey("example.com/a", "")}).Draw(t, "gated"),
		}
		in.Gates = append(in.Gates, gate)
		if gate.Taint.Effect != "" && rapid.Bool().Draw(t, "retaint") {
			in.Sources = append(in.Sources, retaint(gate, prior.Record))
		}
	}
	if rarely(t, "gates held") {
		in.GateHolds = []plan.GateHold{{Source: ids[1], Reason: "not read yet"}}
	}
	if rarely(t, "fought over") {
		in.Backoff = rapid.SliceOfN(rapid.SampledFrom(append(slices.Clip(Keys), plan.RecordKey(Instance))), 1, 3).Draw(t, "backoff")
	}
	overridable := rapid.SampledFrom(append(slices.Clip(Keys), plan.TaintKey("example.com/a", "")))
	if rarely(t, "override") || rarely(t, "override after all") {
		length := rapid.SampledFrom([]time.Duration{24 * time.Hour, 30 * time.Minute}).Draw(t, "for")
		in.StartOverrides = []plan.Override{{Key: overridable.Draw(t, "overridden"), Since: in.Now, Until: in.Now.Add(length)}}
		in.Backoff = nil // the command knows of no fight
	} else if rarely(t, "end of override") {
		in.EndOverrides = []plan.Key{overridable.Draw(t, "ended")}
	}
	return in
}

// retaint is a gate as a source: it wants its taint while shut, and then leaves it to be lifted.
func retaint(gate plan.Gate, record plan.Record) plan.Source {
	s := plan.Source{ID: gate.Source, State: plan.Active}
	recorded, _ := record.Source(gate.Source)
	if _, had := recorded.Entry(gate.Taint); !gate.Open {
		s.Wants = []plan.Want{{Entry: plan.Entry{Key: gate.Taint}}}
	} else if had {
		s.Wants = []plan.Want{{Entry: plan.Entry{Key: gate.Taint}, Mode: plan.Leave}}
	}
	return s
}

func source(t *rapid.T, id plan.SourceID, record plan.Record) plan.Source {
	isMachine := id.Kind == plan.Machine
	s := plan.Source{
		ID: id, Priority: rapid.Int32Range(0, 1).Draw(t, "priority"), Remember: isMachine,
		Adopt:  isMachine || rapid.Bool().Draw(t, "adopt"),
		State:  rapid.SampledFrom([]plan.State{plan.Active, plan.Active, plan.Active, plan.Frozen}).Draw(t, "state"),
		DryRun: id.Kind == plan.Rule && rapid.IntRange(0, 9).Draw(t, "dry run") == 9,
	}
	if isMachine && s.State == plan.Frozen && rapid.Bool().Draw(t, "dormant") {
		s.State = plan.Dormant
	}
	modes := []plan.Mode{plan.Enforce, plan.Enforce, plan.Enforce, plan.Enforce, plan.Leave, plan.Unknown, plan.Invalid, plan.Held}
	for _, key := range someKeys(t, "wanted", 4) {
		want := plan.Want{Entry: entry(t, key), Mode: rapid.SampledFrom(modes).Draw(t, "mode")}
		if isMachine && key.Kind == plan.Taint && want.Mode == plan.Leave && !record.Initialized() {
			want.Mode = plan.Once
		}
		s.Wants = append(s.Wants, want)
	}
	return s
}

func someKeys(t *rapid.T, label string, most int) []plan.Key {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(Keys), 0, most, rapid.ID).Draw(t, label)
}

func entry(t *rapid.T, key plan.Key) plan.Entry {
	if key.Kind == plan.Cordon {
		return plan.Entry{Key: key}
	}
	return plan.Entry{Key: key, Value: rapid.SampledFrom([]string{"", "1", "2"}).Draw(t, "value")}
}

// Again returns the input of the plan after result, with the same sources a little later.
func Again(in plan.Input, result plan.Plan) plan.Input {
	in.Node, in.Now = result.After(in), in.Now.Add(time.Minute)
	in.Prior = plan.ReadRecord(in.Node, in.Instance, in.Prior.Text)
	in.StartOverrides, in.EndOverrides = nil, nil
	sources := make([]plan.Source, len(in.Sources))
	for i, s := range in.Sources {
		recorded, _ := in.Prior.Source(s.ID)
		s.Wants = append([]plan.Want(nil), s.Wants...)
		for j, want := range s.Wants {
			// As the Machine source does after the first sync.
			if owed, _ := recorded.Entry(want.Key); want.Mode == plan.Once && !owed.Owed && in.Prior.Initialized() {
				s.Wants[j].Mode = plan.Leave
			}
		}
		sources[i] = s
	}
	in.Sources = sources
	return in
}
