package cli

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

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/kube/lease"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/state"
)

// installation is the labelsync that a command is about.
type installation struct {
	instance, namespace string
	// lease is nil if no watcher of this instance has run, or if hidden is set.
	lease *coordinationv1.Lease
	// watcher names the leader at the moment that the Lease was read, or is empty if none ran.
	watcher string
	// hidden says why there may be a Lease that could not be seen.
	hidden error

	store *state.Store
	// state is as it was when the command began, or at refreshState. It is zero if stateErr is set.
	state    state.State
	stateErr error
}

// installation finds the Lease. That there is none is no error, as most commands work without one.
func (s *session) installation(ctx context.Context) (*installation, error) {
	if s.found != nil {
		return s.found, nil
	}
	home, err := s.homeServer()
	if err != nil {
		return nil, err
	}
	found := &installation{
		instance:  cmp.Or(s.namedInstance(), settings.DefaultInstance),
		namespace: cmp.Or(s.namedNamespace(), metav1.NamespaceDefault),
	}
	leases, err := home.watcherLeases(ctx)
	if apierrors.IsForbidden(err) {
		leases, err = home.watcherLease(ctx, cmp.Or(s.namedNamespace(), home.namespace), found.instance, err)
	}
	switch {
	case apierrors.IsForbidden(err):
		found.hidden = fmt.Errorf("%w; pass --namespace, and --instance unless it is %q", err, found.instance)
		s.warnf("the installation cannot be found: %v", found.hidden)
	case err != nil:
		return nil, home.failed("looking for labelsync's Lease", err)
	default:
		if found.lease, err = s.chooseLease(leases); err != nil {
			return nil, err
		}
	}
	if found.lease != nil {
		found.instance, found.namespace = found.lease.Labels[lease.InstanceLabel], found.lease.Namespace
		if held(found.lease) {
			found.watcher = *found.lease.Spec.HolderIdentity
		}
	}
	if found.store, err = state.NewStore(home.bounded(), found.namespace, found.instance); err != nil {
		return nil, err
	}
	if found.state, err = found.store.Read(ctx); err != nil {
		found.stateErr = home.failed("reading the ConfigMap "+found.namespace+"/"+state.Name(found.instance), err)
	}
	s.found = found
	return found, nil
}

func (a *apiServer) watcherLeases(ctx context.Context) ([]coordinationv1.Lease, error) {
	list, err := a.client.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: lease.InstanceLabel})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(l coordinationv1.Lease) bool {
		instance := l.Labels[lease.InstanceLabel]
		// Nodes write their own Leases, and must not pass for an installation.
		return l.Namespace == corev1.NamespaceNodeLease || l.Name != lease.Name(instance) || settings.CheckInstance(instance) != nil
	}), nil
}

// watcherLease serves those who may not list Leases. If it finds none, it returns listErr.
func (a *apiServer) watcherLease(ctx context.Context, namespace, instance string, listErr error) ([]coordinationv1.Lease, error) {
	found, err := a.client.CoordinationV1().Leases(namespace).Get(ctx, lease.Name(instance), metav1.GetOptions{})
	if err != nil || found.Labels[lease.InstanceLabel] != instance {
		return nil, listErr
	}
	return []coordinationv1.Lease{*found}, nil
}

// chooseLease takes the named instance, else the only one, else the default one.
func (s *session) chooseLease(leases []coordinationv1.Lease) (*coordinationv1.Lease, error) {
	elsewhere := func(l coordinationv1.Lease) bool { return l.Namespace != s.namedNamespace() }
	// LABELSYNC_NAMESPACE may be left over from another cluster, so it only narrows a choice.
	if near := slices.DeleteFunc(slices.Clone(leases), elsewhere); s.namespace != "" || slices.ContainsFunc(near, s.isNamed) {
		leases = near
	}
	var instances []string
	for _, l := range leases {
		instances = append(instances, l.Labels[lease.InstanceLabel])
	}
	slices.Sort(instances)
	instances = slices.Compact(instances)
	instance := s.namedInstance()
	switch {
	case instance != "" || len(instances) == 0:
	case len(instances) == 1:
		instance = instances[0]
	case slices.Contains(instances, settings.DefaultInstance):
		instance = settings.DefaultInstance
		s.warnf("the installations here are %s: using %s; choose with --instance", strings.Join(instances, ", "), instance)
	default:
		return nil, fmt.Errorf("the installations here are %s: choose one with --instance", strings.Join(instances, ", "))
	}
	leases = slices.DeleteFunc(leases, func(l coordinationv1.Lease) bool { return l.Labels[lease.InstanceLabel] != instance })
	if len(leases) == 0 {
		return nil, nil
	}
	// An installation that moved leaves its old Lease behind.
	slices.SortFunc(leases, func(a, b coordinationv1.Lease) int {
		return cmp.Or(trueFirst(held(&a), held(&b)), renewedAt(&b).Compare(renewedAt(&a)))
	})
	if len(leases) > 1 && held(&leases[1]) {
		return nil, fmt.Errorf("watchers of %s run in both %s and %s, and will undo each other's work: stop one, or choose with --namespace",
			instance, leases[0].Namespace, leases[1].Namespace)
	}
	return &leases[0], nil
}

func (s *session) isNamed(l coordinationv1.Lease) bool {
	return s.namedInstance() == "" || l.Labels[lease.InstanceLabel] == s.namedInstance()
}

func trueFirst(a, b bool) int {
	rank := map[bool]int{true: 0, false: 1}
	return rank[a] - rank[b]
}

func renewedAt(l *coordinationv1.Lease) time.Time {
	return ptr.Deref(l.Spec.RenewTime, metav1.MicroTime{}).Time
}

// held goes by this machine's clock.
func held(l *coordinationv1.Lease) bool {
	return ptr.Deref(l.Spec.HolderIdentity, "") != "" && time.Since(renewedAt(l)) < term(l)
}

func term(l *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(l.Spec.LeaseDurationSeconds, 0)) * time.Second
}

// require is for the commands that mean nothing without an installation.
func (i *installation) require() error {
	switch {
	case i.hidden != nil:
		return fmt.Errorf("the installation cannot be found: %w", i.hidden)
	case i.lease == nil:
		return fmt.Errorf("no watcher of the installation %q has run in this cluster: there is no Lease %s\ncheck --context, --instance and --namespace, or start one with 'labelsync all'",
			i.instance, lease.Name(i.instance))
	}
	return i.stateErr
}

func (s *session) requiredInstallation(ctx context.Context) (*installation, error) {
	site, err := s.installation(ctx)
	if err != nil {
		return nil, err
	}
	return site, site.require()
}

// serves is true also where no cluster is named.
func (i *installation) serves(cluster string) bool {
	_, listed := i.state.Summary.Cluster(cluster)
	return listed || cluster == ""
}

func (i *installation) unknownCluster(name string) error {
	var names []string
	for _, cluster := range i.state.Summary.Clusters {
		names = append(names, cluster.Name)
	}
	switch {
	case !i.state.Installed:
		return fmt.Errorf("the watcher of the installation %s has not written its state yet, so its Clusters are not known", i.instance)
	case !i.state.Installation.Fleet:
		return fmt.Errorf("--cluster is for fleets, and the installation %s does not run with LABELSYNC_FLEET", i.instance)
	case len(names) == 0:
		return fmt.Errorf("the fleet has no Cluster %s, nor any other", name)
	}
	return fmt.Errorf("the fleet has no Cluster %s; it has %s: %s", name, output.Count(len(names), "Cluster"), someNames(names))
}
