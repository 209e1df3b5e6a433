package bench

import (
	"slices"
	"testing"
	"time"
)

// atMost prints a figure beside its target. A miss fails nothing: it may be the machine's.
func atMost(b *testing.B, unit string, measured, target float64) {
	b.Helper()
	compare(b, unit, measured, "at most", target, measured <= target)
}

func atLeast(b *testing.B, unit string, measured, target float64) {
	b.Helper()
	compare(b, unit, measured, "at least", target, measured >= target)
}

func compare(b *testing.B, unit string, measured float64, bound string, target float64, met bool) {
	b.Helper()
	verdict := "met"
	if !met {
		verdict = "MISSED"
	}
	// The time of a whole benchmark is mostly its set-up.
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(measured, unit)
	b.Logf("%s: %.4g, target %s %g: %s", unit, measured, bound, target, verdict)
}

func ratio[T time.Duration | mebibytes](a, b T) float64 { return float64(a) / float64(b) }

type latencies []time.Duration

// percentile is by nearest rank.
func (l latencies) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(l))[(len(l)*p+99)/100-1]
}

func (l latencies) String() string {
	const shown = 10 * time.Microsecond
	return "p50 " + l.percentile(50).Round(shown).String() + ", p95 " + l.percentile(95).Round(shown).String()
}
