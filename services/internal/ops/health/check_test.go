package health

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan"
)

func reasonOf(what string) plan.Reason {
	for _, problem := range FailingChecks() {
		if strings.HasPrefix(problem.Message, what) {
			return problem.Reason
		}
	}
	return ""
}

func TestAFailureAtTheStartIsAnErrorOnlyIfItLastsOrIsADenial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		log := slog.New(slog.NewTextHandler(&logged, nil))
		check := func(what string, reason plan.Reason, errorLines int) {
			t.Helper()
			synctest.Wait()
			if got := reasonOf(what); got != reason || strings.Count(logged.String(), "level=ERROR") != errorLines {
				t.Errorf("%s is %q, want %q and %d errors in:\n%s", what, got, reason, errorLines, logged.String())
			}
		}
		connecting, listing := NewCheck(log, "connecting"), NewCheck(log, "listing")
		connecting.require()
		connecting.Set(errors.New("connection refused"))
		check("connecting", ReasonStarting, 0)
		listing.Set(errors.New("nodes is forbidden"))
		check("listing", ReasonCheckFailing, 1)

		time.Sleep(startupGrace)
		check("connecting", ReasonNotReady, 2)
		check("listing", "", 2)
		connecting.Set(nil)
		check("connecting", "", 2)
		connecting.Set(errors.New("connection refused"))
		check("connecting", ReasonNotReady, 3)
		connecting.Set(nil)
	})
}
