package cli

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/kube/lease"
	"github.com/labelsync/labelsync/services/internal/state"
)

// A running watcher renews its Lease several times in this long.
const renewalWindow = 4 * time.Second

// refuseRunningWatcher looks in every namespace, whichever was named.
func (c *cleanup) refuseRunningWatcher(ctx context.Context) error {
	if c.found.LeaseErr != nil {
		return fmt.Errorf("it cannot be told whether a watcher is running: %w", c.found.LeaseErr)
	}
	leases, err := c.home.WatcherLeases(ctx, c.found.Namespace, c.found.Instance)
	if err != nil {
		return c.home.Failed("looking for a running watcher", err)
	}
	for _, l := range leases {
		if l.Name != lease.Name(c.found.Instance) || l.Holder() == "" {
			continue
		}
		renewed, err := c.awaitRenewal(ctx, l)
		if err != nil {
			return c.home.Failed("looking for a running watcher", err)
		}
		if renewed {
			return fmt.Errorf("a watcher is running (%s, in the namespace %s) and would put everything back\nstop it first: uninstall the chart, scale the watcher to 0, or end 'labelsync all'",
				l.Holder(), l.Namespace)
		}
	}
	return nil
}

// awaitRenewal tells a running watcher from one that was killed, also if this machine's clock is wrong.
func (c *cleanup) awaitRenewal(ctx context.Context, first *inspect.Lease) (bool, error) {
	if c.staleLease == first.ResourceVersion {
		return false, nil
	}
	progress := c.notices.Progress("Waiting to see whether the watcher is alive", 0)
	defer progress.Stop()
	for started := time.Now(); time.Since(started) < renewalWindow || first.Held(time.Now()) && time.Since(started) < first.Duration(); {
		stored, err := c.home.Client.CoordinationV1().Leases(first.Namespace).Get(ctx, first.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return false, nil
		}
		if latest := (*inspect.Lease)(stored); err != nil || !latest.RenewedAt().Equal(first.RenewedAt()) {
			return err == nil && latest.Holder() != "", err
		}
		time.Sleep(renewalWindow / 20)
	}
	c.staleLease = first.ResourceVersion
	return false, nil
}

// deleteOwnObjects deletes what the watcher created, which no uninstaller knows of.
func (c *cleanup) deleteOwnObjects(ctx context.Context) {
	// The other clusters of a fleet still need both.
	if c.found.Lease == nil || c.cluster != "" {
		return
	}
	for _, err := range []error{
		c.home.Client.CoreV1().ConfigMaps(c.found.Namespace).Delete(ctx, state.Name(c.found.Instance), metav1.DeleteOptions{}),
		c.home.Client.CoordinationV1().Leases(c.found.Namespace).Delete(ctx, c.found.Lease.Name, metav1.DeleteOptions{}),
	} {
		if err != nil && !apierrors.IsNotFound(err) {
			c.warnf("the Nodes are clean, but this was left in the namespace %s: %v", c.found.Namespace, err)
		}
	}
}
