package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/kube/lease"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// Installation is one labelsync, as it was read at one time.
type Installation struct {
	Instance, Namespace string
	// Lease is nil if no watcher of this instance has run, or if LeaseErr says why it could not be seen.
	Lease    *Lease
	LeaseErr error
	// Watcher names the leader, or is empty if none ran.
	Watcher string
	// State is zero if StateErr is set.
	State    state.State
	StateErr error
	// Store is where State was read.
	Store *state.Store
}

// Lease is the one that an installation's watchers compete for.
type Lease coordinationv1.Lease

// Holder is empty after a release. It may name a watcher that has died.
func (l *Lease) Holder() string { return ptr.Deref(l.Spec.HolderIdentity, "") }

// RenewedAt is by the holder's clock.
func (l *Lease) RenewedAt() time.Time { return ptr.Deref(l.Spec.RenewTime, metav1.MicroTime{}).Time }

// Duration is how long a renewal lasts.
func (l *Lease) Duration() time.Duration {
	return time.Duration(ptr.Deref(l.Spec.LeaseDurationSeconds, 0)) * time.Second
}

// Held reports whether the holder has renewed it in time.
func (l *Lease) Held(now time.Time) bool {
	return l.Holder() != "" && now.Sub(l.RenewedAt()) < l.Duration()
}

func (l *Lease) instance() string { return l.Labels[lease.InstanceLabel] }

// WatcherLeases lists those of every installation. For a user who may not, it gets the one that is named.
func (a *APIServer) WatcherLeases(ctx context.Context, namespace, instance string) (leases []*Lease, err error) {
	list, err := a.Client.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: lease.InstanceLabel})
	if apierrors.IsForbidden(err) {
		named, getErr := a.Client.CoordinationV1().Leases(namespace).Get(ctx, lease.Name(instance), metav1.GetOptions{})
		if l := (*Lease)(named); getErr == nil && l.instance() == instance {
			return []*Lease{l}, nil
		}
	}
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		// Nodes write their own Leases, and must not pass for an installation.
		if l := (*Lease)(&list.Items[i]); l.Namespace != corev1.NamespaceNodeLease && l.Name == lease.Name(l.instance()) && settings.CheckInstance(l.instance()) == nil {
			leases = append(leases, l)
		}
	}
	return leases, nil
}

func (i *Inspector) findInstallation(ctx context.Context) (*Installation, error) {
	home := i.options.Home
	found := &Installation{Instance: cmp.Or(i.options.Instance, settings.DefaultInstance), Namespace: cmp.Or(i.options.Namespace, metav1.NamespaceDefault)}
	leases, err := home.WatcherLeases(ctx, cmp.Or(i.options.Namespace, home.Namespace), found.Instance)
	now := i.options.Clock.Now()
	switch {
	case apierrors.IsForbidden(err):
		found.LeaseErr = fmt.Errorf("%w; pass --namespace, and --instance unless it is %q", err, found.Instance)
		i.options.OnWarning("the installation cannot be found: %v", found.LeaseErr)
	case err != nil:
		return nil, home.Failed("looking for labelsync's Lease", err)
	default:
		if found.Lease, err = i.chooseLease(leases, now); err != nil {
			return nil, err
		}
	}
	if found.Lease != nil {
		found.Instance, found.Namespace = found.Lease.instance(), found.Lease.Namespace
		if found.Lease.Held(now) {
			found.Watcher = found.Lease.Holder()
		}
	}
	if found.Store, err = state.NewStore(home.Bounded(), found.Namespace, found.Instance); err != nil {
		return nil, err
	}
	if found.State, err = found.Store.Read(ctx); err != nil {
		found.StateErr = home.Failed("reading the ConfigMap "+found.Namespace+"/"+state.Name(found.Instance), err)
	}
	return found, nil
}

// chooseLease takes the named instance, else the only one, else the default one.
func (i *Inspector) chooseLease(leases []*Lease, now time.Time) (*Lease, error) {
	instance, namespace := i.options.Instance, i.options.Namespace
	named := func(l *Lease) bool { return instance == "" || l.instance() == instance }
	near := slices.DeleteFunc(slices.Clone(leases), func(l *Lease) bool { return l.Namespace != namespace })
	if namespace != "" && !i.options.NamespaceIsHint || slices.ContainsFunc(near, named) {
		leases = near
	}
	var instances []string
	for _, l := range leases {
		instances = append(instances, l.instance())
	}
	slices.Sort(instances)
	instances = slices.Compact(instances)
	switch {
	case instance != "" || len(instances) == 0:
	case len(instances) == 1:
		instance = instances[0]
	case slices.Contains(instances, settings.DefaultInstance):
		instance = settings.DefaultInstance
		i.options.OnWarning("the installations here are %s: using %s; choose with --instance", strings.Join(instances, ", "), instance)
	default:
		return nil, fmt.Errorf("the installations here are %s: choose one with --instance", strings.Join(instances, ", "))
	}
	if leases = slices.DeleteFunc(leases, func(l *Lease) bool { return l.instance() != instance }); len(leases) == 0 {
		return nil, nil
	}
	// An installation that moved leaves its old Lease behind.
	slices.SortFunc(leases, func(a, b *Lease) int {
		return cmp.Or(plan.TrueFirst(a.Held(now), b.Held(now)), b.RenewedAt().Compare(a.RenewedAt()))
	})
	if len(leases) > 1 && leases[1].Held(now) {
		return nil, fmt.Errorf("watchers of %s run in both %s and %s, and will undo each other's work: stop one, or choose with --namespace",
			instance, leases[0].Namespace, leases[1].Namespace)
	}
	return leases[0], nil
}

// Require returns an error unless the Lease was found and the state was read.
func (i *Installation) Require() error {
	switch {
	case i.LeaseErr != nil:
		return fmt.Errorf("the installation cannot be found: %w", i.LeaseErr)
	case i.Lease == nil:
		return fmt.Errorf("no watcher of the installation %q has run in this cluster: there is no Lease %s\ncheck --context, --instance and --namespace, or start one with 'labelsync all'",
			i.Instance, lease.Name(i.Instance))
	}
	return i.StateErr
}

// Serves is true also where no cluster is named.
func (i *Installation) Serves(cluster string) bool {
	_, listed := i.State.Summary.Cluster(cluster)
	return listed || cluster == ""
}

// UnknownCluster says why the installation does not serve that Cluster.
func (i *Installation) UnknownCluster(name string) error {
	var names []string
	for _, cluster := range i.State.Summary.Clusters {
		names = append(names, cluster.Name)
	}
	switch {
	case !i.State.Installed:
		return fmt.Errorf("the watcher of the installation %s has not written its state yet, so its Clusters are not known", i.Instance)
	case !i.State.Installation.Fleet:
		return fmt.Errorf("--cluster is for fleets, and the installation %s does not run with LABELSYNC_FLEET", i.Instance)
	case len(names) == 0:
		return fmt.Errorf("the fleet has no Cluster %s, nor any other", name)
	}
	return fmt.Errorf("the fleet has no Cluster %s; it has %s: %s", name, phrase.Count(len(names), "Cluster"), phrase.Names(names))
}

// writeReports are the causes that only a watcher can know, as they come from trying to write.
func (i *Installation) writeReports(cluster string) []state.Report {
	if i.Watcher == "" {
		return nil
	}
	summary, _ := i.State.Summary.Cluster(cluster)
	return slices.DeleteFunc(slices.Clone(summary.Reports), func(report state.Report) bool { return !health.OnlyWatcherKnows(report.Reason) })
}
