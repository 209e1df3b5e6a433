package rule

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/rule/catalog"
	"github.com/labelsync/labelsync/services/internal/source/rule/evidence"
	"github.com/labelsync/labelsync/services/internal/source/rule/judge"
)

// provider serves the Nodes of one cluster.
type provider struct {
	// ctx bounds the watches, which start when a rule comes to need them.
	ctx     context.Context
	kind    *kind
	cluster source.Cluster

	viewMu sync.Mutex
	view   *view

	mu      sync.Mutex
	nodes   map[string]*nodeState
	sweptAt time.Time
}

func newProvider(ctx context.Context, k *kind, cluster source.Cluster) *provider {
	return &provider{ctx: ctx, kind: k, cluster: cluster, view: &view{watches: evidence.New(cluster)}, nodes: map[string]*nodeState{}}
}

func (p *provider) HasSynced() bool {
	v := p.currentView()
	return !kube.IsNotSynced(v.rules.Incomplete) && !kube.IsNotSynced(v.gates.Incomplete) && v.watches.HasSynced()
}

func (p *provider) Evaluate(_ context.Context, subject source.Subject, findings *source.Findings) {
	v, state := p.currentView(), p.stateOf(subject.Node)
	trial := &judge.Trial{Subject: subject, Findings: findings, Evidence: v.watches, Clocks: state.clocks}
	result := newStanding(v)
	for i, entry := range v.entries {
		if v.here[i] && trial.Selects(entry.Rule) {
			trial.Undamped = entry.Overlaid()
			result.judged(i, trial.Judge(entry.Rule, entry.Doubt))
		}
	}
	for _, recorded := range subject.Record.Sources {
		v.answerFor(recorded, trial, result)
	}
	for _, snapshot := range []*catalog.Snapshot{v.rules, v.gates} {
		if !snapshot.Read {
			findings.HoldGates(plan.SourceID{Kind: snapshot.Family.Source}, snapshot.Incomplete.Error())
			findings.Provisional = findings.Provisional || kube.IsNotSynced(snapshot.Incomplete)
		}
		if !snapshot.Read && !kube.IsNotSynced(snapshot.Incomplete) {
			findings.Notes = append(findings.Notes, plan.Note{
				Reason: plan.ReasonSourceUnknown, Source: plan.SourceID{Kind: snapshot.Family.Source}, Message: snapshot.Incomplete.Error(), Shared: true,
			})
		}
	}
	state.clocks, state.evaluated = trial.Close(), result
}

// NewlySelects implements source.Selective.
func (p *provider) NewlySelects(before, after *corev1.Node) (ids []plan.SourceID) {
	v := p.currentView()
	for i, entry := range v.entries {
		if v.here[i] && entry.Runs() && !entry.DryRun && entry.Nodes.Matches(labels.Set(after.Labels)) && !entry.Nodes.Matches(labels.Set(before.Labels)) {
			ids = append(ids, entry.ID)
		}
	}
	return ids
}

// answerFor speaks for a source of the Node's record that was not judged.
func (v *view) answerFor(recorded plan.RecordedSource, trial *judge.Trial, result standing) {
	id := recorded.SourceID
	snapshot := v.snapshotOf(id.Kind)
	i, listed := v.index[id]
	switch {
	case snapshot == nil, listed && result.marks[i] != 0:
	case !listed && snapshot.Incomplete != nil:
		trial.Unknown(id, snapshot.Incomplete)
	case !listed:
		trial.Deleted(recorded, snapshot.Keeps(id.Name))
	case v.entries[i].Doubt != nil:
		trial.Unknown(id, v.entries[i].Doubt)
	case len(v.entries[i].Errors) > 0:
		trial.Unknown(id, v.entries[i].Broken())
	default:
		trial.Release(v.entries[i].Rule)
	}
}
