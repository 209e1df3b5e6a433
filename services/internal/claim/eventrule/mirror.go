package eventrule

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
)

const (
	// checkEvery is how soon a wiped NATS gets its copy back.
	checkEvery  = time.Second
	stepTimeout = 10 * time.Second
	// maxCopyBytes keeps the copy under NATS's default max_payload.
	maxCopyBytes = 1000 << 10
)

var (
	resource  = v1alpha1.GroupVersion.WithResource("eventrules")
	errNoRoom = fmt.Errorf("all EventRules together are over the limit of %d KiB, and older ones come first", maxCopyBytes>>10)
)

// object is a cached EventRule.
type object struct {
	metav1.ObjectMeta
	spec    json.RawMessage
	status  v1alpha1.EventRuleStatus
	senders []string
	// broken says why the spec does not compile.
	broken error
}

// SyncerOptions are what a Syncer needs.
type SyncerOptions struct {
	Bus    *bus.Conn
	Config *rest.Config
	Fleet  bool
	Log    *slog.Logger
	// Leading is asked just before each write.
	Leading func() bool
}

// Syncer keeps NATS's copy of the rules, and their status.
type Syncer struct {
	options          SyncerOptions
	bucket           bucket
	client           dynamic.Interface
	cache            *kube.CustomCache[*object]
	reading, copying *health.Check
	reporting        *health.Check
	// rules are those that were last known, or nil.
	rules map[string]*object
	// reportedAt is when each rule's status was last written.
	reportedAt map[string]time.Time

	mu       sync.Mutex
	problems []health.Problem
	failures Failures
}

// NewSyncer contacts nothing.
func NewSyncer(options SyncerOptions) *Syncer {
	log := options.Log
	return &Syncer{
		options: options, bucket: bucket{options.Bus}, reportedAt: map[string]time.Time{}, reading: health.NewCheck(log, "reading EventRules"),
		copying: health.NewCheck(log, "copying EventRules to NATS"), reporting: health.NewCheck(log, "writing the status of EventRules"),
	}
}

// Run copies the installation's EventRules to NATS and writes their status, until ctx ends.
func (m *Syncer) Run(ctx context.Context) {
	var err error
	if m.client, err = dynamic.NewForConfig(m.options.Config); err != nil {
		m.reading.Set(err)
		return
	}
	changed := make(chan struct{}, 1)
	wake := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	var run func(context.Context)
	m.cache, run = kube.NewCustomCache(m.client, kube.CustomOptions[*object]{
		What: "EventRules", Resource: resource.GroupResource(),
		Versions: func(*kube.CRD) []string { return []string{resource.Version} },
		Trim:     func(raw *unstructured.Unstructured) *object { return trim(raw, m.options.Fleet) },
		OnChange: func(_, _ *object, _ bool) { wake() }, OnHealth: wake,
	})
	go run(ctx)
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(checkEvery):
		}
		m.step(ctx)
	}
}

func trim(raw *unstructured.Unstructured, fleet bool) *object {
	o := &object{ObjectMeta: kube.Identity(raw)}
	o.Labels, o.Generation, o.CreationTimestamp = raw.GetLabels(), raw.GetGeneration(), raw.GetCreationTimestamp()
	// The API server guarantees these types.
	o.spec, _ = json.Marshal(raw.Object["spec"])
	status, _, _ := unstructured.NestedMap(raw.Object, "status")
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(status, &o.status)
	compiled := compileStored(storedRule{Name: o.Name, Spec: o.spec}, fleet)
	o.senders, o.broken = compiled.senders, compiled.Err
	return o
}

// step goes on with the rules that were last known while they cannot be read.
func (m *Syncer) step(term context.Context) {
	ctx, cancel := context.WithTimeout(term, stepTimeout)
	defer cancel()
	note := func(condition *health.Check, err error) {
		if term.Err() == nil && !kube.IsNotSynced(err) && !errors.Is(err, bus.ErrDisconnected) && !errors.Is(err, errDeposed) {
			condition.Set(err)
		}
	}
	unread := m.refresh(ctx)
	note(m.reading, unread)
	if m.rules == nil {
		return
	}
	data, leftOut := encode(m.rules)
	uncopied := m.bucket.ensure(ctx, data, m.options.Leading)
	note(m.copying, uncopied)
	m.setProblems(leftOut)
	if unread != nil {
		return
	}
	var failure error
	for name, rule := range m.rules {
		failure = cmp.Or(failure, m.report(ctx, rule, cmp.Or(leftOut[name], uncopied)))
	}
	note(m.reporting, failure)
	maps.DeleteFunc(m.reportedAt, func(name string, _ time.Time) bool { return m.rules[name] == nil })
}

func (m *Syncer) refresh(ctx context.Context) error {
	cache, err := m.cache.Current()
	if errors.Is(err, kube.ErrCRDAbsent) {
		// A copy from before this term shows that the CRD was deleted, not that it was never installed.
		if _, _, err := m.bucket.read(ctx); m.rules == nil && !errors.Is(err, ErrNotLoaded) {
			return err
		}
		m.rules = map[string]*object{}
		return nil
	}
	if err != nil {
		return err
	}
	current := map[string]*object{}
	for _, rule := range cache.List() {
		if cmp.Or(rule.Labels[v1alpha1.InstanceLabel], settings.DefaultInstance) == m.bucket.conn.Instance {
			current[rule.Name] = rule
		}
	}
	for name := range m.rules {
		if current[name] == nil {
			// Deleting the CRD deletes the rules too, and their authors did not ask for that.
			if _, err := m.cache.CRD.GetLive(ctx); err != nil {
				return err
			}
			break
		}
	}
	m.rules = current
	return nil
}

// encode also returns why some rules are not in the copy.
func encode(rules map[string]*object) (data []byte, leftOut map[string]error) {
	const overhead = len(`{"name":"","spec":},`)
	stored, room, leftOut := snapshot{Format: format}, maxCopyBytes, map[string]error{}
	for _, rule := range slices.SortedFunc(maps.Values(rules), func(a, b *object) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}) {
		size := overhead + len(rule.Name) + len(rule.spec)
		if size > room {
			leftOut[rule.Name] = errNoRoom
			continue
		}
		room -= size
		stored.Rules = append(stored.Rules, storedRule{Name: rule.Name, Spec: rule.spec})
	}
	data, _ = json.Marshal(stored) // each spec is valid JSON
	return data, leftOut
}
