package machine

import (
	"fmt"
	"testing"
	"time"

	"github.com/labelsync/labelsync/services/internal/source"
)

func TestOneMachinesEditIsUrgentAndAPoolsIsNot(t *testing.T) {
	var rate editRate
	now := time.Now()
	urgentOf := func(n int, set func(int) string, synced bool) (urgent int) {
		for i := range n {
			before, after := &machine{machineSet: set(i)}, &machine{machineSet: set(i), paused: synced}
			if rate.urgency(before, after, now) == source.Urgent {
				urgent++
			}
		}
		return urgent
	}
	pool, each := func(int) string { return "pool" }, func(i int) string { return fmt.Sprint(i) }
	if got := urgentOf(1000, pool, true); got != urgentEditsPerSet {
		t.Errorf("%d of a pool's edits are urgent", got)
	}
	if got := urgentOf(1000, each, false); got != urgentEdits {
		t.Errorf("%d status updates are urgent", got)
	}
	if urgentOf(1, each, true) != 1 {
		t.Error("one Machine's edit waits behind those of another pool, or behind status updates")
	}
	if now = now.Add(editWindow); urgentOf(1, pool, true) != 1 {
		t.Error("one Machine's edit is not urgent after its pool's")
	}
}
