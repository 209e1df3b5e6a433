package rule

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/utils/clock"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/rule/catalog"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
	"github.com/labelsync/labelsync/services/internal/source/rule/status"
)

// kind holds the rules and gates, which all clusters share.
type kind struct {
	rules, gates *catalog.Catalog
	status       *status.Writer
	started      time.Time

	mu        sync.Mutex
	providers map[*provider]struct{}
}

// Start follows the rules and gates until ctx ends. It does not block.
func Start(ctx context.Context, options Options) (source.Kind, error) {
	client, err := dynamic.NewForConfig(options.Config)
	if err != nil {
		return nil, fmt.Errorf("making a client for rules: %w", err)
	}
	if options.Leading == nil {
		options.Leading = func() bool { return true }
	}
	k := &kind{providers: map[*provider]struct{}{}, status: status.NewWriter(options.Leading, options.Log), started: time.Now()}
	follow := func(ruleType catalog.Type, overlay map[string]*spec.Rule) *catalog.Catalog {
		return catalog.New(client, catalog.Options{
			Type: ruleType, Instance: options.Instance, Log: options.Log, Clock: clock.RealClock{}, Overlay: overlay,
			OnChange: k.changed, OnStatus: k.status.Enqueue,
		})
	}
	k.rules = follow(catalog.NodeRules, compileOverlay(options.Overlay.Rules, options.Instance, spec.CompileRule))
	k.gates = follow(catalog.NodeGates, compileOverlay(options.Overlay.Gates, options.Instance, spec.CompileGate))
	go k.rules.Run(ctx)
	go k.gates.Run(ctx)
	if !options.ReadOnly {
		go k.status.Run(ctx, []*catalog.Catalog{k.rules, k.gates}, k.count)
	}
	return k, nil
}

func compileOverlay[T any, P interface {
	*T
	GetName() string
	GetLabels() map[string]string
}](objects []T, instance string, compile func(P) *spec.Rule) map[string]*spec.Rule {
	overlay := make(map[string]*spec.Rule, len(objects))
	for i := range objects {
		object := P(&objects[i])
		overlay[object.GetName()] = nil
		if kube.InstanceOf(object.GetLabels()) == instance {
			overlay[object.GetName()] = compile(object)
		}
	}
	return overlay
}

func (k *kind) Attach(ctx context.Context, cluster source.Cluster) source.Provider {
	p := newProvider(ctx, k, cluster)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.providers[p] = struct{}{}
	k.status.Enqueue()
	context.AfterFunc(ctx, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.providers, p)
		k.status.Enqueue()
	})
	return p
}

func (k *kind) attached() []*provider {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Keys(k.providers))
}

func (k *kind) changed() {
	for _, p := range k.attached() {
		p.currentView() // starts and stops informers, also where there is no Node to plan
		p.cluster.Replan.All()
	}
}

func (k *kind) count() (totals status.Totals, complete bool) {
	providers := k.attached()
	totals, complete = status.Totals{}, len(providers) > 0
	for _, p := range providers {
		complete = p.count(totals) && complete
	}
	return totals, complete
}
