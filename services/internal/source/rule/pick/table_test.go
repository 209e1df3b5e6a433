package pick

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/labelsync/labelsync/services/internal/plan"
)

const zone = "zone"

// cluster stands in for the watcher, with a queue of Nodes to plan. Each answer goes into the Node's record.
type cluster struct {
	spec  Spec
	table *Table
	nodes map[string]*Node
	// due Nodes wait to be planned, those in bulk as part of a bulk change.
	due, bulk sets.Set[string]
	// unwritten stands for workers that are down.
	unwritten     bool
	plans, writes int
}

func newCluster(count plan.Limit, nodes int) *cluster {
	c := &cluster{spec: Spec{Count: count, TopologyKey: zone}, nodes: map[string]*Node{}, due: sets.New[string](), bulk: sets.New[string]()}
	for i := range nodes {
		c.put(fmt.Sprint("n", i), "a", Qualifies)
	}
	c.open(nil)
	return c
}

// open is a restart, or with the previous Table an edit.
func (c *cluster) open(previous *Table) {
	names := slices.Sorted(maps.Keys(c.nodes))
	c.due.Insert(names...)
	c.table = New(Options{
		Spec: c.spec, Rule: "r", OnChange: func() {},
		Replan: func(nodes []string) { c.due.Insert(nodes...) }, Unplanned: func() []string { return c.bulk.UnsortedList() },
	}, names, previous)
}

func (c *cluster) put(name, domain string, standing Standing) {
	if c.nodes[name] == nil {
		c.nodes[name] = &Node{Name: name, UID: types.UID(fmt.Sprint(c.plans))}
	}
	c.nodes[name].Labels, c.nodes[name].Standing = map[string]string{zone: domain}, standing
	c.due.Insert(name)
}

func (c *cluster) remove(name string) {
	delete(c.nodes, name)
	c.due.Insert(name)
}

func (c *cluster) plan(name string) {
	c.plans++
	c.due.Delete(name)
	defer c.bulk.Delete(name)
	node := c.nodes[name]
	if node == nil {
		c.table.Remove(name)
		return
	}
	answer := c.table.Report(*node)
	if same := (answer.Seat == nil) == (node.Recorded == nil) && (answer.Seat == nil || *answer.Seat == *node.Recorded); answer.Decided && !same && !c.unwritten {
		node.Recorded = answer.Seat
		c.writes++
	}
}

// settle plans until nothing is due, and returns the holders.
func (c *cluster) settle() sets.Set[string] {
	for c.due.Len() > 0 {
		for _, name := range sets.List(c.due) {
			c.plan(name)
		}
	}
	return c.holders()
}

func (c *cluster) holders() sets.Set[string] {
	holders := sets.New[string]()
	for name, node := range c.nodes {
		if node.Recorded != nil {
			holders.Insert(name)
		}
	}
	return holders
}

func byRank(a, b string) int { return cmp.Compare(rankOf("r", a), rankOf("r", b)) }

// expected works the holders out from the records and the Nodes as they are now, all at once.
func (c *cluster) expected() sets.Set[string] {
	selected, staying, candidates := map[string]int{}, map[string][]string{}, map[string][]string{}
	for _, name := range slices.SortedFunc(maps.Keys(c.nodes), byRank) {
		node := c.nodes[name]
		domain := node.Labels[zone]
		selected[domain]++
		if node.Standing != Fails && node.Recorded != nil && node.Recorded.Domain == domain {
			staying[domain] = append(staying[domain], name)
		} else if node.Standing == Qualifies {
			candidates[domain] = append(candidates[domain], name)
		}
	}
	holders := sets.New[string]()
	for domain, total := range selected {
		inOrder := slices.Concat(staying[domain], candidates[domain])
		holders.Insert(inOrder[:min(len(inOrder), c.spec.Count.Of(total))]...)
	}
	return holders
}

func TestTheOrderOfPlansDoesNotChangeTheChoice(t *testing.T) {
	names := rapid.SampledFrom(strings.Fields("a b c d e f g h i j"))
	counts := rapid.SampledFrom([]plan.Limit{{}, {Count: 1}, {Count: 3}, {Count: 25, Percent: true}, {Count: 60, Percent: true}})
	rapid.Check(t, func(t *rapid.T) {
		c := newCluster(counts.Draw(t, "count"), 0)
		for range 12 {
			changed := rapid.SliceOfDistinct(names, rapid.ID).Draw(t, "changed")
			for _, name := range changed {
				if standing := rapid.SampledFrom([]Standing{Qualifies, Qualifies, Qualifies, Fails, Unknown, NotSynced}).Draw(t, "standing"); standing == NotSynced {
					c.remove(name)
				} else {
					c.put(name, rapid.SampledFrom([]string{"x", "x", "y", ""}).Draw(t, "domain"), standing)
				}
			}
			switch rapid.SampledFrom([]string{"bulk", "edit", "restart"}).Draw(t, "cause") {
			case "edit":
				c.spec.Count = counts.Draw(t, "count")
				c.open(c.table)
			case "restart":
				c.open(nil)
			default:
				c.bulk.Insert(changed...)
			}
			want := c.expected()
			for c.due.Len() > 0 {
				c.plan(rapid.SampledFrom(sets.List(c.due)).Draw(t, "next"))
			}
			if got, summary := c.holders(), c.table.Summary(); !got.Equal(want) || !summary.Decided || summary.Picked != want.Len() {
				t.Fatalf("the holders are %v, want %v; the summary is %+v", sets.List(got), sets.List(want), summary)
			}
		}
	})
}

