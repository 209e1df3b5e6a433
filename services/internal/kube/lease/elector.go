// Package lease elects one watcher for each installation.
package lease

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/ops/health"
)

// InstanceLabel is on the Lease, so that commands can find it in any namespace.
const InstanceLabel = "labelsync.io/instance"

const (
	// A leader stops after renewDeadline, well before a standby may start after leaseDuration.
	leaseDuration  = 14 * time.Second
	renewDeadline  = 10 * time.Second
	requestTimeout = 5 * time.Second
	// A standby looks every 1 to 2.2 retryPeriods, and that wait counts twice after a
	// crash. client-go would also renew this often, so the lock spaces renewals out.
	retryPeriod = 400 * time.Millisecond
	renewEvery  = time.Second
)

// Name is the name of an installation's Lease.
func Name(instance string) string { return instance + "-watcher" }

// Elector takes part in one installation's elections.
type Elector struct{ lock *observedLock }

// NewElector does not contact the API server. check says whether the Lease
// can be used, and observe is told the holder, or the error, after each request for it.
func NewElector(config *rest.Config, namespace, instance string, check *health.Check, observe func(holder, self string, err error)) (*Elector, error) {
	config = kube.Protobuf(config)
	config.Timeout = requestTimeout
	client, err := coordinationv1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	host, _ := os.Hostname()
	return &Elector{lock: &observedLock{health: check, observe: observe, Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: Name(instance)},
		Labels:     map[string]string{InstanceLabel: instance},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()[:8]},
	}}}, nil
}

// Run calls lead each time this process is elected, with a context that ends
// with the term. After a lost Lease it is a candidate again. It returns when ctx ends or lead fails.
func (e *Elector) Run(ctx context.Context, lead func(context.Context) error) error {
	for ctx.Err() == nil {
		if err := e.runElection(ctx, lead); err != nil {
			return err
		}
	}
	return nil
}

func (e *Elector) runElection(ctx context.Context, lead func(context.Context) error) error {
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: e.lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	// The election outlives ctx, so that the Lease is released only after lead has returned.
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() {
		defer close(resigned)
		elector.Run(election)
	}()
	defer func() {
		resign()
		<-resigned
	}()

	select {
	case <-ctx.Done():
		return nil
	case term := <-elected:
		term, end := context.WithCancel(term)
		defer end()
		defer context.AfterFunc(ctx, end)()
		e.lock.beginTerm(end)
		return lead(term) //nolint:contextcheck // term ends with ctx
	}
}

// Leading reports whether no other watcher can have been elected, and otherwise
// ends the term. Ask just before acting: after a freeze, client-go would let
// this process go on leading for another renewDeadline.
func (e *Elector) Leading() bool {
	e.lock.mu.Lock()
	defer e.lock.mu.Unlock()
	return e.lock.leadingLocked()
}
