package work

import (
	_ "embed"
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// eventV1 is a NATS message, with its protobuf payload in base64.
//
//go:embed testdata/event-v1.json
var eventV1 []byte

//go:embed testdata/event-v2.json
var eventV2 []byte

var sampleQueue = NewQueue(&bus.Conn{Instance: "labelsync"}, "")

// sampleInput has every state, mode and kind of entry.
func sampleInput() plan.Input {
	gpu, starting := plan.TaintKey("example.com/gpu", corev1.TaintEffectNoSchedule), plan.TaintKey("example.com/starting", "")
	return plan.Input{
		Version1: true, Instance: "labelsync", Now: time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC),
		Node: &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "worker-1.example", UID: "uid-1", ResourceVersion: "77", Labels: map[string]string{"team": "a"}},
			Spec:       corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{{Key: "example.com/starting", Effect: corev1.TaintEffectNoSchedule}}},
		},
		Sources: []plan.Source{
			{
				ID: plan.SourceID{Kind: plan.Sender, Name: "maintenance", Claim: "patch"}, State: plan.Active, Priority: 5, Adopt: true,
				Memo: []byte(`{"v":1}`), Remember: true, Cause: plan.Cause{Source: "/maintenance", ID: "42"},
				Wants: []plan.Want{
					{Entry: plan.Entry{Key: plan.LabelKey("team"), Value: "b"}, Mode: plan.Enforce},
					{Entry: plan.Entry{Key: gpu, Value: "a100"}, Mode: plan.Once},
					{Entry: plan.Entry{Key: plan.AnnotationKey("note")}, Mode: plan.Leave},
					{Entry: plan.Entry{Key: plan.LabelKey("spot")}, Mode: plan.Unknown, Reason: "unreadable"},
					{Entry: plan.Entry{Key: plan.LabelKey("kernel")}, Mode: plan.Invalid, Reason: "too long"},
					{Entry: plan.Entry{Key: plan.CordonKey()}, Mode: plan.Held, Reason: "no room"},
				},
			},
			{ID: plan.SourceID{Kind: plan.Machine, Name: "default/worker-1"}, State: plan.Frozen, Reason: "paused"},
			{ID: plan.SourceID{Kind: plan.Rule, Name: "gpu"}, State: plan.Dormant},
		},
		Gates: []plan.Gate{
			{Source: plan.SourceID{Kind: plan.NodeGate, Name: "open"}, Taint: starting, Open: true},
			{Source: plan.SourceID{Kind: plan.NodeGate, Name: "shut"}, Taint: starting, Waiting: "for a Pod"},
		},
		GateHolds: []plan.GateHold{
			{Source: plan.SourceID{Kind: plan.Machine, Name: "default/worker-1"}, Reason: "paused"}, {Reason: "claims have not been read"},
		},
		Backoff: []plan.Key{gpu},
	}
}

func TestTheSampleEventIsRead(t *testing.T) { checkSample(t, eventV1, sampleInput()) }

func TestTheSampleEventOfVersion2IsRead(t *testing.T) {
	want := sampleInput()
	want.Version1, want.ManagedFieldsOmitted = false, true
	checkSample(t, eventV2, want)
}

func checkSample(t *testing.T, sample []byte, want plan.Input) {
	t.Helper()
	var message nats.Msg
	if err := json.Unmarshal(sample, &message); err != nil {
		t.Fatal(err)
	}
	// Field 1000 stands for one that a later release adds.
	for name, data := range map[string][]byte{"as it is": message.Data, "with an unknown field": append([]byte{0xc0, 0x3e, 1}, message.Data...)} {
		got, err := sampleQueue.Decode(message.Subject, message.Header, data)
		if diff := cmp.Diff(Event{ID: "EVENT1", Node: "worker-1.example", Input: want}, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Error(name, err, diff)
		}
	}
}
