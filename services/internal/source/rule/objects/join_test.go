package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/kube/dynamiccache"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/address"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

// rig feeds a Join by hand. It is also its cluster, whose Nodes are a, b and c.
type rig struct {
	*Join
	t       *testing.T
	query   Query
	all     []*corev1.Node
	planned []string
}

func newRig(t *testing.T, query Query) *rig {
	t.Helper()
	query.Kind.Kind = "Host"
	r := &rig{t: t, query: query}
	for i, name := range []string{"a", "b", "c"} {
		r.all = append(r.all, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name, "even": fmt.Sprint(i%2 == 0)}},
			Spec:       corev1.NodeSpec{ProviderID: "cloud:///Zone/I-" + name},
			Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: fmt.Sprint("192.0.2.", i)}, {Address: name + ".example.com"}}},
		})
	}
	subscribers := []informers.Subscriber{{Nodes: labels.Everything(), OnFailure: func() {}}}
	set := informers.NewManager(source.Cluster{Nodes: r, Replan: r}).Sync(t.Context(), map[informers.Spec][]informers.Subscriber{r: subscribers})
	if err := set[r].Err(); !kube.IsNotSynced(err) {
		t.Fatal(err)
	}
	return r
}

func (r *rig) Start(ctx context.Context, cluster *informers.Cluster) (_ informers.Informer, err error) {
	r.Join, err = newJoin(ctx, r.query, cluster)
	return r.Join, err
}

func (r *rig) where(holds func(*corev1.Node) bool) []*corev1.Node {
	return slices.DeleteFunc(r.List(), func(node *corev1.Node) bool { return !holds(node) })
}

func (r *rig) List() []*corev1.Node { return slices.Clone(r.all) }

func (r *rig) Get(name string) (*corev1.Node, bool) {
	if found := r.where(func(n *corev1.Node) bool { return n.Name == name }); len(found) > 0 {
		return found[0], true
	}
	return nil, false
}

func (r *rig) WithProviderID(id string) []*corev1.Node {
	return r.where(func(n *corev1.Node) bool { return strings.EqualFold(n.Spec.ProviderID, id) })
}

func (r *rig) WithInstanceID(id string) []*corev1.Node {
	return r.where(func(n *corev1.Node) bool { return strings.EqualFold(plan.InstanceID(n.Spec.ProviderID), id) })
}

func (r *rig) WithAddress(key string) []*corev1.Node {
	return r.where(func(n *corev1.Node) bool { return slices.Contains(address.Of(n), key) })
}

func (r *rig) All() { r.planned = append(r.planned, "*") }

func (r *rig) Node(name string, _ plan.SourceID, urgency source.Urgency) {
	r.planned = append(r.planned, name+map[source.Urgency]string{source.Urgent: "!"}[urgency])
}

// put changes objects to their JSON, or deletes those with none. It returns the Nodes that were planned, the urgent ones with a '!'.
func (r *rig) put(objects map[string]string) string {
	r.t.Helper()
	changes := dynamiccache.Changes{}
	for name, text := range objects {
		value, err := expr.FromJSON([]byte(text))
		if err != nil && text != "" {
			r.t.Fatal(err)
		}
		changes[cache.ObjectName{Name: name}], _ = value.(map[string]any)
	}
	r.planned = nil
	r.objectsChanged(r.t.Context(), changes, nil)
	return strings.Join(r.planned, " ")
}

// find returns the names of the Node's objects, and any error or failure.
func (r *rig) find(name string, had ...string) string {
	for i, object := range had {
		had[i] = Digest(cache.ObjectName{Name: object})
	}
	node, _ := r.Get(name)
	found, err := r.Find(node, had)
	var parts []string
	for _, match := range found.Matches {
		parts = append(parts, match.Name.Name)
	}
	if err = errors.Join(err, found.Failure); err != nil {
		parts = append(parts, err.Error())
	}
	return strings.Join(parts, " ")
}

func (r *rig) want(got, want string) {
	r.t.Helper()
	if start, open := strings.CutSuffix(want, "..."); got != want && (!open || !strings.HasPrefix(got, start)) {
		r.t.Errorf("got %.300q, want %q", got, want)
	}
}

