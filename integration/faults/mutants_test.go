package faults_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/integration/faults/checker"
	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/binaries"
)

var mutantsFlag = flag.Bool("mutants", false, "run TestMutants, which builds labelsync once for each mutant")

// cut replaces some text in a file under services/internal. A mutant has one for each file that it changes.
type cut struct{ file, old, new string }

var mutants = []struct {
	name, violation string
	cuts            []cut
}{
	// A stale write undoes a rival's change or one of labelsync's own, whichever race comes first.
	{"no resourceVersion", checker.OnlyOurs + ": |" + checker.NeverBackwards + ": the ", []cut{{"kube/writer/request.go", `json:"resourceVersion"`, `json:"-"`}}},
	{"no uid", checker.NeverBackwards + ": a deleted Node was created again", []cut{{"kube/writer/request.go", `json:"uid"`, `json:"-"`}}},
	{"unknown is empty", checker.UnknownIsNotEmpty, []cut{{"plan/candidate.go", "s.Wants, s.Priority, s.Adopt = nil,", "s.State, s.Wants, s.Priority, s.Adopt = Active, nil,"}}},
	{"no seal", checker.OnlyOurs + ": .*/quarantine", []cut{{"plan/seal.go", "ok && sealOf(record) == seal {", "ok {"}}},
	{"no backoff", checker.NoFights, []cut{{"../watcher/drift.go", "writesBeforeBackoff = 5", "writesBeforeBackoff = 5000"}}},
	{"no precedence", checker.Shared + ": ", []cut{{"plan/candidate.go", "outranks(&a.Source, &b.Source)", "outranks(&b.Source, &a.Source)"}}},
	// The plan and the event that carries it each heed the label, so either would hide the loss of the other.
	{"no paused Nodes", checker.Paused + ": .* on a paused Node", []cut{{"plan/seal.go", `protectedDomain + "/paused"`, `protectedDomain + "/other"`}}},
	{"no paused sources", checker.Paused + ": .* went on to step", []cut{{"planner/policy_pause.go", "c.PauseOf(cluster, id); covered {", "c.PauseOf(cluster, id); covered && false {"}}},
	{"no lasting overrides", checker.Overridden + ": ", []cut{{"plan/resolve.go", "b.overrideOf(e.key); overridden {", "b.overrideOf(e.key); overridden && b.overrideStarts(e.key) {"}}},
	{"no damping", checker.NoLoops + ": ", []cut{{"../watcher/loops.go", "if !decision.notBefore.After(now) {", "if true {"}}},
	{"no hold after a restore", checker.NeverBackwards + ": the claim ", []cut{{"source/claims/evaluation.go", "findings.RequireApproval(result.source.ID, mayBeReleased)", ""}}},
	{"no maxNodes", checker.WithinNodeBudget + ": maxNodes", []cut{{"planner/nodebudget/account.go", "case full(b.MaxNodes, all.active-own.active):", "case false:"}}},
	{"no wait for the cordon", checker.Drained + ": a Pod went from an uncordoned Node", []cut{
		{"plan/drain.go", "if in.Prior.Version < drainVersion || !in.Node.Spec.Unschedulable {\n\t\treturn nil", runHeldDrains + "if !in.Node.Spec.Unschedulable {\nreturn running"},
		{"../watcher/drain_confirm.go", " || !node.Spec.Unschedulable", ""},
	}},
	{"no Eviction API", checker.Drained + ": a Pod was deleted past", []cut{{"../worker/evict.go", "if eviction.Force {", "if true {"}}},
	{"no deadline", checker.Drained + ": a Pod went, and no source", []cut{{"../watcher/drain_confirm.go", "evictionLifetime = 4 * time.Second", "evictionLifetime = time.Hour"}}},
}

const runHeldDrains = `for _, s := range in.Sources {
	for _, want := range s.Wants {
		if terms, err := ReadDrain(want.Value); err == nil && want.Key == DrainKey() && want.Mode == Held {
			running = append(running, RunningDrain{Source: s.ID, Terms: terms, Cause: s.Cause})
		}
	}
}
`

// TestMutants shows that the checker can fail: TestRaces must catch a labelsync
// that was built with one safeguard cut out of its source.
func TestMutants(t *testing.T) {
	if !*mutantsFlag {
		t.Skip("pass -mutants to run it")
	}
	for _, mutant := range mutants {
		t.Run(mutant.name, func(t *testing.T) {
			overlay := writeOverlay(t, mutant.cuts)
			goFlags, err := exec.CommandContext(t.Context(), "go", "env", "GOFLAGS").Output()
			harness.Must(t, err)

			races := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestRaces$/^cluster$", "-seed="+flag.Lookup("seed").Value.String())
			races.Env = append(os.Environ(), "GOFLAGS="+strings.TrimSpace(string(goFlags))+" -overlay="+overlay)
			output, _ := races.CombinedOutput()
			caught := regexp.MustCompile("(" + mutant.violation + ").*").Find(output)
			if caught == nil {
				t.Fatalf("the checker did not say %q:\n%s", mutant.violation, output)
			}
			t.Logf("caught: %s", caught)
		})
	}
}

// TestMutantsFitTheSource keeps them from going stale between the runs of TestMutants.
func TestMutantsFitTheSource(t *testing.T) {
	for _, mutant := range mutants {
		writeOverlay(t, mutant.cuts)
	}
}

// writeOverlay returns the file for go build -overlay.
func writeOverlay(t *testing.T, cuts []cut) string {
	t.Helper()
	root, err := binaries.Root()
	harness.Must(t, err)
	replace := map[string]string{}
	for _, c := range cuts {
		original := filepath.Join(root, "services", "internal", c.file)
		source, err := os.ReadFile(original)
		harness.Must(t, err)
		if count := strings.Count(string(source), c.old); count != 1 {
			t.Fatalf("%s has %s %d times, want once", c.file, c.old, count)
		}
		replace[original] = filepath.Join(t.TempDir(), "mutated.go")
		harness.Must(t, os.WriteFile(replace[original], []byte(strings.Replace(string(source), c.old, c.new, 1)), 0o600))
	}
	overlay := filepath.Join(t.TempDir(), "overlay.json")
	replacements, err := json.Marshal(struct{ Replace map[string]string }{replace})
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(overlay, replacements, 0o600))
	return overlay
}
