package eval

import (
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/check"
	"github.com/labelsync/labelsync/services/internal/source/rule/pick"
)

// askForSeat tells the rule's Table, if it has one, what its checks gave. picked is true for a rule without pick.
func (r *ruleEvaluation) askForSeat(result check.Result) (picked, decided bool) {
	if r.rule.Pick == nil {
		return true, true
	}
	if r.Seats == nil {
		return false, false
	}
	answer := r.Seats.Report(pick.Node{Name: r.Node.Name, UID: r.Node.UID, Labels: r.Node.Labels, Standing: r.standing(result), Recorded: r.recordedSeat})
	r.seat = answer.Seat
	// A watcher would make an Event of this for each Node.
	if r.Peek && result.Holds && answer.Decided {
		note := plan.Note{Reason: plan.ReasonPicked, Source: r.rule.ID, Message: answer.Explain()}
		if r.seat == nil {
			note.Reason = plan.ReasonNotPicked
		}
		r.Findings.Notes = append(r.Findings.Notes, note)
	}
	return r.seat != nil, answer.Decided
}

func (r *ruleEvaluation) standing(result check.Result) pick.Standing {
	// A paused Node can neither take the entries nor give them up.
	switch _, paused := r.Node.Labels[plan.PausedLabel]; {
	case kube.IsNotSynced(result.Err):
		return pick.NotSynced
	case result.Err != nil, paused:
		return pick.Unknown
	case result.Holds:
		return pick.Qualifies
	default:
		return pick.Fails
	}
}

// awaitSeat changes nothing on a Node that may or may not be picked. Its clearAfter runs on.
func (r *ruleEvaluation) awaitSeat() {
	r.freeze("its pick waits for the other Nodes to be planned", true)
	r.Findings.Provisional = true
	key := timerKey{rule: r.rule.ID}
	if t, evaluated := r.Timers[key]; evaluated {
		r.keepTimer(key, t)
	}
}
