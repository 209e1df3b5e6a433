package informers

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
)

// named is a Spec, which cannot start if it is empty.
type named string

var errNoName = errors.New("no name")

type started struct {
	failed
	ctx     context.Context
	cluster *Cluster
}

func (n named) Start(ctx context.Context, cluster *Cluster) (Informer, error) {
	if n == "" {
		return nil, errNoName
	}
	return &started{ctx: ctx, cluster: cluster}, nil
}

// cluster has one Node, "gpu", and lists who asked for a plan of what.
type cluster struct {
	source.Nodes
	source.Replanner
	asked []string
}

func (*cluster) Get(name string) (*corev1.Node, bool) {
	if name != "gpu" {
		return nil, false
	}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"pool": "gpu"}}}, true
}

func (c *cluster) Node(name string, by plan.SourceID, _ source.Urgency) {
	c.asked = append(c.asked, name+" for "+by.Name)
}

func pools(names ...string) (subscribers []Subscriber) {
	for _, name := range names {
		subscribers = append(subscribers, Subscriber{ID: plan.SourceID{Name: name}, Nodes: labels.SelectorFromSet(labels.Set{"pool": name})})
	}
	return subscribers
}

func TestAnInformerRunsWhileARuleNeedsIt(t *testing.T) {
	m := NewManager(source.Cluster{})
	first := m.Sync(t.Context(), map[Spec][]Subscriber{named("kept"): pools("a"), named("dropped"): pools("a")})
	second := m.Sync(t.Context(), map[Spec][]Subscriber{named("kept"): pools("b")})
	kept, _ := Get[*started](first, named("kept"))
	dropped, _ := Get[*started](first, named("dropped"))
	if second[named("kept")] != kept || kept.ctx.Err() != nil || dropped.ctx.Err() == nil {
		t.Error("an informer that is needed was stopped or replaced, or one that is not runs on")
	}
	if again, _ := Get[*started](m.Sync(t.Context(), map[Spec][]Subscriber{named("dropped"): pools("a")}), named("dropped")); again.ctx.Err() != nil {
		t.Error("an informer that is needed again was not started")
	}
}

func TestAnInformerThatCannotBeReadIsAnError(t *testing.T) {
	set := NewManager(source.Cluster{}).Sync(t.Context(), map[Spec][]Subscriber{named(""): pools("a"), named("stale"): pools("a")})
	stale := errors.New("stale")
	set[named("stale")].(*started).err = stale
	for spec, want := range map[named]error{"": errNoName, "stale": stale, "other": errUndeclared} {
		if _, err := Get[*started](set, spec); !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", spec, err, want)
		}
	}
	if !set.HasSynced() {
		t.Error("an informer that failed is still waited for")
	}
}

func TestAChangeIsPlannedForThePresentRuleThatSelectsTheNode(t *testing.T) {
	c := &cluster{}
	m := NewManager(source.Cluster{Nodes: c, Replan: c})
	informer, _ := Get[*started](m.Sync(t.Context(), map[Spec][]Subscriber{named("a"): pools("former")}), named("a"))
	m.Sync(t.Context(), map[Spec][]Subscriber{named("a"): pools("cpu", "gpu")})
	informer.cluster.Changed("gpu", true)
	for _, node := range []string{"gpu", "", "missing"} {
		informer.cluster.Changed(node, false)
	}
	if want := []string{"gpu for gpu", "missing for cpu"}; !slices.Equal(c.asked, want) {
		t.Errorf("got %q, want %q", c.asked, want)
	}
}
