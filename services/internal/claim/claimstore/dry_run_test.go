package claimstore

import (
	"reflect"
	"testing"

	"github.com/labelsync/labelsync/services/internal/claim"
)

func TestADryRunCountsAsApplyDoes(t *testing.T) {
	t.Parallel()
	store, late := openStore(t), setting("a")
	// An index that has seen no write is as far behind as one can be.
	lagging := New(store.conn)
	lagging.index.reset()
	lagging.index.markSynced()
	apply(t, store, setting("a", "rack.1", "rack.2"))

	for _, c := range []struct {
		event claim.Event
		want  Result
	}{{late, Result{Stale: 1}}, {replacing("rack.", "rack.1", "rack.3"), Result{Stored: 2, Ended: 1}}} {
		tried, _, err := lagging.DryRun(t.Context(), c.event)
		must(t, err)
		checkLive(t, store, Query{}, "a", "rack.1", "rack.2")
		if applied := apply(t, store, c.event); !reflect.DeepEqual(tried, applied) || !reflect.DeepEqual(tried[0], c.want) {
			t.Errorf("the dry run gave %+v and Apply %+v, want %+v", tried, applied, c.want)
		}
	}
}
