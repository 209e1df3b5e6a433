package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/labelsync/labelsync/integration/harness"
)

func (c *cluster) needPower() {
	if os.Getenv(powerOffVariable) == "" || os.Getenv(powerOnVariable) == "" {
		c.t.Skipf("needs %s and %s", powerOffVariable, powerOnVariable)
	}
}

func powerCut(c *cluster) {
	c.needPower()
	c.needInstalled()
	dead := c.leadersNode()
	alive := c.nodes[slices.IndexFunc(c.nodes, func(node string) bool { return node != dead })]
	sender := c.senderOn(alive, ops)
	sender.label(alive, "cut-before")
	c.waitNode(alive, labelledBy("cut-before"))

	c.hook(powerOffVariable, dead)
	start := time.Now()
	sender.label(alive, "cut-during")
	sender.label(dead, "cut-dead")
	c.waitNode(alive, labelledBy("cut-during"), labelledBy("cut-before"))
	c.waitNode(dead, labelledBy("cut-dead"))
	c.t.Logf("claims landed %s after the power cut", time.Since(start).Round(time.Second))
	if c.leadersNode() == dead {
		c.t.Errorf("the watcher on %s still holds the Lease", dead)
	}

	c.hook(powerOnVariable, dead)
	c.waitRestarted(dead, start)
	c.waitPods(namespace, ownPods, podCount)
	c.senderOn(dead, ops).end("cut-")
	c.waitNode(alive, notLabelledBy("cut-before"), notLabelledBy("cut-during"))
}

func (c *cluster) leadersNode() (node string) {
	c.t.Helper()
	harness.Eventually(c.t, "a watcher to lead", func() error {
		lease, err := c.client.CoordinationV1().Leases(namespace).Get(c.t.Context(), "labelsync-watcher", metav1.GetOptions{})
		if err != nil {
			return err
		}
		holder := ptr.Deref(lease.Spec.HolderIdentity, "")
		for _, pod := range c.pods(namespace, component("watcher")) {
			if strings.HasPrefix(holder, pod.Name) {
				node = pod.Spec.NodeName
				return nil
			}
		}
		return fmt.Errorf("the Lease is held by %q", holder)
	})
	return node
}

// waitRestarted waits out the status from before the cut, in which the Node's Pods may still be ready.
func (c *cluster) waitRestarted(node string, cut time.Time) {
	c.t.Helper()
	isOld := func(container corev1.ContainerStatus) bool {
		return container.State.Running == nil || container.State.Running.StartedAt.Time.Before(cut)
	}
	harness.Eventually(c.t, "the Pods on "+node+" to start again", func() error {
		for _, pod := range append(c.pods(namespace, ownPods), c.pods(testNamespace, "app=sender")...) {
			if pod.Spec.NodeName == node && slices.ContainsFunc(pod.Status.ContainerStatuses, isOld) {
				return fmt.Errorf("%s has not", pod.Name)
			}
		}
		return nil
	})
}
