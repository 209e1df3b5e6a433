package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// RuleError says why a rule or gate in a Proposal would not work.
type RuleError struct {
	Source string `json:"source"`
	// Place is the file and document.
	Place   string `json:"place"`
	Message string `json:"message"`
}

// findRuleErrors gives an error for each rule in a Proposal that fails or never converges.
// The same in an applied rule is only a warning, so that it blocks no other rule's review.
func findRuleErrors(places map[plan.SourceID]string, r *rounds, problems []health.Problem) (errs []RuleError, warnings []string) {
	messages := map[plan.SourceID]string{}
	var looping []string
	for id, nodes := range r.loops() {
		messages[id] = fmt.Sprintf("it never settles: its entries would keep changing on %s: %s", phrase.Count(len(nodes), "Node"), phrase.Names(nodes))
		looping = append(looping, id.Describe())
	}
	if nodes := r.divergingNodes(); len(nodes) > 0 {
		slices.Sort(looping)
		warnings = append(warnings, fmt.Sprintf("%s would still be changing after %d writes, as sources undo each other (%s): %s",
			phrase.Count(len(nodes), "Node"), maxChanges, phrase.Names(looping), phrase.Names(nodes)))
	}
	for id, text := range notesBySource(r.plans, plan.ReasonInvalid) {
		messages[id] = "an entry is invalid " + text
	}
	for _, problem := range problems {
		if problem.Reason != health.ReasonEvaluationFailed {
			continue
		}
		if messages[problem.Source] = problem.Message; places[problem.Source] == "" {
			warnings = append(warnings, fmt.Sprintf("%s: %s", problem.Source, problem.Message))
		}
	}
	// Losing is what priority and adopt are for, so it may be meant.
	for id, text := range notesBySource(r.plans, plan.ReasonConflict) {
		if places[id] != "" {
			warnings = append(warnings, fmt.Sprintf("%s: another value wins %s", id, text))
		}
	}
	errs = []RuleError{}
	for id, message := range messages {
		if place := places[id]; place != "" {
			errs = append(errs, RuleError{Source: id.String(), Place: place, Message: message})
		}
	}
	slices.SortFunc(errs, func(a, b RuleError) int { return strings.Compare(a.Source, b.Source) })
	slices.Sort(warnings)
	return errs, warnings
}

// notesBySource counts the Nodes on which each source has such a note, and quotes the first.
func notesBySource(plans []nodePlan, reason plan.Reason) map[plan.SourceID]string {
	first, nodes := map[plan.SourceID]plan.Note{}, map[plan.SourceID][]string{}
	for _, p := range plans {
		for _, note := range p.result.Notes {
			if note.Reason != reason {
				continue
			}
			if nodes[note.Source] = append(nodes[note.Source], p.in.Node.Name); len(nodes[note.Source]) == 1 {
				first[note.Source] = note
			}
		}
	}
	texts := make(map[plan.SourceID]string, len(first))
	for id, note := range first {
		names := slices.Compact(nodes[id])
		note.Source = plan.SourceID{}
		texts[id] = fmt.Sprintf("on %s, such as %s: %s", phrase.Count(len(names), "Node"), names[0], note)
	}
	return texts
}
