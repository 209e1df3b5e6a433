package health

import (
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// An outage's errors differ in detail, so a changed text is logged only this often.
	relogAfter = 30 * time.Second
	// What a service depends on may be starting too, so it gets this long to answer for the first time.
	startupGrace = 2 * time.Minute
	// A failure that is not seen again lapses: its activity may have ended, or have no success to report.
	failureLifetime = 90 * time.Second
)

// ErrStarting is the state of a Check that has not been set yet.
var ErrStarting = errors.New("starting")

// noAnswer matches how the network and NATS say that a server is not up. It goes by the text, as NATS's errors share no type.
var noAnswer = regexp.MustCompile(`(?i)dial tcp|connection (refused|reset|closed)|\bEOF\b|timeout|deadline exceeded|` +
	`not connected|no (servers|responders|response|quorum|suitable peers)|temporarily unavailable|is offline`)

// mayBeStarting reports whether waiting may mend err. A server that answers with a refusal has started.
func mayBeStarting(err error) bool {
	if answer, is := errors.AsType[*apierrors.StatusError](err); is {
		return answer.Status().Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err)
	}
	return noAnswer.MatchString(err.Error())
}

// failing holds this process's checks whose latest attempt failed.
var failing = struct {
	sync.Mutex
	checks map[*Check]bool
}{checks: map[*Check]bool{}}

// Check is something that a service depends on. It logs a failure and its
// end once each, however often they are seen. While it fails, it is among FailingChecks.
type Check struct {
	log  *slog.Logger
	what string

	mu       sync.Mutex
	err      error
	required bool
	// graceEnds is zero once the check has held, or has failed in a way that waiting does not mend.
	graceEnds time.Time
	// failingSince and failedAt are the first and the latest of a run of failures.
	failingSince, failedAt time.Time
	// waiting means that the failure in logged was within the grace period.
	waiting  bool
	logged   string
	loggedAt time.Time
}

// NewCheck takes an activity, such as "connecting to NATS".
func NewCheck(log *slog.Logger, what string) *Check {
	return &Check{log: log, what: what, err: ErrStarting, graceEnds: time.Now().Add(startupGrace)}
}

// Set records how the latest attempt went.
func (c *Check) Set(err error) {
	failing.Lock()
	if err == nil {
		delete(failing.checks, c)
	} else {
		failing.checks[c] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	failing.Unlock()

	now := time.Now()
	c.err = err
	if err == nil {
		if c.logged != "" {
			c.log.Info(c.what + " works again")
		}
		c.logged, c.waiting, c.graceEnds, c.failingSince = "", false, time.Time{}, time.Time{}
		return
	}
	if c.failingSince.IsZero() || c.lapsed(now) {
		c.failingSince = now
	}
	c.failedAt = now
	if !mayBeStarting(err) {
		c.graceEnds = time.Time{}
	}
	c.logFailure(now)
}

func (c *Check) logFailure(now time.Time) {
	cause, waiting := c.err.Error(), now.Before(c.graceEnds)
	if c.logged != "" && waiting == c.waiting && (c.logged == cause || now.Sub(c.loggedAt) <= relogAfter) {
		return
	}
	if waiting && !c.waiting {
		time.AfterFunc(c.graceEnds.Sub(now), c.endGrace)
	}
	c.logged, c.loggedAt, c.waiting = cause, now, waiting
	if waiting {
		c.log.Info(c.what+" does not work yet; waiting", "cause", cause)
	} else {
		c.log.Error(c.what+" failed; retrying", "error", cause)
	}
}

// endGrace logs a failure that is set only once, however long it lasts.
func (c *Check) endGrace() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.graceEnds = (time.Time{}); c.err != nil {
		c.logFailure(time.Now())
	}
}

// Err is the latest failure, or nil.
func (c *Check) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

func (c *Check) lapsed(now time.Time) bool {
	return !c.required && now.Sub(c.failedAt) > failureLifetime
}

func (c *Check) problem(now time.Time) (p Problem, active bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p = Problem{Reason: ReasonCheckFailing, Message: c.what + ": " + c.err.Error(), Since: c.failingSince}
	switch {
	case now.Before(c.graceEnds):
		p.Reason = ReasonStarting
	case c.required:
		p.Reason = ReasonNotReady
	}
	return p, !c.lapsed(now)
}

// FailingChecks are those of this process.
func FailingChecks() (problems []Problem) {
	now := time.Now()
	failing.Lock()
	defer failing.Unlock()
	for c := range failing.checks {
		if problem, active := c.problem(now); active {
			problems = append(problems, problem)
		} else {
			delete(failing.checks, c)
		}
	}
	SortProblems(problems, now)
	return problems
}

// Require makes a failure of the check an error that does not lapse.
func (c *Check) Require() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.required = true
}

// WithoutGrace makes even a first lack of an answer an error, for a system that does not start with labelsync.
func (c *Check) WithoutGrace() *Check {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.graceEnds = time.Time{}
	return c
}

// String is the activity.
func (c *Check) String() string { return c.what }
