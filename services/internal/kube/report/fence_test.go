package report

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestEventsForFencesAreBoundedForEachSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reporter, recorder := newReporter(t)
		go reporter.Run(t.Context())
		flood := func() {
			for i := range 1000 {
				reporter.Fenced(fmt.Sprint("flooded-", i), "", claimNote("flood", i))
			}
			reporter.Fenced("single", "", claimNote("calm", 0))
			time.Sleep(10 * time.Second)
		}
		flood()
		flood()
		if flooded, single := len(recorder.on("flooded")), len(recorder.on("single")); flooded != fenceEventBurst+10*fenceEventsPerSecond || single != 2 {
			t.Errorf("got %d Events of the flood and %d of the other source", flooded, single)
		}
	})
}