func TestAnObjectFindsAndPlansOnlyItsOwnNodes(t *testing.T) {
	for _, c := range []struct {
		by          Target
		text, nodes string
	}{
		{ByName, " B ", "b!"},
		{ByName, "absent", ""},
		{ByProviderID, "CLOUD:///zone/i-b", "b!"},
		{ByProviderID, "other:///zone/i-b", ""},
		{ByInstanceID, "i-B", "b!"},
		{ByAddress, "192.0.2.1:9100", "b!"},
		{ByAddress, "B", "b!"},
		{BySelector, "even=true", "a c"},
		{BySelector, "even=true,name!=a", "c!"},
		{BySelector, "name in (a,b)", "a b"},
		{EveryNode, "", "a b c"},
	} {
		r := newRig(t, Query{By: c.by, Node: map[bool]string{true: "object.node"}[c.by != EveryNode]})
		r.want(r.put(nil), "*")
		r.want(r.put(map[string]string{"x": fmt.Sprintf(`{"node": %q}`, c.text)}), c.nodes)
		for _, node := range r.all {
			r.want(r.find(node.Name), map[bool]string{true: "x"}[strings.Contains(c.nodes, node.Name)])
		}
		r.want(r.put(map[string]string{"x": ""}), c.nodes)
		if len(r.byKey)+len(r.byObject)+len(r.contents)+r.count > 0 {
			t.Errorf("%s %q: a deleted object is still held", c.by, c.text)
		}
	}
}

func TestOneOfManyObjectsPlansOnlyItsOwnNode(t *testing.T) {
	r := newRig(t, Query{By: ByName, Node: "object.node"})
	all := map[string]string{"x": `{"node": "a"}`, "y": `{"node": "b"}`}
	for i := range 5000 {
		all[fmt.Sprint("host-", i)] = fmt.Sprintf(`{"node": "node-%d"}`, i)
	}
	r.put(all)
	other := r.byKey["a"][0]
	r.want(r.put(map[string]string{"y": `{"node": "b", "rack": 2}`}), "b!")
	if r.byKey["a"][0] != other {
		t.Error("an object that had not changed was evaluated again")
	}
}

func TestATargetThatCannotBeMeantFails(t *testing.T) {
	for by, texts := range map[Target][]string{
		ByName: {"", "a_b"}, ByProviderID: {" "}, ByInstanceID: {"", "a/b"}, BySelector: {"", " ", "a in"},
		ByAddress: {"", ":80", "https://b.example.com:9100/metrics", "192.0.2.1/24", "a, b"},
	} {
		for _, text := range texts {
			if target, err := by.parse(text); err == nil {
				t.Errorf("the %s %q points to %+v", by, text, target)
			}
		}
	}
}

// Under not, an object that pointed nowhere in silence would have the rule apply to every Node.
func TestAURLForAnAddressIsReportedOnEveryNode(t *testing.T) {
	r := newRig(t, Query{By: ByAddress, Node: "object.node"})
	r.put(map[string]string{"x": `{"node": "https://b.example.com"}`})
	const cause = `Host x: node.address: address: "https://b.example.com" is not an IP address or a host name...`
	r.want(fmt.Sprint(r.Failure()), cause)
	for _, node := range r.all {
		r.want(r.find(node.Name), cause)
	}
}

func TestSeveralObjectsAndSeveralNodes(t *testing.T) {
	r := newRig(t, Query{By: ByInstanceID, Node: "object.node", Match: "!has(object.off)"})
	r.put(map[string]string{"z": `{"node": "i-a"}`, "off": `{"node": "i-a", "off": true}`})
	r.put(map[string]string{"m": `{"node": "i-a"}`})
	r.want(r.find("a"), "m z")
	r.want(r.put(map[string]string{"z": `{"node": "i-b"}`}), "a b")
	r.all[2].Spec.ProviderID = "elsewhere://i-b"
	r.want(r.find("b"), `the Node c also has the instanceID "i-b", to which a Host points`)
	r.want(r.find("c"), "the Node b also has...")
	r.want(r.find("a"), "m")
}

