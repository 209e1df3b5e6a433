package faults_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/install"
)

var (
	soakFlag   = flag.Duration("soak", 0, "run TestSoak for at least this long")
	faultsFlag = flag.Int("faults", 200, "the least number of faults in TestSoak")
)

// TestFaults goes through the faults once. It waits for takeovers and
// convergence without timing them, so that a busy machine cannot fail it.
func TestFaults(t *testing.T) {
	t.Parallel()
	seed := pickSeed(t)
	r := newRig(t, seed, 250*time.Millisecond)
	defer r.summarize()
	once := func(faults ...fault) (blows lane) {
		for i, f := range faults {
			blows = append(blows, f.blow(int(seed%6)+i, time.Second))
		}
		return blows
	}
	r.round(
		once(stopLeader, crashLeader),
		once(kill(install.Worker), kill(install.Worker)), once(kill(install.Gateway)),
		once(fillNATS, partitionNATSServer),
		once(slowWrites, expireWatches, failSources, hangSecondAPI),
	)
	r.round(
		once(freeze(install.Watcher)), once(freeze(install.Worker)), once(freeze(install.Gateway)),
		once(restoreNATS, loseNATSServer, loseQuorum),
		once(throttleAPI, failAPI, hangAPI),
	)
	r.round(once(wipeNATS), once(restartAPI))
	harness.Must(t, r.load.ReleaseGreedy(t.Context()))
}

// parts lists the faults of each part. Two faults of one part never overlap.
var parts = [][]fault{
	{kill(install.Watcher), freeze(install.Watcher)},
	{kill(install.Worker), freeze(install.Worker)},
	{kill(install.Gateway), freeze(install.Gateway)},
	{loseNATSServer, loseNATSServer, partitionNATSServer, moveNATSServer, loseQuorum, restartNATS, fillNATS, wipeNATS, restoreNATS},
	{restartAPI, hangAPI, throttleAPI, failAPI, failSources, expireWatches, slowWrites, hangSecondAPI},
}

// TestSoak draws overlapping faults at random, and enforces the deadlines.
func TestSoak(t *testing.T) {
	if *soakFlag == 0 {
		t.Skip("pass -soak DURATION to run it")
	}
	seed := pickSeed(t)
	r := newRig(t, seed, 500*time.Millisecond)
	defer r.summarize()
	dice := rand.New(rand.NewPCG(seed, seed))
	for round, began := 0, time.Now(); time.Since(began) < *soakFlag || r.faultCount() < *faultsFlag; round++ {
		// A takeover is promised only while NATS and the API server work.
		if round%5 == 0 {
			r.round(lane{{fault: stopLeader}})
			r.round(lane{{fault: crashLeader}})
		}
		r.round(drawLanes(dice)...)
	}
	for _, d := range deadlines {
		if worst := slices.Max(r.timings[d]); worst > d.limit {
			t.Errorf("%s took %s, want at most %s", d.what, worst, d.limit)
		}
	}
	harness.Must(t, r.load.ReleaseGreedy(t.Context()))
}

func drawLanes(dice *rand.Rand) (lanes []lane) {
	for _, part := range dice.Perm(len(parts))[:3+dice.IntN(3)] {
		var blows lane
		for spent := time.Duration(0); spent < 6*time.Second; spent += blows[len(blows)-1].length {
			f := parts[part][dice.IntN(len(parts[part]))]
			blows = append(blows, f.blow(dice.IntN(6), time.Duration(1+dice.IntN(4))*time.Second))
		}
		lanes = append(lanes, blows)
	}
	return lanes
}
