// Package catalog follows the NodeRules or NodeGates of one installation, and
// tells an object that was deleted from one that only cannot be read.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

const (
	confirmTimeout = 10 * time.Second
	confirmRetry   = time.Second
	// reinstallGrace is the time to apply the objects again after their CRD comes back.
	reinstallGrace = 20 * time.Second
)

// ErrReinstalled means that the CRD is new, so that an object which is missing may only be late.
var ErrReinstalled = errors.New("has just been installed, and its objects may still be coming")

// Options say what to follow.
type Options struct {
	Type     Type
	Instance string
	Client   dynamic.Interface
	Log      *slog.Logger
	// Overlay replaces objects by name. Nil hides one.
	Overlay map[string]*spec.Rule
	// OnChange is called after each new Snapshot, and OnStatus after any change to an object.
	OnChange, OnStatus func()
}

// lister reads the objects of one CRD.
type lister interface {
	// list fails unless the result is complete and current, and get finds nothing then.
	list() ([]*object, error)
	get(name string) (*object, bool)
	// liveCRD asks the API server.
	liveCRD(context.Context) (*kube.CRD, error)
}

type cacheLister struct{ cache *kube.CustomCache[*object] }

func (l cacheLister) list() ([]*object, error) {
	cache, err := l.cache.Current()
	if err != nil {
		return nil, err
	}
	return cache.List(), nil
}

func (l cacheLister) get(name string) (*object, bool) {
	cache, err := l.cache.Current()
	if err != nil {
		return nil, false
	}
	return cache.Get("", name)
}

func (l cacheLister) liveCRD(ctx context.Context) (*kube.CRD, error) { return l.cache.CRD.GetLive(ctx) }

// Catalog keeps a Snapshot current.
type Catalog struct {
	options  Options
	objects  lister
	wake     chan struct{}
	snapshot atomic.Pointer[Snapshot]

	mu sync.Mutex
	// keeping holds the deletionPolicy of each object's last event. An edit that
	// is followed at once by the deletion never gets into a Snapshot.
	keeping map[types.UID]bool

	// crd is the definition under which the objects were last read.
	crd        types.UID
	graceUntil time.Time
	// wasAbsent means that the CRD was missing before it was first read, perhaps since before this process began.
	wasAbsent bool
}

// New prepares a catalog. run fills it, and blocks until ctx ends.
func New(options Options) (c *Catalog, run func(context.Context)) {
	c = newCatalog(options)
	cache, runCache := kube.NewCustomCache(options.Client, kube.CustomOptions[*object]{
		What: options.Type.Plural, Resource: options.Type.Resource.GroupResource(), Trim: c.trim,
		Versions: func(*kube.CRD) []string { return []string{options.Type.Resource.Version} },
		OnChange: func(_, _ *object, _ bool) {
			c.poke()
			options.OnStatus()
		},
		OnHealth: c.poke,
	})
	c.objects = cacheLister{cache}
	return c, func(ctx context.Context) {
		go runCache(ctx)
		c.follow(ctx)
	}
}

func newCatalog(options Options) *Catalog {
	c := &Catalog{options: options, wake: make(chan struct{}, 1), keeping: map[types.UID]bool{}}
	c.snapshot.Store(&Snapshot{Type: options.Type, Incomplete: kube.NotSyncedError{What: options.Type.Plural}})
	return c
}

// Snapshot returns the latest one.
func (c *Catalog) Snapshot() *Snapshot { return c.snapshot.Load() }

// Status returns the status that the API server has for the entry's object, unless that has changed since.
func (c *Catalog) Status(entry Entry) (status v1alpha1.Status, current bool) {
	o, found := c.objects.get(entry.ID.Name)
	if !found || o.UID != entry.UID || o.Generation != entry.Generation || o.instance != c.options.Instance {
		return status, false
	}
	return o.status, true
}

func (c *Catalog) poke() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Catalog) follow(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		case <-retry:
		}
		last := c.Snapshot()
		next, unconfirmed := c.read(ctx, last)
		if retry = nil; unconfirmed {
			retry = time.After(confirmRetry)
		}
		if ctx.Err() == nil && !next.equal(last) {
			c.logNews(last, next)
			c.snapshot.Store(next)
			c.options.OnChange()
		}
	}
}