func TestAFailingObjectConcernsOnlyTheNodesThatItHad(t *testing.T) {
	r := newRig(t, Query{ForEach: "object.nodes", By: ByName, Node: "item"})
	r.put(map[string]string{"x": `{"nodes": ["a", "b"]}`, "y": `{"nodes": ["c"]}`})
	r.want(r.put(map[string]string{"x": `{"nodes": ["a", "b?"]}`}), "a b")
	r.want(r.find("a", "x"), "x")
	r.want(r.find("b", "x"), "Host x: item 1: node.name: ...")
	r.want(r.find("b"), "")
	r.want(r.Failure().Error(), "Host x: item 1...")

	r.want(r.put(map[string]string{"x": `{}`}), "a b")
	r.want(r.find("a", "x"), "Host x: forEach: no such key: nodes")
	r.want(r.find("c", "y"), "y")

	t.Log("with no sound object left, the rule itself is in doubt")
	r.want(r.put(map[string]string{"y": ""}), "*")
	r.want(r.find("c", "y"), "Host x: forEach...")
	r.want(r.find("c"), "Host x: forEach...")
	r.want(r.put(map[string]string{"y": `{"nodes": []}`}), "*")
	r.want(r.find("c", "y"), "")
	r.want(r.put(map[string]string{"z": `{"nodes": ["c"]}`}), "*")

	r.want(r.put(map[string]string{"x": ""}), "a!")
	r.want(r.find("a", "x"), "")
	r.want(fmt.Sprint(r.Failure()), "<nil>")
}

func TestAnObjectPastALimitSpoilsNoOther(t *testing.T) {
	r := newRig(t, Query{ForEach: "lists.range(object.items)", Match: "item >= object.skip && object.text.contains(object.text)", By: ByName, Node: "item == 0 ? object.node : 'absent'"})
	object := func(node string, items, skip, cost int) string {
		return fmt.Sprintf(`{"node": %q, "items": %d, "skip": %d, "text": %q}`, node, items, skip, strings.Repeat("x", cost))
	}
	r.put(map[string]string{"full": object("a", maxItems, 0, 0), "long": object("b", maxItems+1, 0, 0), "costly": object("c", 1000, 0, 1000)})
	r.want(r.find("a"), "full")
	r.want(r.find("b", "long"), "Host long: forEach: its 20001 items are over the limit...")
	r.want(r.find("c", "costly"), "Host costly: the expressions are over the cost limit...")

	r.count = maxMatches - 1
	r.put(map[string]string{"last": object("b", 1, 0, 0)})
	r.put(map[string]string{"extra": object("c", 1, 0, 0)})
	r.want(r.find("b"), "last")
	r.want(r.find("c", "extra"), "Host extra: the check is over its limit...")

	r = newRig(t, Query{ForEach: "lists.range(object.items)", By: ByName, Node: "object.node"})
	r.put(map[string]string{"x": object("a", maxPerNode, 0, 0), "y": object("b", maxPerNode+1, 0, 0)})
	r.want(r.find("a"), "x x ...")
	r.want(r.find("b"), errTooMany.Error())
}

func TestATableHasARowForEachNodeOfALargeCluster(t *testing.T) {
	r := newRig(t, Query{ForEach: "object.?data.orValue({}).map(name, name)", By: ByName, Node: "item"})
	rows := map[string]any{"c": "rack"}
	for i := range 5000 {
		rows[fmt.Sprint("node-", i)] = "rack"
	}
	r.objectsChanged(t.Context(), dynamiccache.Changes{{Name: "x"}: {"data": rows}}, nil)
	r.want(r.find("c"), "x")
}

func TestAFirstReadIsWaitedForOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Query{})
		r.want(fmt.Sprint(r.HasSynced()), "false")
		time.Sleep(startGrace + time.Second)
		r.want(fmt.Sprint(r.HasSynced(), kube.IsNotSynced(r.Err())), "true true")
		time.Sleep(dynamiccache.FirstReadTimeout)
		synctest.Wait()
		r.want(fmt.Sprint(r.planned, r.Err()), "[*] Host objects have not been read and evaluated after 30s")
		r.want(r.put(nil)+fmt.Sprint(r.Err()), "*<nil>")
	})
}

func TestTheDigestInRecordsStaysTheSame(t *testing.T) {
	if got := Digest(cache.NewObjectName("metal", "host-0")); got != "YR2wPD7K" {
		t.Errorf("got %s", got)
	}
}
