package budget

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// countingStore may be read while Run uses it.
type countingStore struct {
	memoryStore
	saves   atomic.Int32
	failing atomic.Bool
}

func (s *countingStore) Save(context.Context, []Grant) error {
	if s.saves.Add(1); s.failing.Load() {
		return errors.New("the store is full")
	}
	return nil
}

// running has one Node's room to give, and a Ledger that runs in the test's bubble.
func running(t *testing.T, allPlanned bool) (*fixture, *countingStore) {
	t.Helper()
	f, store := newFixture(2, plan.Limit{Count: 1}), &countingStore{}
	f.Store, f.Replan, f.AllPlanned = store, func(string, plan.SourceID) {}, func() bool { return allPlanned }
	f.want(true, "n00", "n01")
	go f.Run(t.Context())
	synctest.Wait()
	return f, store
}

func (f *fixture) admittedAfter(wait time.Duration) bool {
	time.Sleep(wait)
	synctest.Wait()
	f.underWay = nil
	f.planNode("n00", false)
	return len(f.underWay) > 0
}

func TestAGrantIsStoredWithoutWaitingForATick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := running(t, true)
		if f.admittedAfter(0) || !f.admittedAfter(0) {
			t.Error("want the Node admitted once its grant is stored, and no sooner")
		}
	})
}

func TestRoomWaitsForABulkChangeButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := running(t, false)
		f.planNode("n01", false)
		if f.admittedAfter(maxBulkWait-time.Second) || !f.admittedAfter(time.Second+bulkPoll) {
			t.Error("want the first Node by name admitted once the wait is over, and no sooner")
		}
	})
}

func TestWakeUpsDoNotHurryAFailingStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, store := running(t, true)
		store.failing.Store(true)
		f.planNode("n00", false)
		synctest.Wait()
		f.planNode("n01", true)
		if f.admittedAfter(storeRetry-time.Millisecond) || store.saves.Load() != 1 {
			t.Errorf("%d saves before the retry is due, want 1 and no admission", store.saves.Load())
		}
		store.failing.Store(false)
		time.Sleep(time.Millisecond)
		if synctest.Wait(); store.saves.Load() != 2 {
			t.Errorf("%d saves once the retry is due, want 2", store.saves.Load())
		}
	})
}
