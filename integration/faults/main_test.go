// Package faults_test shows that labelsync keeps its promises while its parts fail.
package faults_test

import (
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/labelsync/labelsync/integration/harness"
)

// newTerm is what a watcher logs as it takes the Lease.
const newTerm = `"msg":"leading"`

// clusterNames are those of a fleet's two clusters. The first is the management cluster too.
var clusterNames = []string{"first", "second"}

var seedFlag = flag.Uint64("seed", 0, "the seed of the workload and the faults; 0 picks one")

func TestMain(m *testing.M) { harness.Main(m) }

func pickSeed(t *testing.T) uint64 {
	t.Helper()
	seed := *seedFlag
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e9)
	}
	t.Logf("seed %d", seed)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("to make the same choices again, pass -seed %d", seed)
		}
	})
	return seed
}
