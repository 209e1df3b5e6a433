package e2e_test

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/binaries"
)

func upgradeFromRelease(c *cluster) {
	tree, err := latestRelease.Tree(c.t.Context())
	if errors.Is(err, binaries.ErrNoHistory) {
		c.t.Skip(err)
	}
	harness.Must(c.t, err)
	c.loadImages(releasedRepository + ":" + imageTag)
	c.needUninstalled()
	c.install(filepath.Join(tree, chartDir), useImage(releasedRepository), c.useSenders(ops, "leaving"), wait)
	sender := c.senderOn(c.nodes[0], ops)
	sender.label(c.nodes[1], "old")
	c.waitNode(c.nodes[1], labelledBy("old"))

	// A released gateway closes its port at SIGTERM, and answers 503 while NATS changes leaders, so a try may fail.
	sender.during("upgrade-", func() { c.upgrade(useImage(todaysRepository), wait) })

	c.checkNode(c.nodes[1], labelledBy("old"))
	sender.end("old")
	c.waitNode(c.nodes[1], notLabelledBy("old"))
}

// changeSenders replaces the gateways under steady requests.
func changeSenders(c *cluster) {
	c.needInstalled()
	leaving, joining := c.senderOn(c.nodes[1], "leaving"), c.senderOn(c.nodes[1], "joining")
	leaving.claims()

	failures := c.senderOn(c.nodes[0], ops).during("roll-", func() {
		c.upgrade(c.useSenders(ops, "joining"), wait)
		// Each call reaches either gateway.
		for range 4 {
			joining.claims()
			if out, _ := output(leaving.command("list")); !strings.Contains(out, "401") {
				c.t.Errorf("after helm has returned, a sender that it removed gets %q, want 401", out)
			}
		}
	})
	if len(failures) > 0 {
		c.t.Errorf("%d tries failed while the gateways were replaced", len(failures))
	}
}
