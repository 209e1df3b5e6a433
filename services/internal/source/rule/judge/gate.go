package judge

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// Tainted reports whether the Node has a taint that key covers.
func Tainted(node *corev1.Node, key plan.Key) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return key.Covers(plan.TaintKey(t.Key, t.Effect)) })
}

func (h *hearing) hearGate() {
	retaints := len(h.rule.Entries) > 0
	tainted := Tainted(h.Node, h.rule.Lifts)
	h.inForce = retaints && !tainted
	h.findJob()
	// Checks are run without the taint too, so that `for` is served when it comes late.
	verdict := h.all()
	switch {
	case verdict.err != nil && !tainted && !retaints:
		h.freeze(verdict.err.Error(), false)
		h.fail(verdict.err)
		return
	case verdict.err != nil:
		h.unknown(verdict.err)
		return
	}
	var s plan.Source
	if verdict.holds {
		h.addGate(true, "")
	} else {
		h.addGate(false, fmt.Sprintf("waiting until %.400s (%s)", verdict.failing.Text, verdict.failing.Path))
		s.Wants = h.retaint()
	}
	h.speak(s)
}

// retaint does not name a taint that the Node came with, which would cost a
// write, and be a conflict if the values differ.
func (h *hearing) retaint() []plan.Want {
	var wants []plan.Want
	for _, entry := range h.rule.Entries {
		// Another source's taint would go with that source, and be missing for one write.
		owns := func(source plan.RecordedSource) bool {
			recorded, _ := source.Entry(entry.Key)
			return recorded.Owned
		}
		if _, recorded := h.recorded.Entry(entry.Key); recorded || !Tainted(h.Node, entry.Key) || slices.ContainsFunc(h.Record.Sources, owns) {
			wants = append(wants, plan.Want{Entry: entry.Entry})
		}
	}
	return wants
}

func (h *hearing) addGate(open bool, waiting string) {
	if plan.CheckKey(plan.NodeGate, h.rule.Lifts) == nil {
		h.Findings.Gates = append(h.Findings.Gates, plan.Gate{Source: h.rule.ID, Taint: h.rule.Lifts, Open: open, Waiting: waiting, DryRun: h.rule.DryRun})
	}
}
