package status

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCountsAreRepeatedOnlyWhileSomeNodesAreMissing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var counts atomic.Int64
		var complete atomic.Bool
		w := NewWriter(nil, slog.New(slog.DiscardHandler))
		go w.Run(t.Context(), nil, func() (Totals, bool) {
			counts.Add(1)
			return Totals{}, complete.Load()
		})
		want := func(want int64) {
			t.Helper()
			time.Sleep(time.Hour)
			synctest.Wait()
			if got := counts.Swap(0); got != want {
				t.Fatalf("there were %d counts, want %d", got, want)
			}
		}
		want(0)
		w.Enqueue()
		want(1 + int64(maxIncomplete/recount))
		complete.Store(true)
		w.Enqueue()
		want(1)
	})
}
