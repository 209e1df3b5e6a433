package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/labelsync/labelsync/integration/faults/checker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/pkg/api"
)

const claimTTL = 2 * time.Second

type claim struct {
	sender, name, key string
	// nodes are those that the claim may name. Only a claim for one Node cordons.
	nodes  []string
	source *checker.Source
	// taint has no value. Unless it is shared, it is the claim's own.
	taint    api.ClaimTaint
	priority int32
}

func (c *claim) taintKey() string { return "taint:" + c.taint.Key + ":" + c.taint.Effect }

func (w *Workload) declare(c claim) *claim {
	c.sender, c.taint.Key, c.taint.Effect = cmp.Or(c.sender, mainSender), cmp.Or(c.taint.Key, c.key), cmp.Or(c.taint.Effect, "NoSchedule")
	_, wish := c.set("", c.nodes, "")
	c.source = w.Checker.Source("the claim "+c.name, c.nodes, slices.Sorted(maps.Keys(wish.Entries))...)
	return &c
}

const ownClaimKey = "example.com/claim-own"

func (w *Workload) declareClaims() {
	for _, node := range w.names {
		w.claims = append(w.claims, w.declare(claim{name: node, key: ownClaimKey, nodes: []string{node}}))
	}
	for _, name := range []string{"group-a", "group-b", "group-c"} {
		w.claims = append(w.claims, w.declare(claim{name: name, key: "example.com/claim-" + name, nodes: w.names}))
	}
	for priority, rank := range []int{claimRank, priorityClaimRank} {
		name := fmt.Sprint("sharing-", priority)
		c := w.declare(claim{name: name, key: "example.com/" + name, nodes: w.sharingNodes(), taint: api.ClaimTaint{Key: sharedTaint}, priority: int32(priority)})
		w.Checker.Share(c.source, "label:"+c.key, rank)
		// It is drawn more often than the others.
		w.claims = append(w.claims, c, c, c)
	}
	w.probe = w.declare(claim{name: probeNode, key: ownClaimKey, nodes: []string{probeNode}})
	w.released.claim = w.declare(claim{sender: restoredSender, name: restoredNode, key: ownClaimKey, nodes: []string{restoredNode}, taint: api.ClaimTaint{Effect: "NoExecute"}})
}

// set returns a new state of the claim for these Nodes, and what it means for them.
func (c *claim) set(cluster string, nodes []string, value string) (api.Claim, checker.Wish) {
	data := api.Claim{
		Name: c.name, Cluster: cluster, Node: api.ClaimTarget{Selector: "kubernetes.io/hostname in (" + strings.Join(nodes, ",") + ")"},
		Labels: map[string]string{c.key: value}, Taints: []api.ClaimTaint{{Key: c.taint.Key, Value: value, Effect: c.taint.Effect}}, Priority: c.priority,
	}
	wish := checker.Wish{Nodes: nodes, Entries: checker.Entries{"label:" + c.key: value}}
	if c.taint.Key != sharedTaint {
		wish.Entries[c.taintKey()] = value
	}
	if len(c.nodes) == 1 {
		data.Node, data.Cordon, wish.Entries[checker.Cordon] = api.ClaimTarget{Name: nodes[0]}, true, ""
	}
	return data, wish
}

func (w *Workload) changeClaim(ctx context.Context, dice *rand.Rand) error {
	c, door, roll := pick(dice, w.claims), pick(dice, w.fleet.options.Doors), dice.IntN(10)
	data, wish := c.set(w.cluster, someOf(dice, c.nodes, min(3, len(c.nodes))), w.nextValue())
	switch {
	case roll == 0:
		w.fleet.repeat(ctx, door, dice.Uint())
		return nil
	case roll < 4:
		return ignoreRefusal(w.release(ctx, door, c))
	case roll == 4:
		data.TTL, wish.TTL = claimTTL.String(), claimTTL
	case roll == 5 && len(c.nodes) == 1:
		data.Node = api.ClaimTarget{ProviderID: fixture.ProviderID(c.name)}
	}
	return ignoreRefusal(send(ctx, w, door, c, wish, api.ClaimSetType, data))
}

func (w *Workload) release(ctx context.Context, door Door, c *claim) error {
	return send(ctx, w, door, c, checker.Wish{}, api.ClaimReleaseType, api.ClaimRelease{Name: c.name, Cluster: w.cluster})
}

// send makes one attempt. An event that a door does not confirm may still land.
func send[T api.Claim | api.ClaimRelease](ctx context.Context, w *Workload, door Door, c *claim, wish checker.Wish, eventType string, data T) error {
	e := event.New()
	e.SetID(w.nextValue())
	e.SetSource("/workload")
	e.SetType(eventType)
	if err := e.SetData(event.ApplicationJSON, data); err != nil {
		return err
	}
	f := w.fleet
	// The lock also keeps two actors' steps in the order of their times.
	f.mu.Lock()
	e.SetTime(time.Now())
	losses, accepted := f.losses, c.source.Propose(wish)
	f.mu.Unlock()
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if err := door.deliver(ctx, c.sender, body); err != nil {
		return err
	}
	accepted()
	f.stored.Add(1)
	f.mu.Lock()
	defer f.mu.Unlock()
	if losses == f.losses && c.sender == mainSender {
		f.repeatable = append(f.repeatable, body)
	}
	return nil
}

// repeat sends an old event again, which must change nothing.
func (f *Fleet) repeat(ctx context.Context, door Door, choice uint) {
	f.repeating.Lock()
	defer f.repeating.Unlock()
	f.mu.Lock()
	old := f.repeatable
	f.mu.Unlock()
	if len(old) > 0 {
		_ = door.deliver(ctx, mainSender, old[choice%uint(len(old))])
	}
}

// land sets a claim for one Node anew, and returns once that Node shows it.
func (w *Workload) land(ctx context.Context, door Door, c *claim) (wish checker.Wish, err error) {
	if err := w.await(ctx, door.name+" to store the claim "+c.name, func() error {
		var data api.Claim
		data, wish = c.set(w.cluster, c.nodes, w.nextValue())
		return send(ctx, w, door, c, wish, api.ClaimSetType, data)
	}); err != nil {
		return wish, err
	}
	return wish, w.awaitShown(ctx, "a claim through "+door.name+" to land", c)
}

func (w *Workload) awaitShown(ctx context.Context, what string, c *claim) error {
	return w.await(ctx, what, func() error { return w.Checker.Shows(c.nodes[0], c.source) })
}
