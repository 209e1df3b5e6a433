package cli

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/labelsync/labelsync/services/internal/kube/lease"
	"github.com/labelsync/labelsync/services/internal/state"
)

// A running watcher renews its Lease several times in this long.
const renewalWindow = 4 * time.Second

// refuseRunningWatcher looks in every namespace, whichever was named.
func (c *cleanup) refuseRunningWatcher(ctx context.Context) error {
	if c.site.hidden != nil {
		return fmt.Errorf("it cannot be told whether a watcher is running: %w", c.site.hidden)
	}
	leases, err := c.home.watcherLeases(ctx)
	if apierrors.IsForbidden(err) {
		leases, err = c.home.watcherLease(ctx, c.site.namespace, c.site.instance, err)
	}
	if err != nil {
		return c.home.failed("looking for a running watcher", err)
	}
	for _, l := range leases {
		if l.Name != lease.Name(c.site.instance) || ptr.Deref(l.Spec.HolderIdentity, "") == "" {
			continue
		}
		renewed, err := c.awaitRenewal(ctx, &l)
		if err != nil {
			return c.home.failed("looking for a running watcher", err)
		}
		if renewed {
			return fmt.Errorf("a watcher is running (%s, in the namespace %s) and would put everything back\nstop it first: uninstall the chart, scale the watcher to 0, or end 'labelsync all'",
				*l.Spec.HolderIdentity, l.Namespace)
		}
	}
	return nil
}

// awaitRenewal tells a running watcher from one that was killed, also if this machine's clock is wrong.
func (c *cleanup) awaitRenewal(ctx context.Context, first *coordinationv1.Lease) (bool, error) {
	if c.staleLease == first.ResourceVersion {
		return false, nil
	}
	progress := c.notices.Progress("Waiting to see whether the watcher is alive", 0)
	defer progress.Stop()
	for started := time.Now(); time.Since(started) < renewalWindow || held(first) && time.Since(started) < term(first); {
		latest, err := c.home.client.CoordinationV1().Leases(first.Namespace).Get(ctx, first.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return false, nil
		}
		if err != nil || !renewedAt(latest).Equal(renewedAt(first)) {
			return err == nil && ptr.Deref(latest.Spec.HolderIdentity, "") != "", err
		}
		time.Sleep(renewalWindow / 20)
	}
	c.staleLease = first.ResourceVersion
	return false, nil
}

// deleteOwnObjects deletes what the watcher created, which no uninstaller knows of.
func (c *cleanup) deleteOwnObjects(ctx context.Context) {
	// The other clusters of a fleet still need both.
	if c.site.lease == nil || c.cluster != "" {
		return
	}
	for _, err := range []error{
		c.home.client.CoreV1().ConfigMaps(c.site.namespace).Delete(ctx, state.Name(c.site.instance), metav1.DeleteOptions{}),
		c.home.client.CoordinationV1().Leases(c.site.namespace).Delete(ctx, c.site.lease.Name, metav1.DeleteOptions{}),
	} {
		if err != nil && !apierrors.IsNotFound(err) {
			c.warnf("the Nodes are clean, but this was left in the namespace %s: %v", c.site.namespace, err)
		}
	}
}
