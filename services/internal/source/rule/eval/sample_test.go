package eval

import (
	"bytes"
	_ "embed"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/check"
	"github.com/labelsync/labelsync/services/internal/source/rule/pick"
)

//go:embed testdata/memo-v1.json
var memoV1 []byte

//go:embed testdata/memo-v2.json
var memoWithSeat []byte

//go:embed testdata/memo-v2-objects.json
var memoWithObjects []byte

func TestTheSampleMemoWithObjectsIsRead(t *testing.T) {
	got, err := readMemo(plan.RecordedSource{Memo: memoWithObjects})
	if err != nil || got.Objects != "YR2wPD7K q0Zl-8_c" {
		t.Errorf("got %+v, %v", got, err)
	}
	if written := got.encode(); !bytes.HasPrefix(written, []byte(`{"v":2,`)) {
		t.Errorf("a memo with objects is written as %s", written)
	}
}

func TestTheSampleMemoIsRead(t *testing.T) {
	created := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	want := memo{Version: 1, Keep: true, Memo: check.Memo{Job: &check.JobResult{
		Success: check.Success{Completed: created.Add(5 * time.Minute), Created: created, Name: "upgrade-1"},
		Object:  []byte(`{"metadata":{"labels":{"version":"1.2"}}}`),
	}}}
	got, err := readMemo(plan.RecordedSource{Memo: memoV1})
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := readMemo(plan.RecordedSource{Memo: bytes.Replace(memoV1, []byte(`"v": 1`), []byte(`"v": 3`), 1)}); err == nil {
		t.Error("a later format was read")
	}
}

func TestTheSampleSeatIsRead(t *testing.T) {
	got, err := readMemo(plan.RecordedSource{Memo: memoWithSeat})
	if diff := cmp.Diff(memo{Version: 2, Seat: &pick.Seat{TopologyKey: "topology.kubernetes.io/zone", Domain: "zone-a"}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if seated := got.encode(); !bytes.HasPrefix(seated, []byte(`{"v":2,`)) {
		t.Errorf("a memo with a seat is written as %s", seated)
	}
	got.Seat, got.Keep = nil, true
	if unseated := got.encode(); !bytes.HasPrefix(unseated, []byte(`{"v":1,`)) {
		t.Errorf("a memo that has lost its seat is written as %s", unseated)
	}
}
