package health

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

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
		connecting.Require()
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

func TestOnlyAServerThatDoesNotAnswerYetIsWaitedFor(t *testing.T) {
	loggedAsError := func(err error, grace bool) bool {
		var logged strings.Builder
		check := NewCheck(slog.New(slog.NewTextHandler(&logged, nil)), "polling")
		if !grace {
			check.WithoutGrace()
		}
		check.Set(err)
		defer check.Set(nil)
		return strings.Contains(logged.String(), `level=ERROR msg="polling failed`)
	}
	for _, err := range []error{
		errors.New("POST https://keystone/v3/auth/tokens answered 401"),
		errors.New("tls: failed to verify certificate"),
		errors.New(`finding Nova's public endpoint in region "Elsewhere": no suitable endpoint`),
		errors.New("write /data/write-probe: no space left on device"),
		errors.New("nats: Authorization Violation"),
		apierrors.NewBadRequest("the timeout is not valid"),
	} {
		if !loggedAsError(err, true) {
			t.Errorf("%q is waited for", err)
		}
	}
	for _, err := range []error{
		errors.New("dial tcp: lookup nats: no such host"),
		errors.New("nats: no servers available for connection"),
		errors.New("nats: no response from stream"),
		errors.New("context deadline exceeded"),
		fmt.Errorf("reading Nodes: %w", apierrors.NewServiceUnavailable("not yet")),
	} {
		if loggedAsError(err, true) || !loggedAsError(err, false) {
			t.Errorf("%q must be an error only without the grace period", err)
		}
	}
}
