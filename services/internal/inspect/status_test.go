package inspect

import (
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/services/internal/kube/lease"
	"github.com/labelsync/labelsync/services/internal/state"
)

var epoch = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func leaseOf(namespace, instance string, acquired, renewed time.Time) *Lease {
	return &Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: lease.Name(instance), Labels: map[string]string{lease.InstanceLabel: instance}},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("w"), LeaseDurationSeconds: new(int32(15)),
			AcquireTime: &metav1.MicroTime{Time: acquired}, RenewTime: &metav1.MicroTime{Time: renewed},
		},
	}
}

// healthyFleet has two Clusters, so that Status reads no Nodes.
func healthyFleet() *Installation {
	return &Installation{
		Watcher: "w", Lease: leaseOf("default", "labelsync", epoch.Add(-time.Hour), epoch),
		State: state.State{
			Installed: true, Installation: state.Installation{Fleet: true},
			Summary: state.Summary{Refreshed: epoch, Clusters: []state.ClusterSummary{{Name: "a/east"}, {Name: "a/west"}}},
		},
	}
}

// statusAfter returns the health of the whole and of each Cluster, and the problems.
func statusAfter(t *testing.T, installation *Installation, elapsed time.Duration) (string, []Problem) {
	t.Helper()
	options := Options{Clock: clocktesting.NewFakeClock(epoch.Add(elapsed))}
	options.setDefaults()
	status, err := (&Inspector{options: options, installation: installation}).Status(t.Context())
	harness.Must(t, err)
	text := fmt.Sprintf("%s (%s, %s)", status.Health, status.Clusters[0].Health, status.Clusters[1].Health)
	for _, problem := range status.Problems {
		text += fmt.Sprintf(" %s:%s", problem.Reason, problem.Severity)
	}
	return text, status.Problems
}

func TestStatusProblems(t *testing.T) {
	refreshedAgo := func(age time.Duration) func(*Installation) {
		return func(i *Installation) { i.State.Summary.Refreshed = epoch.Add(-age) }
	}
	justElected := func(i *Installation) {
		i.Lease.Spec.AcquireTime.Time, i.State.Summary.Refreshed = epoch, epoch.Add(-time.Hour)
	}
	backlog := func(i *Installation) { i.State.Summary.Clusters[1].BacklogSince = epoch }
	for name, test := range map[string]struct {
		edit    func(*Installation)
		elapsed time.Duration
		want    string
	}{
		"one missed refresh":       {refreshedAgo(staleAfter), 0, "ok (ok, ok)"},
		"a stale summary":          {refreshedAgo(staleAfter + time.Second), 0, "error (error, error) SummaryStale:error"},
		"our clock is ahead":       {refreshedAgo(0), time.Hour, "ok (ok, ok)"},
		"a watcher of old release": {func(i *Installation) { i.State.Summary.Refreshed = time.Time{} }, 0, "ok (ok, ok)"},
		"no watcher":               {func(i *Installation) { i.Watcher = "" }, 0, "error (error, error) NoWatcher:error"},
		"a new leader":             {justElected, time.Minute, "starting (starting, starting) Starting:info"},
		"a start that lasts":       {justElected, 5 * time.Minute, "error (error, error) Starting:error"},
		"a new backlog":            {backlog, time.Minute, "ok (ok, ok) Backlog:info"},
		"an old backlog":           {backlog, 5 * time.Minute, "error (ok, error) Backlog:error"},
	} {
		installation := healthyFleet()
		test.edit(installation)
		if got, _ := statusAfter(t, installation, test.elapsed); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAPauseSaysHowToEndIt(t *testing.T) {
	installation := healthyFleet()
	installation.State.Controls.Pauses = []state.Pause{{Source: ruleID("gpu"), Cluster: "a/east", Since: epoch}}
	got, problems := statusAfter(t, installation, 0)
	if got != "warning (warning, ok) Paused:warning" || problems[0].Next != "labelsync resume rule/gpu --cluster a/east" {
		t.Errorf("got %q, with %+v", got, problems)
	}
}

func TestChooseLease(t *testing.T) {
	held := func(namespace, instance string) *Lease { return leaseOf(namespace, instance, epoch, epoch) }
	expired := leaseOf("old", "a", epoch, epoch.Add(-15*time.Second))
	for name, test := range map[string]struct {
		options Options
		leases  []*Lease
		want    string
	}{
		"the only one":             {Options{}, []*Lease{held("x", "a")}, "x/a"},
		"the default one":          {Options{}, []*Lease{held("x", "a"), held("y", "labelsync")}, "y/labelsync"},
		"the named one":            {Options{Instance: "a"}, []*Lease{held("x", "a"), held("y", "labelsync")}, "x/a"},
		"no default":               {Options{}, []*Lease{held("x", "a"), held("x", "b")}, "the installations here are a, b"},
		"one that moved":           {Options{}, []*Lease{expired, held("x", "a")}, "x/a"},
		"one that runs twice":      {Options{}, []*Lease{held("x", "a"), held("y", "a")}, "watchers of a run in both"},
		"another namespace":        {Options{Namespace: "y"}, []*Lease{held("x", "a")}, "<nil>"},
		"a hint that does not fit": {Options{Namespace: "y", NamespaceIsHint: true}, []*Lease{held("x", "a")}, "x/a"},
		"a hint that fits":         {Options{Namespace: "y", NamespaceIsHint: true}, []*Lease{held("x", "a"), held("y", "a")}, "y/a"},
	} {
		test.options.setDefaults()
		chosen, err := (&Inspector{options: test.options}).chooseLease(test.leases, epoch)
		got := fmt.Sprint(err)
		if chosen != nil {
			got = chosen.Namespace + "/" + chosen.instance()
		}
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
