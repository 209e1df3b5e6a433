package harness

import "k8s.io/apimachinery/pkg/util/version"

// NeedKubernetes skips the rest of the test if the API server is older than a feature that it uses.
func (c *Cluster) NeedKubernetes(since, feature string) {
	c.t.Helper()
	server, err := c.Client.Discovery().ServerVersion()
	Must(c.t, err)
	running, err := version.ParseGeneric(server.GitVersion)
	Must(c.t, err)
	if running.LessThan(version.MustParseGeneric(since)) {
		c.t.Skipf("%s needs Kubernetes %s, and this is %s", feature, since, running)
	}
}