// read reports unconfirmed if the result may change with no event to say so.
func (c *Catalog) read(ctx context.Context, last *Snapshot) (next *Snapshot, unconfirmed bool) {
	missing := make(map[string]Entry, len(last.Entries))
	for _, entry := range last.Entries {
		missing[entry.ID.Name] = entry
	}
	next = &Snapshot{Type: c.options.Type, deleted: maps.Clone(last.deleted)}
	for name, rule := range c.options.Overlay {
		if delete(missing, name); rule != nil {
			next.Entries = append(next.Entries, Entry{Rule: rule})
		}
	}

	objects, err := c.objects.list()
	next.Incomplete, next.Read = err, last.Read || err == nil || errors.Is(err, kube.ErrCRDAbsent)
	c.wasAbsent = c.wasAbsent || errors.Is(err, kube.ErrCRDAbsent) || errors.Is(err, kube.ErrCRDDeleted)
	if err == nil {
		c.list(objects, next, missing)
		if len(missing) > 0 || last.Incomplete != nil {
			next.Incomplete = c.confirm(ctx)
		}
	}
	for _, entry := range missing {
		if entry.Unconfirmed = next.Incomplete; entry.Unconfirmed != nil {
			next.Entries = append(next.Entries, entry)
		} else {
			next.noteDeletion(entry.ID.Name, c.keeps(entry))
		}
	}
	slices.SortFunc(next.Entries, func(a, b Entry) int { return cmp.Compare(a.ID.Name, b.ID.Name) })
	return next, err == nil && next.Incomplete != nil
}

// list moves the objects that are still there from missing to next.
func (c *Catalog) list(objects []*object, next *Snapshot, missing map[string]Entry) {
	for _, o := range objects {
		if _, replaced := c.options.Overlay[o.Name]; replaced || o.instance != c.options.Instance {
			continue
		}
		entry := missing[o.Name]
		if entry.UID != o.UID || entry.Generation != o.Generation {
			entry = c.options.Type.entryOf(o)
		}
		entry.Unconfirmed = nil
		next.Entries = append(next.Entries, entry)
		delete(missing, o.Name)
	}
}

// confirm returns nil if the objects that the cache lacked a moment ago did not go with their CRD.
func (c *Catalog) confirm(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	crd, err := c.objects.liveCRD(ctx)
	if err != nil {
		return err
	}
	if c.crd != crd.UID && (c.crd != "" || c.wasAbsent) {
		c.graceUntil = time.Now().Add(reinstallGrace)
	}
	c.crd = crd.UID
	if time.Now().Before(c.graceUntil) {
		return fmt.Errorf("the CRD %s %w", crd.Name, ErrReinstalled)
	}
	return nil
}

// trim sees each event before the cache does.
func (c *Catalog) trim(raw *unstructured.Unstructured) *object {
	o := trim(raw)
	c.mu.Lock()
	defer c.mu.Unlock()
	if o.instance == c.options.Instance && o.spec["deletionPolicy"] == string(v1alpha1.DeletionPolicyKeep) {
		c.keeping[o.UID] = true
	} else if o.instance == c.options.Instance {
		delete(c.keeping, o.UID)
	}
	return o
}

// keeps answers once for each deleted object.
func (c *Catalog) keeps(entry Entry) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.keeping, entry.UID)
	return c.keeping[entry.UID]
}

func (c *Catalog) logNews(last, next *Snapshot) {
	if err := next.Incomplete; err != nil && !kube.IsNotSynced(err) && !errors.Is(err, kube.ErrCRDAbsent) && err.Error() != fmt.Sprint(last.Incomplete) {
		c.options.Log.Warn(c.options.Type.Plural+" are unknown", "cause", err)
	}
	for _, entry := range next.Entries {
		if len(entry.Errors) > 0 && !slices.ContainsFunc(last.Entries, func(e Entry) bool { return e.Rule == entry.Rule }) {
			c.options.Log.Warn("a rule is broken, and stays frozen until it is mended", "source", entry.ID.String(), "cause", entry.ErrorText())
		}
	}
}
