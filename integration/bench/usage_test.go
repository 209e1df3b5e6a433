package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/labelsync/labelsync/integration/harness/process"
)

// running is a child process, or one in a container.
type running interface{ PID() int }

type pid int

func (p pid) PID() int { return int(p) }

type mebibytes float64

func (m mebibytes) String() string { return fmt.Sprintf("%.1f MiB", float64(m)) }

// peakMemory is the most that the process has had resident, the pages of its binary included.
func peakMemory(b *testing.B, p running) mebibytes {
	b.Helper()
	return memoryFigure(b, p, "VmHWM")
}

// binaryMemory is the part of the resident memory that the kernel can drop and read again.
func binaryMemory(b *testing.B, p running) mebibytes {
	b.Helper()
	return memoryFigure(b, p, "RssFile")
}

func memoryFigure(b *testing.B, p running, name string) mebibytes {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	must(b, err)
	_, rest, _ := strings.Cut(string(status), name+":")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	must(b, err)
	return mebibytes(kibibytes / 1024)
}

func cpuTime(b *testing.B, p running) (total time.Duration) {
	b.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
	must(b, err)
	// After the name come the state and ten more fields, then user and system time.
	const tick = 10 * time.Millisecond
	_, rest, _ := strings.Cut(string(stat), ") ")
	for _, field := range strings.Fields(rest)[11:13] {
		ticks, err := strconv.Atoi(field)
		must(b, err)
		total += time.Duration(ticks) * tick
	}
	return total
}

// cameToRest waits until the process has all but stopped using CPU, and done holds.
func cameToRest(b *testing.B, p running, done func() bool) bool {
	b.Helper()
	const window, idleUse = 500 * time.Millisecond, 10 * time.Millisecond
	for began := time.Now(); time.Since(began) < patience; {
		before := cpuTime(b, p)
		time.Sleep(window)
		if cpuTime(b, p)-before <= idleUse && done() {
			return true
		}
	}
	return false
}

// meterCPU returns a function that says what each process has spent on each of so many Nodes.
func meterCPU(b *testing.B, processes ...*process.Process) (perNode func(nodes int) string) {
	b.Helper()
	before := make([]time.Duration, len(processes))
	for i, p := range processes {
		before[i] = cpuTime(b, p)
	}
	return func(nodes int) string {
		parts := make([]string, len(processes))
		for i, p := range processes {
			parts[i] = fmt.Sprintf("%s %.2f", p.Name, (cpuTime(b, p)-before[i]).Seconds()*1000/float64(nodes))
		}
		return "CPU ms per Node: " + strings.Join(parts, ", ")
	}
}
