// Package informers runs the informers that checks ask for in one cluster, each
// only while a rule needs it. It knows no kind of object.
package informers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// Spec says what to watch. It is a map key: equal Specs share one informer.
type Spec interface {
	// Start does not block. The informer runs until ctx ends.
	Start(ctx context.Context, cluster *Cluster) (Informer, error)
}

// Informer is a running cache.
type Informer interface {
	// HasSynced reports whether the first read has succeeded or failed.
	HasSynced() bool
	// Err says why the cache may be incomplete or stale.
	Err() error
}

// Forgetter is an Informer that keeps something for each Node name.
type Forgetter interface {
	// Forget is called once the Node is long gone.
	Forget(node string)
}

// Failer is an Informer that runs a rule's expressions on its objects.
type Failer interface {
	Informer
	// Failure names an object on which they fail, and the cause. It is nil if there is none.
	Failure() error
}

// Set holds the informers that one set of rules needs. It does not change.
type Set map[Spec]Informer

var errUndeclared = errors.New("the check reads an informer that it did not ask for")

// Get returns the informer that spec started, if it can be trusted.
func Get[I Informer](set Set, spec Spec) (I, error) {
	if informer, is := set[spec].(I); is {
		return informer, informer.Err()
	}
	var none I
	if stub, is := set[spec].(failed); is {
		return none, stub.err
	}
	return none, errUndeclared
}

// Failure says why an informer cannot be read, or what it fails on if it is a Failer.
func (s Set) Failure(spec Spec) error {
	informer, err := Get[Informer](s, spec)
	if err != nil && !kube.IsNotSynced(err) {
		return fmt.Errorf("what it reads: %w", err)
	}
	if failer, is := informer.(Failer); is && err == nil {
		return failer.Failure()
	}
	return nil
}

// HasSynced reports whether every first read has succeeded or failed.
func (s Set) HasSynced() bool {
	for _, informer := range s {
		if !informer.HasSynced() {
			return false
		}
	}
	return true
}

// Forget drops what is kept for a Node that is long gone.
func (s Set) Forget(node string) {
	for _, informer := range s {
		if forgetter, keeps := informer.(Forgetter); keeps {
			forgetter.Forget(node)
		}
	}
}

// Subscriber is a rule that reads an informer.
type Subscriber struct {
	ID    plan.SourceID
	Nodes labels.Selector
	// OnFailure is called when a Failer's answer may have changed.
	OnFailure func()
}

// Cluster is what one informer reads from and reports to.
type Cluster struct {
	source.Cluster
	// subscribers is never empty.
	subscribers atomic.Pointer[[]Subscriber]
}

// Changed has the Node planned again. It skips the first read, at whose end every Node is planned.
func (c *Cluster) Changed(name string, initial bool) {
	if !initial && name != "" {
		c.Plan(name, source.Urgent)
	}
}

// FailureChanged is how a Failer says so.
func (c *Cluster) FailureChanged() {
	for _, subscriber := range *c.subscribers.Load() {
		subscriber.OnFailure()
	}
}

// Plan asks on behalf of the first subscriber that selects the Node.
func (c *Cluster) Plan(name string, urgency source.Urgency) {
	subscribers := *c.subscribers.Load()
	node, found := c.Nodes.Get(name)
	selecting := slices.IndexFunc(subscribers, func(s Subscriber) bool { return found && s.Nodes.Matches(labels.Set(node.Labels)) })
	c.Replan.Node(name, subscribers[max(selecting, 0)].ID, urgency)
}

// Manager starts and stops one cluster's informers. It is not safe for concurrent use.
type Manager struct {
	cluster source.Cluster
	running map[Spec]*running
}

type running struct {
	informer Informer
	cluster  Cluster
	stop     context.CancelFunc
}

// NewManager watches nothing yet.
func NewManager(cluster source.Cluster) *Manager {
	return &Manager{cluster: cluster, running: map[Spec]*running{}}
}

// Sync starts the needed informers that are not running, until ctx ends, and stops the others.
func (m *Manager) Sync(ctx context.Context, needed map[Spec][]Subscriber) Set {
	set := make(Set, len(needed))
	for spec, subscribers := range needed {
		if r := m.running[spec]; r != nil {
			r.cluster.subscribers.Store(&subscribers)
		} else {
			m.running[spec] = m.start(ctx, spec, subscribers)
		}
		set[spec] = m.running[spec].informer
	}
	for spec, r := range m.running {
		if set[spec] == nil {
			r.stop()
			delete(m.running, spec)
		}
	}
	return set
}

func (m *Manager) start(ctx context.Context, spec Spec, subscribers []Subscriber) *running {
	ctx, stop := context.WithCancel(ctx)
	r := &running{cluster: Cluster{Cluster: m.cluster}, stop: stop}
	r.cluster.subscribers.Store(&subscribers)
	var err error
	if r.informer, err = spec.Start(ctx, &r.cluster); err != nil {
		r.informer = failed{err}
	}
	return r
}

// failed stands in for an informer that could not start.
type failed struct{ err error }

func (failed) HasSynced() bool { return true }
func (f failed) Err() error    { return f.err }
