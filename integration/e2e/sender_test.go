package e2e_test

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/pkg/api"
)

// ops is the name and the token of the sender that every installation has.
const ops = "ops"

// sender runs ./sender in its Pod on one Node.
type sender struct {
	c          *cluster
	pod, token string
}

func (c *cluster) senderOn(node, token string) sender {
	c.t.Helper()
	return sender{c: c, pod: c.podOn(node, testNamespace, "app=sender"), token: token}
}

func (s sender) command(args ...string) *exec.Cmd {
	return s.c.command(kubectlPath, append([]string{"exec", "--stdin", "--namespace", testNamespace, s.pod, "--", "/sender", s.token}, args...)...)
}

// label has the Node labelled example.com/NAME=true, by a claim of that name.
func (s sender) label(node, name string) {
	s.c.t.Helper()
	s.set(api.Claim{Name: name, Node: api.ClaimTarget{Name: node}, Labels: map[string]string{"example.com/" + name: "true"}})
}

func (s sender) set(claim api.Claim) {
	s.c.t.Helper()
	data, err := json.Marshal(claim)
	harness.Must(s.c.t, err)
	s.c.run(s.command("set", string(data)))
}

func labelledBy(claim string) is.Check { return is.Labelled("example.com/"+claim, "true") }

func notLabelledBy(claim string) is.Check { return is.NotLabelled("example.com/" + claim) }

// end ends the claims whose names have the prefix.
func (s sender) end(prefix string) {
	s.c.t.Helper()
	s.c.run(s.command("end", prefix))
}

func (s sender) claims() []string {
	s.c.t.Helper()
	return strings.Fields(s.c.run(s.command("list")))
}

// during sends claims steadily while change runs, and requires that none is
// lost. It returns a line for each try that failed and had to be repeated.
func (s sender) during(prefix string, change func()) (failures []string) {
	c, node := s.c, s.c.nodes[0]
	c.t.Helper()
	var stdout, stderr strings.Builder
	cmd := s.command("steady", prefix, node)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	input, err := cmd.StdinPipe()
	harness.Must(c.t, err)
	defer input.Close()
	harness.Must(c.t, cmd.Start())
	c.waitNode(node, labelledBy(prefix+"0"))

	change()
	// The old Pods are still stopping when helm returns.
	c.waitPods(namespace, ownPods, podCount)

	harness.Must(c.t, input.Close())
	if err := cmd.Wait(); err != nil {
		c.t.Fatalf("the sender gave up: %v\n%s", err, &stderr)
	}
	sent, stored := strings.Fields(stdout.String()), s.claims()
	for i, name := range sent {
		if !slices.Contains(stored, name) {
			c.t.Errorf("the claim %s was accepted, and is lost", name)
		} else if i%10 == 0 {
			c.waitNode(node, labelledBy(name))
		}
	}
	s.end(prefix)
	c.waitNode(node, notLabelledBy(prefix+"0"))
	failures = slices.Collect(strings.Lines(stderr.String()))
	c.t.Logf("%d events were sent, and %d tries failed %q", len(sent), len(failures), failures)
	return failures
}
