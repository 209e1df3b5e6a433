package grantstore_test

import (
	"bytes"
	_ "embed"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner/budget"
	"github.com/labelsync/labelsync/services/internal/planner/grantstore"
	"github.com/labelsync/labelsync/services/internal/state"
)

//go:embed testdata/grants-v1.json
var grantsV1 []byte

func TestTheSampleGrantsAreRead(t *testing.T) {
	got, err := grantstore.Decode(grantsV1)
	if diff := cmp.Diff([]budget.Grant{
		{Source: plan.SourceID{Kind: plan.Rule, Name: "kernel-deadlock"}, Class: state.Evict, Nodes: []types.UID{"uid-1", "uid-2"}},
		{Source: plan.SourceID{Kind: plan.Sender, Name: "maintenance"}, Class: state.Fence, Nodes: []types.UID{"uid-3"}},
	}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := grantstore.Decode(bytes.Replace(grantsV1, []byte(`"v": 1`), []byte(`"v": 2`), 1)); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a later format gave %v, want an error that names it", err)
	}
}
