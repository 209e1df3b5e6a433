package writer

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	testkube "github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/plantest"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// observed returns a new Writer that calls before with the number of each request.
func observed(t *testing.T, cluster *harness.Cluster, before func(n int64)) *Writer {
	config, err := kube.LoadConfig(cluster.Kubeconfig(testkube.User{Name: "writer", Groups: []string{"system:masters"}}))
	harness.Must(t, err)
	var requests atomic.Int64
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			before(requests.Add(1))
			return next.RoundTrip(request)
		})
	})
	w, err := New(config)
	harness.Must(t, err)
	return w
}

func TestOnlyWhatAdmissionLetThroughCountsAsWritten(t *testing.T) {
	cluster, w := start(t)
	cluster.Create(fixture.Node("node"))
	kept, dropped := plan.TaintKey("kept", corev1.TaintEffectNoSchedule), plan.TaintKey("dropped", corev1.TaintEffectNoSchedule)
	altered, plain := plan.LabelKey("altered"), plan.LabelKey("plain")
	_, err := w.Write(t.Context(), inputFor(cluster.Node("node"), kept))
	harness.Must(t, err)
	lift := cluster.MutateNodeWrites(`[JSONPatch{op: 'add', path: '/spec/taints', value: oldObject.spec.taints}] +
		('altered' in object.metadata.labels ? [JSONPatch{op: 'add', path: '/metadata/labels/altered', value: 'theirs'}] : [])`)

	// The correction of the record loses a race.
	w = observed(t, cluster, func(n int64) {
		if n == 2 {
			cluster.EditNode("node", func(node *corev1.Node) { node.Labels["foreign"] = "" })
		}
	})
	result, err := w.Write(t.Context(), inputFor(cluster.Node("node"), dropped, altered, plain))
	harness.Must(t, err)
	rule := plan.SourceID{Kind: plan.Rule, Name: "r"}
	landed := []plan.Change{
		{Entry: plan.Entry{Key: altered, Value: "theirs"}, Action: plan.Add, Source: rule}, {Entry: plan.Entry{Key: plain}, Action: plan.Add, Source: rule},
	}
	if diff := cmp.Diff(landed, result.Plan.Changes); diff != "" {
		t.Errorf("what landed: %s", diff)
	}
	written := cluster.Node("node")
	owners := map[plan.Key]plan.SourceID{kept: rule, altered: rule, plain: rule}
	if diff := cmp.Diff(owners, plan.ReadRecord(written, plantest.Instance, "").Owners()); diff != "" {
		t.Errorf("what the record owns: %s", diff)
	}

	retry, err := w.Write(t.Context(), inputFor(written, dropped, altered, plain))
	harness.Must(t, err)
	cluster.CheckUnchanged(written)
	for key, reason := range map[plan.Key]string{kept: "keeps it", dropped: "drops it", altered: `"theirs"`} {
		if !strings.Contains(result.Refused[key], reason) || retry.Refused[key] != result.Refused[key] {
			t.Errorf("%s: refused with %q, then %q", key, result.Refused[key], retry.Refused[key])
		}
	}

	in, cleanup, err := plan.Cleanup(written, plantest.Instance, true)
	harness.Must(t, err)
	if _, err := w.Cleanup(t.Context(), in, cleanup); err == nil || !strings.Contains(err.Error(), "taint kept") {
		t.Errorf("a cleanup that cannot remove a taint gave %v", err)
	}

	lift()
	_, err = w.Write(t.Context(), inputFor(cluster.Node("node")))
	harness.Must(t, err)
	for _, key := range []plan.Key{kept, altered, plain} {
		if _, present := plan.Lookup(cluster.Node("node"), key); present {
			t.Errorf("%s is left", key)
		}
	}
}

func TestOneSourcesManyRefusedEntriesCostABoundedSearch(t *testing.T) {
	cluster, _ := start(t)
	cluster.Create(fixture.Node("node"))
	cluster.DenyNodeWrites(`object.metadata.labels.exists(key, key.startsWith('bad'))`)
	var keys []plan.Key
	for i := range 200 {
		keys = append(keys, plan.LabelKey(fmt.Sprint("bad", i)))
	}
	in := inputFor(cluster.Node("node"), keys...)
	in.Sources = append(in.Sources, plan.Source{
		ID: plan.SourceID{Kind: plan.Sender, Name: "ops"}, State: plan.Active, Wants: []plan.Want{{Entry: plan.Entry{Key: plan.CordonKey()}}},
	})
	var requests int64
	result, err := observed(t, cluster, func(n int64) { requests = n }).Write(t.Context(), in)
	harness.Must(t, err)
	if !cluster.Node("node").Spec.Unschedulable || len(result.Refused) != len(keys) || requests > 125 {
		t.Errorf("%d requests refused %d entries, and wrote %+v", requests, len(result.Refused), result.Plan.Changes)
	}
}

func TestAWriteWithoutManagedFieldsKeepsThoseOfOthers(t *testing.T) {
	cluster, w := start(t)
	cluster.Create(fixture.Node("node", "foreign:NoSchedule"))
	taint, label := plan.TaintKey("ours", corev1.TaintEffectNoSchedule), plan.LabelKey("ours")
	_, err := w.Write(t.Context(), inputFor(cluster.Node("node"), taint))
	harness.Must(t, err)
	before := cluster.Node("node")
	in := inputFor(before.DeepCopy(), taint, label)
	in.Node.ManagedFields, in.ManagedFieldsOmitted = nil, true
	_, err = w.Write(t.Context(), in)
	harness.Must(t, err)

	after := cluster.Node("node")
	others := func(node *corev1.Node) (entries []metav1.ManagedFieldsEntry) {
		for _, entry := range node.ManagedFields {
			if entry.Manager != plantest.Instance {
				entries = append(entries, entry)
			}
		}
		return entries
	}
	_, labelled := plan.Lookup(after, label)
	if diff := cmp.Diff(before.Spec, after.Spec) + cmp.Diff(others(before), others(after)); diff != "" || !labelled || len(others(after)) == 0 {
		t.Errorf("labelled: %v; %s", labelled, diff)
	}
}
