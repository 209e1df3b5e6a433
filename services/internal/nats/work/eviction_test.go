package work

import (
	_ "embed"
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/plantest"
)

var (
	//go:embed testdata/eviction-v1.json
	evictionV1 []byte
	//go:embed testdata/event-v3.json
	eventV3 []byte
)

func sampleEviction() Eviction {
	return Eviction{
		ID: "EVENT1", Node: "worker-1.example", Namespace: "shop", Pod: "web-1", UID: "uid-2", Force: true, Deadline: time.Date(2026, 1, 5, 10, 0, 4, 0, time.UTC),
		Source: plan.SourceID{Kind: plan.Sender, Name: "operator", Claim: "repair"}, Cause: plan.Cause{Source: "labelsync-claim", ID: "42", User: "admin", Note: "a bad DIMM"},
	}
}

func sampleDrainInput() plan.Input {
	e := sampleEviction()
	wants := []plan.Want{{Entry: plan.Entry{Key: plan.CordonKey()}}, {Entry: plan.Entry{Key: plan.DrainKey(), Value: "skip app=agent"}}}
	return plan.Input{
		Instance: "labelsync", Now: e.Deadline, ManagedFieldsOmitted: true,
		Node:    &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: e.Node, UID: "uid-1", ResourceVersion: "77"}},
		Sources: []plan.Source{{ID: e.Source, State: plan.Active, Wants: wants, Cause: e.Cause, Drain: plan.DrainProgress{Empty: true}}},
	}
}

func TestTheSampleEventOfVersion3IsRead(t *testing.T) { checkSample(t, eventV3, sampleDrainInput()) }

func TestTheSampleEvictionIsRead(t *testing.T) {
	var message nats.Msg
	if err := json.Unmarshal(evictionV1, &message); err != nil {
		t.Fatal(err)
	}
	got, err := DecodeEviction(message.Header, message.Data)
	if diff := cmp.Diff(sampleEviction(), got); err != nil || diff != "" || !IsEviction(message.Header) {
		t.Error(err, diff)
	}
}

func TestAnEvictionWithoutItsPreconditionIsRefused(t *testing.T) {
	e := sampleEviction()
	e.UID = ""
	message, _ := queue.evictionMessage(e, e.Deadline)
	if got, err := DecodeEviction(message.Header, message.Data); err == nil || got.ID != e.ID {
		t.Errorf("got %+v, %v", got, err)
	}
}

// The drains go through their steps among any other sources, holds, refusals and overrides.
func TestTheWorkerPlansTheDrainThatTheWatcherPlanned(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in := plantest.Input(t)
		others, modes := in.Sources, rapid.SampledFrom([]plan.Mode{plan.Enforce, plan.Enforce, plan.Enforce, plan.Held})
		for range 5 {
			s := plan.Source{ID: plan.SourceID{Kind: plan.Rule, Name: "draining"}, State: plan.Active, Drain: plan.DrainProgress{Empty: rapid.Bool().Draw(t, "empty")}}
			if rapid.IntRange(0, 5).Draw(t, "wanted") < 5 {
				s.Wants = []plan.Want{
					{Entry: plan.Entry{Key: plan.CordonKey()}, Mode: modes.Draw(t, "cordon")},
					{Entry: plan.Entry{Key: plan.DrainKey()}, Mode: modes.Draw(t, "drain")},
				}
			}
			in.Sources = append([]plan.Source{s}, others...)
			_, message := deliver(t, in, rapid.MapOfN(rapid.SampledFrom(plantest.Keys), rapid.Just("denied"), 0, 1).Draw(t, "refused"))
			in.StartOverrides, in.EndOverrides = nil, nil
			result := plan.Compute(in)
			if (in.Prior.HasDrain() || result.Record.HasDrain()) && message.Header.Get("ce-type") != eventTypeV3 {
				t.Fatalf("an older worker would take the event for %s", result.RecordText)
			}
			in.Node = result.After(in)
			in.Prior = plan.ReadRecord(in.Node, in.Instance, "")
		}
	})
}
