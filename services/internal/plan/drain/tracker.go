package drain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	// StallAfter is how long a drain may make no progress before that is reported.
	StallAfter = time.Hour

	// Retries begin at firstRetry, and double up to their limit.
	firstRetry      = 500 * time.Millisecond
	maxBlockedRetry = 5 * time.Second
	maxFailedRetry  = 30 * time.Second
	// A Pod's failures are reported from this many in a row.
	reportFailures = 3
	// An attempt that is postponed this often in a row, which takes half a minute, counts as failing.
	reportPostponed = 60
	// podsNoted is how many of one drain's Pods get a note.
	podsNoted = 10
)

// Answer is how an attempt on a Pod ended.
type Answer uint8

// The answers.
const (
	// Accepted means that the Pod is terminating or gone.
	Accepted Answer = iota
	// Refused is the answer of a PodDisruptionBudget, or of admission. Only that lets forceAfter delete a Pod.
	Refused
	Failed
	// Postponed means that the attempt was made on facts that had changed.
	Postponed
)

// Tracker follows the running drains of one Node. All that it knows may be lost: evictions are then only tried again.
type Tracker struct {
	attempts map[types.UID]*attempt
	lows     map[plan.SourceID]low
}

type attempt struct {
	underWay                   bool
	retryAt                    time.Time
	tries, failures, postponed int
	refusal, failure           string
}

// low is the fewest steps that a drain has had left, and since when.
type low struct {
	steps int
	since time.Time
}

// Order is an attempt that is due.
type Order struct {
	Pod    *corev1.Pod
	Action Action
	Drain  plan.RunningDrain
}

// Report is what a Node's plan is told.
type Report struct {
	Progress map[plan.SourceID]plan.DrainProgress
	Notes    []plan.Note
}

// Equal reports whether the Node need not be planned again.
func (r Report) Equal(other Report) bool {
	return maps.Equal(r.Progress, other.Progress) && slices.Equal(r.Notes, other.Notes)
}

// Decision is what is to be done about a Node now.
type Decision struct {
	Report
	Orders []Order
	// PodsLeft counts a Pod once, however many drains wait for it.
	PodsLeft int
	// Recheck is when the same facts would give another Decision, or zero.
	Recheck time.Time
}

// Decide fills in the Node's Refusals itself. unknown says why its Pods may be out of date, and then nothing is due or finished.
func (t *Tracker) Decide(drains []plan.RunningDrain, node Node, unknown error, now time.Time) Decision {
	d := Decision{Report: Report{Progress: map[plan.SourceID]plan.DrainProgress{}}}
	node.Refusals = t.refusals(node.Pods)
	lows, strongest := map[plan.SourceID]low{}, map[types.UID]Order{}
	for _, running := range drains {
		note := func(reason plan.Reason, message string) {
			d.Notes = append(d.Notes, plan.Note{Reason: reason, Source: running.Source, Key: plan.DrainKey(), Message: message})
		}
		note(plan.ReasonDraining, "the Node's Pods are being evicted")
		if unknown != nil {
			d.Progress[running.Source] = plan.DrainProgress{Waiting: "blocked: " + unknown.Error()}
			note(plan.ReasonDrainBlocked, unknown.Error())
			if before, known := t.lows[running.Source]; known {
				lows[running.Source] = before
			}
			continue
		}
		progress := Evaluate(running, node, now)
		d.Progress[running.Source] = t.describe(progress, note)
		for _, pod := range progress.Left {
			if order, listed := strongest[pod.UID]; !listed || pod.Action > order.Action {
				strongest[pod.UID] = Order{pod.Pod, pod.Action, running}
			}
		}
		lowest, known := t.lows[running.Source]
		if !known || progress.Steps() < lowest.steps {
			lowest = low{progress.Steps(), now}
		}
		lows[running.Source] = lowest
		if stalls := lowest.since.Add(StallAfter); now.Before(stalls) {
			d.Recheck = plan.Earliest(d.Recheck, stalls)
		} else {
			note(plan.ReasonDrainStalled, "it has made no progress for an hour")
		}
		d.Recheck = plan.Earliest(d.Recheck, progress.Recheck)
	}
	t.lows, d.PodsLeft = lows, len(strongest)
	t.addOrders(&d, strongest, now)
	return d
}