func TestTheHashDoesNotChange(t *testing.T) {
	if got := sets.List(newCluster(plan.Limit{Count: 3}, 100).settle()); !slices.Equal(got, []string{"n1", "n27", "n32"}) {
		t.Errorf("the holders are %q", got)
	}
}

func TestOnlyTheNodesThatChangeAreWrittenOrPlanned(t *testing.T) {
	c := newCluster(plan.Limit{Count: 10, Percent: true}, 1001)
	first := c.settle()
	if c.writes != 101 || c.plans > 2*1001 {
		t.Errorf("the start took %d writes and %d plans", c.writes, c.plans)
	}
	c.spec.Count.Count = 25
	c.open(c.table)
	if raised := c.settle(); !raised.IsSuperset(first) || c.writes != 251 {
		t.Errorf("a higher count gave %d holders in %d writes", raised.Len(), c.writes)
	}
	c.plans, c.writes = 0, 0
	c.put(sets.List(first)[0], "a", Fails)
	if c.settle(); c.plans != 2 || c.writes != 2 {
		t.Errorf("a failing holder took %d plans and %d writes", c.plans, c.writes)
	}
}

func TestAnEditKeepsSeatsThatAreNotWrittenYet(t *testing.T) {
	c := newCluster(plan.Limit{Count: 1}, 5)
	first := sets.List(c.settle())[0]
	c.unwritten = true
	c.put(first, "a", Fails)
	c.settle()
	c.put(first, "a", Qualifies)
	c.settle()

	stale := c.table
	c.open(stale)
	c.unwritten = false
	if got := c.settle(); got.Len() != 1 || got.Has(first) {
		t.Errorf("the holders are %v, after %s lost its seat", sets.List(got), first)
	}
	if answer := stale.Report(*c.nodes[first]); answer.Decided {
		t.Errorf("a replaced table answered %+v", answer)
	}
}

func TestHoldersStayThroughAnEditOfTheTopologyKey(t *testing.T) {
	c := newCluster(plan.Limit{Count: 1}, 0)
	inOrder := slices.SortedFunc(slices.Values([]string{"a", "b"}), byRank)
	for _, name := range slices.Backward(inOrder) {
		c.put(name, "a", Qualifies)
		c.settle()
	}
	c.spec.TopologyKey = ""
	c.open(nil)
	if got := sets.List(c.settle()); !slices.Equal(got, inOrder[1:]) {
		t.Errorf("the holders are %v, want %v", got, inOrder[1:])
	}
}

func TestANewNodeObjectDoesNotInheritASeat(t *testing.T) {
	c := newCluster(plan.Limit{Count: 1}, 2)
	first := sets.List(c.settle())[0]
	c.remove(first)
	c.put(first, "a", Unknown)
	if got := c.settle(); got.Len() != 1 || got.Has(first) {
		t.Errorf("the holders are %v, after %s was replaced", sets.List(got), first)
	}
}

func TestNoSeatIsGivenUntilEveryCheckIsRead(t *testing.T) {
	c := newCluster(plan.Limit{Count: 3}, 2)
	c.put("n0", "a", NotSynced)
	if got, summary := c.settle(), c.table.Summary(); got.Len() > 0 || summary != (Summary{}) {
		t.Errorf("the holders are %v, and the summary is %+v", sets.List(got), summary)
	}
	c.put("n0", "a", Qualifies)
	if got := c.settle(); got.Len() != 2 {
		t.Errorf("the holders are %v", sets.List(got))
	}
}

func TestShortfall(t *testing.T) {
	c := newCluster(plan.Limit{Count: 2}, 0)
	check := func(want string) {
		t.Helper()
		c.settle()
		if got := c.table.Summary().Shortfall; got != want {
			t.Errorf("the shortfall is %q, want %q", got, want)
		}
	}
	check("too few candidates: it selects no Node")
	c.put("a", "x", Qualifies)
	c.put("b", "x", Fails)
	check("too few candidates: it can fill 1 of 2 seats among the Nodes with zone=x")
	c.put("c", "", Unknown)
	check("too few candidates: it can fill 0 of 2 seats among the Nodes without zone; 2 domains are short in all")
	c.put("c", "x", Qualifies)
	check("")
}
