package lease

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/ops/health"
)

// leaseServer keeps one Lease under optimistic locking. It needs no network, so it runs on synctest's clock.
type leaseServer struct {
	mu     sync.Mutex
	lease  *coordinationv1.Lease
	writes int
}

func (s *leaseServer) serve(request *http.Request) (*http.Response, error) {
	sent := &coordinationv1.Lease{}
	if request.Method != http.MethodGet {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, sent); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.lease == nil && request.Method != http.MethodPost:
		return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
	case request.Method == http.MethodGet:
	case s.lease != nil && sent.ResourceVersion != s.lease.ResourceVersion:
		return &http.Response{StatusCode: http.StatusConflict, Body: http.NoBody}, nil
	default:
		s.writes++
		s.lease, sent.ResourceVersion = sent, strconv.Itoa(s.writes)
	}
	body, err := runtime.Encode(scheme.Codecs.LegacyCodec(coordinationv1.SchemeGroupVersion), s.lease)
	header := http.Header{"Content-Type": {runtime.ContentTypeJSON}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(bytes.NewReader(body))}, err
}

func (s *leaseServer) state() (holder string, writes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.lease.Spec.HolderIdentity, s.writes
}

// candidate is one watcher's Elector, with its own way to the server.
type candidate struct {
	*Elector
	server *leaseServer
	health *health.Check
	stop   context.CancelFunc

	terms, openTerms    atomic.Int32
	frozen, partitioned atomic.Bool
}

// RoundTrip ignores the request's deadline while frozen, as no code runs in a frozen process.
func (c *candidate) RoundTrip(request *http.Request) (*http.Response, error) {
	for c.frozen.Load() {
		time.Sleep(10 * time.Millisecond)
	}
	if c.partitioned.Load() {
		return nil, errors.New("no route to host")
	}
	return c.server.serve(request)
}

// windDown is how long a term takes to end once its context has.
const windDown = 2 * time.Second

func startCandidate(t *testing.T, server *leaseServer) *candidate {
	t.Helper()
	c := &candidate{server: server, health: health.NewCheck(slog.New(slog.DiscardHandler), "using the Lease")}
	var err error
	if c.Elector, err = NewElector(&rest.Config{Host: "127.0.0.1", Transport: c, QPS: -1}, "default", "test", c.health, func(string, string, error) {}); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	c.stop = stop
	returned := make(chan error, 1)
	go func() {
		returned <- c.Run(ctx, func(term context.Context) error {
			c.terms.Add(1)
			c.openTerms.Add(1)
			<-term.Done()
			c.openTerms.Add(-1)
			time.Sleep(windDown)
			return nil
		})
	}()
	t.Cleanup(func() {
		c.frozen.Store(false)
		if err := <-returned; err != nil {
			t.Error(err)
		}
	})
	synctest.Wait()
	return c
}

func (c *candidate) requireLeading(t *testing.T, want bool, terms int32) {
	t.Helper()
	leading := c.Leading()
	if synctest.Wait(); leading != want || (c.openTerms.Load() == 1) != want || c.terms.Load() != terms {
		t.Fatalf("leading is %t, with %d of %d terms open; want %t and %d terms", leading, c.openTerms.Load(), c.terms.Load(), want, terms)
	}
}

func TestTheLeaderRenewsOnceASecondAndKeepsItsTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		leader, standby := startCandidate(t, server), startCandidate(t, server)
		time.Sleep(time.Minute)
		leader.requireLeading(t, true, 1)
		standby.requireLeading(t, false, 0)
		if _, writes := server.state(); writes < 60 || writes > 61 {
			t.Errorf("%d writes in a minute, want one a second", writes)
		}
		if err := errors.Join(leader.health.Err(), standby.health.Err()); err != nil {
			t.Errorf("a candidate is not ready: %v", err)
		}
	})
}

func TestTheLeaseIsReleasedOnlyOnceTheTermHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		leader, standby := startCandidate(t, server), startCandidate(t, server)
		leader.stop()
		time.Sleep(windDown - time.Millisecond)
		standby.requireLeading(t, false, 0)
		time.Sleep(time.Second)
		standby.requireLeading(t, true, 1)
		leader.requireLeading(t, false, 1)
	})
}

func TestAFrozenLeaderStopsBeforeItsSuccessorStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		leader, standby := startCandidate(t, server), startCandidate(t, server)
		leader.frozen.Store(true)
		time.Sleep(10*time.Second - time.Millisecond)
		leader.requireLeading(t, true, 1)
		time.Sleep(time.Millisecond)
		leader.requireLeading(t, false, 1)
		time.Sleep(3 * time.Second)
		standby.requireLeading(t, false, 0)
		time.Sleep(3 * time.Second)
		standby.requireLeading(t, true, 1)

		leader.frozen.Store(false)
		time.Sleep(time.Minute)
		leader.requireLeading(t, false, 1)
		standby.requireLeading(t, true, 1)
	})
}

func TestARenewalAfterAFreezeBeginsANewTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader := startCandidate(t, &leaseServer{})
		leader.frozen.Store(true)
		time.Sleep(renewDeadline + 100*time.Millisecond)
		leader.frozen.Store(false)
		time.Sleep(2 * windDown)
		leader.requireLeading(t, true, 2)
	})
}

func TestALeaderThatIsCutOffIsReplacedAndIsNotReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		leader, standby := startCandidate(t, server), startCandidate(t, server)
		leader.partitioned.Store(true)
		time.Sleep(leaseDuration + 2*time.Second)
		leader.requireLeading(t, false, 1)
		standby.requireLeading(t, true, 1)
		if leader.health.Err() == nil {
			t.Error("it is ready without the Lease")
		}

		leader.partitioned.Store(false)
		standby.stop()
		time.Sleep(2 * windDown)
		leader.requireLeading(t, true, 2)
	})
}

func TestADeposedLeaderDoesNotReleaseItsSuccessorsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		leader, standby := startCandidate(t, server), startCandidate(t, server)
		leader.frozen.Store(true)
		time.Sleep(time.Minute)
		leader.stop()
		time.Sleep(2 * windDown)
		leader.frozen.Store(false)
		for range 100 {
			time.Sleep(10 * time.Millisecond)
			if holder, _ := server.state(); holder != standby.lock.Identity() {
				t.Fatalf("the holder is %q, want the successor", holder)
			}
		}
	})
}
