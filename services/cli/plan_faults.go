package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// ruleError says why a rule or gate in the files would not work.
type ruleError struct {
	Source string `json:"source"`
	// Place is the file and document.
	Place   string `json:"place"`
	Message string `json:"message"`
}

func joinRuleErrors(ruleErrors []ruleError) error {
	var errs []error
	for _, e := range ruleErrors {
		errs = append(errs, fmt.Errorf("%s, %s: %s", e.Place, e.Source, e.Message))
	}
	return errors.Join(errs...)
}

// findFaults gives an error for each rule in the files that fails or never settles.
// The same in an applied rule is only a warning, so that it blocks no other rule's review.
func findFaults(files *ruleFiles, s *simulation, problems []health.Problem) (errs []ruleError, warnings []string) {
	faults := map[plan.SourceID]string{}
	var looping []string
	for id, nodes := range s.loops() {
		faults[id] = fmt.Sprintf("it never settles: its entries would keep changing on %s: %s", output.Count(len(nodes), "Node"), someNames(nodes))
		looping = append(looping, id.Describe())
	}
	if nodes := s.unsettledNodes(); len(nodes) > 0 {
		slices.Sort(looping)
		warnings = append(warnings, fmt.Sprintf("%s would still be changing after %d writes, as sources undo each other (%s): %s",
			output.Count(len(nodes), "Node"), maxChanges, someNames(looping), someNames(nodes)))
	}
	for id, text := range notesBySource(s.outlooks, plan.ReasonInvalid) {
		faults[id] = "an entry is invalid " + text
	}
	for _, problem := range problems {
		if problem.Reason != health.ReasonEvaluationFailed {
			continue
		}
		if faults[problem.Source] = problem.Message; files.placeOf(problem.Source) == "" {
			warnings = append(warnings, fmt.Sprintf("%s: %s", problem.Source, problem.Message))
		}
	}
	// Losing is what priority and adopt are for, so it may be meant.
	for id, text := range notesBySource(s.outlooks, plan.ReasonConflict) {
		if files.placeOf(id) != "" {
			warnings = append(warnings, fmt.Sprintf("%s: another value wins %s", id, text))
		}
	}
	errs = []ruleError{}
	for id, message := range faults {
		if place := files.placeOf(id); place != "" {
			errs = append(errs, ruleError{Source: id.String(), Place: place, Message: message})
		}
	}
	slices.SortFunc(errs, func(a, b ruleError) int { return strings.Compare(a.Source, b.Source) })
	slices.Sort(warnings)
	return errs, warnings
}

// notesBySource counts the Nodes on which each source has such a note, and quotes the first.
func notesBySource(outlooks []outlook, reason plan.Reason) map[plan.SourceID]string {
	first, nodes := map[plan.SourceID]plan.Note{}, map[plan.SourceID][]string{}
	for _, o := range outlooks {
		for _, note := range o.result.Notes {
			if note.Reason != reason {
				continue
			}
			if nodes[note.Source] = append(nodes[note.Source], o.in.Node.Name); len(nodes[note.Source]) == 1 {
				first[note.Source] = note
			}
		}
	}
	texts := make(map[plan.SourceID]string, len(first))
	for id, note := range first {
		names := slices.Compact(nodes[id])
		note.Source = plan.SourceID{}
		texts[id] = fmt.Sprintf("on %s, such as %s: %s", output.Count(len(names), "Node"), names[0], note)
	}
	return texts
}
