package plan_test

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
)

//go:embed testdata/record-v1.json
var recordV1 []byte

//go:embed testdata/record-v2.json
var recordV2 []byte

func TestTheSampleRecordOfVersion2IsTrustedAndRead(t *testing.T) {
	var text bytes.Buffer
	if err := json.Compact(&text, recordV2); err != nil {
		t.Fatal(err)
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Labels:      map[string]string{"labelsync.node-restriction.kubernetes.io/seal.labelsync": "v2-7e73c8e0bd2f5db0e876c247f496c9ad44b3074a"},
		Annotations: map[string]string{"labelsync.io/record.labelsync": text.String()},
	}}
	since := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	want := plan.Prior{Trust: plan.Intact, Text: text.String(), Record: plan.Record{
		Version: 2,
		Sources: []plan.RecordedSource{
			{SourceID: plan.SourceID{Kind: plan.Rule, Name: "gpu"}, Priority: 5, Adopt: true, Entries: []plan.RecordedEntry{
				{Entry: plan.Entry{Key: plan.TaintKey("example.com/gpu", corev1.TaintEffectNoSchedule), Value: "a100"}, Owned: true, Leaving: true, Since: since},
			}},
			{SourceID: plan.SourceID{Kind: plan.Sender, Name: "inventory", Claim: "report"}, Memo: []byte(`{"v":1,"at":"2026-01-05T10:00:00Z"}`), Entries: []plan.RecordedEntry{
				{Entry: plan.Entry{Key: plan.AnnotationKey("example.com/report"), Value: strings.Repeat("<", 10_850)}, Owned: true, Since: since},
			}},
		},
		Overrides: []plan.Override{{Key: plan.CordonKey(), Since: since, Until: since.Add(2 * time.Hour), Reason: "false alarm", By: "admin"}},
	}}
	if diff := cmp.Diff(want, plan.ReadRecord(node, "labelsync", "")); diff != "" || text.Len() <= plan.MaxRecordBytes {
		t.Errorf("%d bytes: %.2000s", text.Len(), diff)
	}
}

func TestTheSampleRecordIsTrustedAndRead(t *testing.T) {
	var text bytes.Buffer
	if err := json.Compact(&text, recordV1); err != nil {
		t.Fatal(err)
	}
	const sealKey = "labelsync.node-restriction.kubernetes.io/seal.labelsync"
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Labels:      map[string]string{sealKey: "v1-ed6381f24ba745f8a25fea0e0d9e83ece2b43b90"},
		Annotations: map[string]string{"labelsync.io/record.labelsync": text.String()},
	}}
	since := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	want := plan.Prior{Trust: plan.Intact, Text: text.String(), Record: plan.Record{
		Version: 1, OnceDone: true,
		Sources: []plan.RecordedSource{
			{SourceID: plan.SourceID{Kind: plan.Machine, Name: "default/worker-1"}, Adopt: true, Entries: []plan.RecordedEntry{
				{Entry: plan.Entry{Key: plan.LabelKey("node-role.kubernetes.io/worker")}, Owned: true, Since: since},
				{Entry: plan.Entry{Key: plan.AnnotationKey("cluster.x-k8s.io/machine"), Value: "worker-1"}, Owned: true, Since: since},
				{Entry: plan.Entry{Key: plan.TaintKey("example.com/once", corev1.TaintEffectNoExecute)}, Owed: true},
			}},
			{SourceID: plan.SourceID{Kind: plan.Rule, Name: "gpu"}, Priority: 5, Memo: []byte(`{"v":1,"keep":true}`), Entries: []plan.RecordedEntry{
				{Entry: plan.Entry{Key: plan.TaintKey("example.com/gpu", corev1.TaintEffectNoSchedule), Value: "a100"}, Owned: true, Leaving: true, Since: since},
			}},
			{
				SourceID: plan.SourceID{Kind: plan.Sender, Name: "maintenance", Claim: "patch"}, Memo: []byte(`{"v":1,"at":"2026-01-05T10:00:00Z"}`),
				Entries: []plan.RecordedEntry{{Entry: plan.Entry{Key: plan.CordonKey()}, Since: since}},
			},
		},
		Overrides: []plan.Override{{
			Key: plan.TaintKey("example.com/disk", corev1.TaintEffectNoSchedule), Since: since, Until: since.Add(2 * time.Hour), Reason: "false alarm", By: "admin",
		}},
	}}
	if diff := cmp.Diff(want, plan.ReadRecord(node, "labelsync", "")); diff != "" {
		t.Error(diff)
	}

	node.Labels[sealKey] = "v4-0"
	if trust := plan.ReadRecord(node, "labelsync", "").Trust; trust != plan.Newer {
		t.Errorf("a later seal has the trust %d, want Newer", trust)
	}
}