// refusals also forgets the Pods that are gone.
func (t *Tracker) refusals(pods []*corev1.Pod) map[types.UID]string {
	kept, refusals := map[types.UID]*attempt{}, map[types.UID]string{}
	for _, pod := range pods {
		if a := t.attempts[pod.UID]; a != nil {
			kept[pod.UID], refusals[pod.UID] = a, a.refusal
		}
	}
	t.attempts = kept
	return refusals
}

func (t *Tracker) describe(progress Progress, note func(plan.Reason, string)) plan.DrainProgress {
	noted, failure := 0, ""
	for _, pod := range slices.Concat(progress.Left, progress.Returned) {
		if a := t.attempts[pod.UID]; a != nil && a.failures >= reportFailures && pod.Action != None {
			failure = cmp.Or(failure, a.failure)
		}
		if slices.Contains([]State{Blocked, Awaited, Stuck, Returned}, pod.State) && noted < podsNoted {
			noted++
			note(plan.ReasonDrainWaiting, fmt.Sprintf("Pod %s/%s: %s", pod.Namespace, pod.Name, pod.Reason))
		}
	}
	described := plan.DrainProgress{Empty: len(progress.Left) == 0, Waiting: progress.String()}
	if failure != "" {
		note(plan.ReasonDrainBlocked, "its evictions fail: "+failure)
		described.Waiting = "blocked: " + failure + "; " + described.Waiting
	}
	return described
}

func (t *Tracker) addOrders(d *Decision, strongest map[types.UID]Order, now time.Time) {
	for uid, order := range strongest {
		switch a := cmp.Or(t.attempts[uid], &attempt{}); {
		case order.Action == None, a.underWay:
		case now.Before(a.retryAt):
			d.Recheck = plan.Earliest(d.Recheck, a.retryAt)
		default:
			d.Orders = append(d.Orders, order)
		}
	}
	// Pods that keep being refused must not take the turn of those that were never tried.
	tries := func(o Order) int { return cmp.Or(t.attempts[o.Pod.UID], &attempt{}).tries }
	slices.SortFunc(d.Orders, func(a, b Order) int {
		return cmp.Or(cmp.Compare(tries(a), tries(b)), cmp.Compare(a.Pod.Namespace, b.Pod.Namespace), cmp.Compare(a.Pod.Name, b.Pod.Name))
	})
}

// Begin takes an Order of the latest Decision as under way. The Pod gets no other until End.
func (t *Tracker) Begin(pod types.UID) {
	t.attempts[pod] = cmp.Or(t.attempts[pod], &attempt{})
	t.attempts[pod].underWay = true
}

// End takes the answer to an attempt, with its cause if it was refused or failed.
func (t *Tracker) End(pod types.UID, answer Answer, cause string, now time.Time) {
	a := t.attempts[pod]
	if a == nil {
		return
	}
	earlier, limit := a.tries, maxBlockedRetry
	switch answer {
	case Accepted:
		// A terminating Pod gets no order. One that is still running then, as after a restore of etcd, does.
		*a = attempt{retryAt: now.Add(maxFailedRetry)}
		return
	case Refused:
		a.refusal, a.failures = cause, 0
	case Failed:
		earlier, limit = a.failures, maxFailedRetry
		a.failure, a.failures = cause, a.failures+1
	case Postponed:
		if a.postponed++; a.postponed >= reportPostponed {
			a.failure, a.failures = "the Node, the Pod or the drain's source keeps differing from what the watcher has seen", reportFailures
		}
		a.underWay, a.retryAt = false, now.Add(firstRetry)
		return
	}
	const maxDoublings = 10
	a.postponed = 0
	a.underWay, a.retryAt, a.tries = false, now.Add(min(firstRetry<<min(earlier, maxDoublings), limit)), a.tries+1
}
