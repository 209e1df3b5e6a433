package checker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/faults/checker"
)

const sharedKey = "taint:shared:NoSchedule"

// history writes versions of one Node, on which the sources high and low may want their labels and a shared taint.
type history struct {
	*checker.Checker
	node      *corev1.Node
	high, low *checker.Source
	versions  int
}

func newHistory(name string) *history {
	h := &history{
		Checker: checker.New(checker.Standing{Shared: sharedKey, Greedy: checker.Greedy{Prefix: "greedy/", Scope: []string{"n"}, Looping: "n"}}),
		node:    &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}, Annotations: map[string]string{}}},
	}
	h.low, h.high = h.Source("low", []string{name}, "label:low"), h.Source("high", []string{name}, "label:high")
	h.Share(h.low, "label:low", 1)
	h.Share(h.high, "label:high", 0)
	h.rival()
	h.want(h.low, "low", "1")
	h.write("low=1", "shared=1")
	return h
}

func (h *history) want(source *checker.Source, key, value string) {
	source.Propose(checker.Wish{Nodes: []string{h.node.Name}, Entries: checker.Entries{"label:" + key: value}})()
}

// write is labelsync's. It takes KEY=VALUE and KEY-, as kubectl label does.
func (h *history) write(changes ...string) {
	for _, change := range changes {
		switch key, value, set := strings.Cut(strings.TrimSuffix(change, "-"), "="); {
		case key == "shared" && set:
			h.node.Spec.Taints = []corev1.Taint{{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}}
		case key == "shared":
			h.node.Spec.Taints = nil
		case set:
			h.node.Labels[key] = value
		default:
			delete(h.node.Labels, key)
		}
	}
	h.versions++
	h.node.Annotations[checker.Record] = fmt.Sprint(h.versions)
	h.Saw(h.node.DeepCopy())
}

func (h *history) rival(changes ...string) {
	h.node.Annotations[checker.Stamp] = fmt.Sprint(h.versions + 1)
	h.write(changes...)
}

func (h *history) mark(key string, until time.Time) {
	checker.MarkOverride(h.node, key, until)
	h.rival()
}

func (h *history) overrideShared(until time.Time) {
	h.mark(sharedKey, time.Time{})
	h.write("shared-")
	h.mark(sharedKey, until)
}

func (h *history) release(source *checker.Source) { source.Propose(checker.Wish{})() }

func TestCheckerJudgesHistories(t *testing.T) {
	later := time.Now().Add(time.Hour)
	for _, c := range []struct {
		name, violation string
		play            func(*history)
	}{
		{"a shared taint changes hands and goes with the last source", "", func(h *history) {
			h.want(h.high, "high", "2")
			h.write("high=2", "shared=2")
			h.release(h.high)
			h.write("high-")
			h.write("shared=1")
			h.release(h.low)
			h.write("low-", "shared-")
		}},
		{"a shared taint goes with the first source", checker.Shared, func(h *history) {
			h.want(h.high, "high", "2")
			h.write("high=2", "shared=2")
			h.release(h.high)
			h.write("high-", "shared-")
		}},
		{"a shared taint outlasts its sources", checker.Shared, func(h *history) {
			h.release(h.low)
			h.write("low-")
		}},
		{"the lower source wins", checker.Shared, func(h *history) {
			h.want(h.high, "high", "2")
			h.want(h.low, "low", "3")
			h.write("high=2", "low=3", "shared=3")
		}},
		{"a shared taint that a rival took is restored late", "", func(h *history) {
			h.rival("shared-")
			h.write()
			h.write("shared=1")
		}},
		{"a write that was under way lands in a pause, and the rest after it", "", func(h *history) {
			h.want(h.low, "low", "2")
			h.low.Pause()
			h.want(h.low, "low", "3")
			h.write("low=2", "shared=2")
			h.low.Resume()
			h.write("low=3", "shared=3")
		}},
		{"a paused source changes", checker.Paused, func(h *history) {
			h.low.Pause()
			h.release(h.low)
			h.write("low-", "shared-")
		}},
		{"a paused Node changes", checker.Paused, func(h *history) {
			h.rival(checker.PausedLabel + "=")
			h.want(h.low, "low", "2")
			h.write("low=2", "shared=2")
		}},
		{"an override works on a paused Node", "", func(h *history) {
			h.rival(checker.PausedLabel + "=")
			h.overrideShared(later)
		}},
		{"an overridden entry comes back early", checker.Overridden, func(h *history) {
			h.overrideShared(later)
			h.write("shared=1")
		}},
		{"an overridden entry comes back when the time is up", "", func(h *history) {
			h.overrideShared(time.Now())
			h.write("shared=1")
		}},
		{"an overridden entry comes back some writes after the end", "", func(h *history) {
			h.overrideShared(later)
			h.mark("", time.Time{})
			h.write()
			h.write("shared=1")
		}},
		{"a released claim comes back after a restore", checker.NeverBackwards, func(h *history) {
			h.release(h.low)
			h.write("low-", "shared-")
			h.low.Lost()
			h.write("low=1", "shared=1")
		}},
		{"the greedy sender's entries come and go", "", func(h *history) {
			h.write("greedy/a=1")
			h.write("greedy/a-")
		}},
		{"the greedy sender's entries push out another's", checker.UnknownIsNotEmpty, func(h *history) {
			h.write("greedy/a=1", "low-", "shared-")
		}},
		{"a loop is not damped", checker.NoLoops, func(h *history) {
			for range 1000 {
				h.write("greedy/a=1")
				h.write("greedy/a-")
			}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newHistory("n")
			c.play(h)
			err := h.Err()
			if err == nil {
				err = h.Damped(1)
			}
			if (err == nil) != (c.violation == "") || err != nil && !strings.HasPrefix(err.Error(), c.violation+": ") {
				t.Errorf("got %v, want the violation %q", err, c.violation)
			}
		})
	}
}

func TestGreedySenderMustStayInItsScope(t *testing.T) {
	h := newHistory("other")
	h.write("greedy/a=1")
	if err := h.Err(); err == nil || !strings.HasPrefix(err.Error(), checker.WithinScope) {
		t.Errorf("got %v, want the violation %q", err, checker.WithinScope)
	}
}

func TestSharedTaintMustEndWithTheWinnersValue(t *testing.T) {
	h := newHistory("n")
	h.want(h.high, "high", "2")
	h.write("high=2")
	const unmet = "high comes first with 2"
	if err := h.Converged(map[string]int{"n": 0}); !strings.Contains(fmt.Sprint(err), unmet) {
		t.Errorf("got %v, want %q", err, unmet)
	}
	h.write("shared=2")
	if err := h.Converged(map[string]int{"n": 0}); strings.Contains(fmt.Sprint(err), unmet) {
		t.Errorf("got %v after the value has landed", err)
	}
}
