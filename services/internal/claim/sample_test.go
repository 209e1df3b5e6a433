package claim_test

import (
	"bytes"
	_ "embed"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
)

//go:embed testdata/memo-v1.json
var memoV1 []byte

func TestTheSampleMemoIsRead(t *testing.T) {
	at := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)
	want := claim.Memo{
		Format: 1, At: at, Expires: at.Add(2 * time.Hour), Selector: "pool=batch", ByHand: true, Cause: plan.Cause{Source: "/maintenance", ID: "42"},
		Scope: claim.Scope{NodeSelector: "zone=a", OwnNode: "worker-1", Budget: api.Budget{Evict: new(intstr.FromInt32(3)), Fence: new(intstr.FromString("50%"))}},
	}
	got, err := claim.ReadMemo(memoV1)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := claim.ReadMemo(bytes.Replace(memoV1, []byte(`"v": 1`), []byte(`"v": 3`), 1)); err == nil || !strings.Contains(err.Error(), "format 3") {
		t.Errorf("a later format gave %v, want an error that names it", err)
	}
}
