package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
)

const instance = "labelsync"

var (
	label    = plan.LabelKey("example.com/pool")
	taint    = plan.TaintKey("example.com/drain", corev1.TaintEffectNoSchedule)
	startup  = plan.TaintKey("example.com/starting", corev1.TaintEffectNoSchedule)
	openGate = plan.Gate{Source: plan.SourceID{Kind: plan.NodeGate, Name: "cni"}, Taint: startup, Open: true}
)

// scenario follows one Node through several plans.
type scenario struct {
	*testing.T
	// Input is kept from one plan to the next, but for its sources and overrides.
	plan.Input
	lastGood string
	last     plan.Plan
}

func newScenario(t *testing.T) *scenario {
	return &scenario{T: t, Input: plan.Input{Instance: instance, Node: &corev1.Node{}, Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}}
}

func (s *scenario) sync(sources ...plan.Source) *scenario {
	s.Sources, s.Prior = sources, plan.ReadRecord(s.Node, instance, s.lastGood)
	s.last = plan.Compute(s.Input)
	s.Node, s.StartOverrides, s.EndOverrides = s.last.After(s.Input), nil, nil
	return s
}

func (s *scenario) byHand(action plan.Action, key plan.Key, value string) *scenario {
	edit := plan.Plan{Changes: []plan.Change{{Entry: plan.Entry{Key: key, Value: value}, Action: action}}}
	s.Node = edit.After(s.Input)
	return s
}

func (s *scenario) has(key plan.Key, value string) *scenario {
	s.Helper()
	if got, present := plan.Lookup(s.Node, key); !present || got != value {
		s.Fatalf("%s is %.50q (present: %v), want %.50q; notes: %.2000v", key, got, present, value, s.last.Notes)
	}
	return s
}

func (s *scenario) lacks(key plan.Key) *scenario {
	s.Helper()
	if _, present := plan.Lookup(s.Node, key); present {
		s.Fatalf("%s is present; notes: %v", key, s.last.Notes)
	}
	return s
}

func (s *scenario) notes(reason plan.Reason, text string) {
	s.Helper()
	if !slices.ContainsFunc(s.last.Notes, func(n plan.Note) bool { return n.Reason == reason && strings.Contains(n.String(), text) }) {
		s.Fatalf("no %s note with %q in %v", reason, text, s.last.Notes)
	}
}

func (s *scenario) wroteNothing() *scenario {
	s.Helper()
	if !s.last.Empty() {
		s.Fatalf("the plan has %+v and the record %s", s.last.Changes, s.last.RecordText)
	}
	return s
}

func want(key plan.Key, value string) plan.Want {
	return plan.Want{Entry: plan.Entry{Key: key, Value: value}}
}

func as(mode plan.Mode, key plan.Key) plan.Want {
	return plan.Want{Entry: plan.Entry{Key: key}, Mode: mode, Reason: "because"}
}

func rule(name string, wants ...plan.Want) plan.Source {
	return plan.Source{ID: plan.SourceID{Kind: plan.Rule, Name: name}, State: plan.Active, Wants: wants}
}

func claim(sender string, wants ...plan.Want) plan.Source {
	return plan.Source{ID: plan.SourceID{Kind: plan.Sender, Name: sender, Claim: "c"}, State: plan.Active, Wants: wants}
}

func machine(wants ...plan.Want) plan.Source {
	return plan.Source{ID: plan.SourceID{Kind: plan.Machine, Name: "default/m"}, State: plan.Active, Adopt: true, Remember: true, Wants: wants}
}

func adopting(source plan.Source) plan.Source {
	source.Adopt = true
	return source
}

func withPriority(priority int32, source plan.Source) plan.Source {
	source.Priority = priority
	return source
}
