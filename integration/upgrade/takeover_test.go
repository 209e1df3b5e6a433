package upgrade_test

import (
	"slices"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// Nothing but the binary changes at first: the permissions stay the release's
// throughout, and the CRDs until "labelsync install".
func TestTodayTakesOverFromARelease(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		crds, err := kube.ClusterAPICRDs("v1beta2")
		harness.Must(t, err)
		i := newInstallation(t, harness.NewPrivateCluster(t, crds...), released)
		// Today's services may ask for more, if they work without it.
		i.AllowNATSDenials = true
		var before, now outputs
		i.commands = released
		before.addJSON(i, "install")
		mark, use := i.roll(only(released), only(today))
		now.addJSON(i, "install")
		checkKept(t, "JSON field", before.fields, now.fields)
		i.checkNoWrites(mark, unfinishedNodes...)
		use()
	})
}

// The chart is upgraded before any Pod, so these run with today's permissions and CRDs.
// Each mix stores everything once, and once uses what another has stored.
func TestOldAndNewRunSideBySide(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		oldWatcher := mix{watcher: released, readers: []version{today}, commands: today}
		newWatcher := mix{watcher: today, readers: []version{released}, commands: released}
		both := []version{released, today}
		for name, step := range map[string]struct{ from, to mix }{
			"old watcher then new": {oldWatcher, newWatcher},
			"new watcher then old": {newWatcher, oldWatcher},
			"workers and gateways of both": {
				mix{watcher: released, readers: both, commands: released},
				mix{watcher: today, readers: both, commands: today},
			},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				_, use := newInstallation(t, harness.NewCluster(t), today).roll(step.from, step.to)
				use()
			})
		}
	})
}

func TestAllOpensTheEmbeddedStoreOfARelease(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		i := &installation{Env: harness.NewEnv(harness.NewCluster(t), nil), t: t}
		i.Create(fixture.Cluster(fixture.ClusterName))
		i.Grant(install.All, install.RightsIn(released.manifests(), install.All))
		i.admitSender()
		// Both versions must arrive at the same folder by themselves.
		i.Set("LABELSYNC_DATA_DIR=")
		all := i.startAll(released)
		use := i.storeAll(atRest...)
		i.Settle()
		all.Stop()

		mark := i.MarkAudit()
		i.startAll(today)
		// A gate lifts only once the rules and the claims have been read.
		i.Create(fixture.Machine("joined", nil), fixture.GatedNode("joined"))
		i.WaitNode("joined", is.Ungated())
		i.checkNoWrites(mark, "joined")
		use()
	})
}

func (i *installation) startAll(v version, settings ...string) *harness.Service {
	i.t.Helper()
	all := i.launch(v, install.All, settings...)
	all.WaitReady()
	i.commands, i.gateways = v, []*harness.Service{all}
	return all
}

// roll stores one of everything and changes the versions, which must write to no
// Node but those with unfinished work. The mark is from just before the change.
func (i *installation) roll(from, to mix) (mark kube.AuditMark, use func()) {
	i.t.Helper()
	i.start(from)
	use = i.storeAll(append(slices.Clone(atRest), storeUnfinished)...)
	mark = i.MarkAudit()
	i.start(to)
	i.waitFinished()
	i.checkNoWrites(mark, unfinishedNodes...)
	return mark, use
}

func (i *installation) checkNoWrites(since kube.AuditMark, except ...string) {
	i.t.Helper()
	i.Settle()
	for _, write := range i.RequestsSince(since).Where(harness.NodeWrites("")) {
		if !slices.Contains(except, write.Name) {
			i.t.Fatalf("the change of versions wrote to Node %s", write.Name)
		}
	}
}
