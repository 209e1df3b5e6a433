package writer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// maxDryRuns is how many are spent on one source's entries, which may be hundreds
// and all refused. The write would otherwise time out, with the other sources' entries.
const maxDryRuns = 100

// findRefused halves the changes in dry runs until it knows which ones the API server refuses.
func (w *Writer) findRefused(ctx context.Context, in plan.Input, changes []plan.Change, whole refusalError) (map[plan.Key]string, error) {
	// Gates go last, because whether they open depends on the labels.
	changes = slices.Clone(changes)
	slices.SortStableFunc(changes, func(a, b plan.Change) int { return cmp.Compare(a.Source.String(), b.Source.String()) })
	var entries, gates []plan.Change
	in.Refused = map[plan.Key]string{}
	for _, change := range changes {
		in.Refused[change.Key] = whole.Error()
		if change.Action == plan.Lift {
			gates = append(gates, change)
		} else {
			entries = append(entries, change)
		}
	}
	s := search{writer: w, in: in, dryRuns: map[plan.SourceID]int{}}
	// If a write with no changes fails too, no entry is to blame.
	if err := s.try(ctx, nil); err != nil {
		return nil, err
	}
	if err := s.split(ctx, append(entries, gates...), whole); err != nil {
		return nil, err
	}
	return s.in.Refused, nil
}

// search starts with every change in in.Refused, and takes out those that pass.
type search struct {
	writer  *Writer
	in      plan.Input
	dryRuns map[plan.SourceID]int
}

// split takes changes that were refused together.
func (s *search) split(ctx context.Context, changes []plan.Change, refusal refusalError) error {
	if len(changes) == 1 {
		s.in.Refused[changes[0].Key] = refusal.Error()
		return nil
	}
	owner := changes[0].Source.Owner()
	if !slices.ContainsFunc(changes, func(c plan.Change) bool { return c.Source.Owner() != owner || c.Action == plan.Lift }) {
		if s.dryRuns[owner] += 2; s.dryRuns[owner] > maxDryRuns {
			for _, change := range changes {
				s.in.Refused[change.Key] = "too many of this source's entries are refused to try each alone: " + refusal.Error()
			}
			return nil
		}
	}
	for _, half := range [][]plan.Change{changes[:len(changes)/2], changes[len(changes)/2:]} {
		err := s.try(ctx, half)
		if refusal, refused := errors.AsType[refusalError](err); refused {
			err = s.split(ctx, half, refusal)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// try accepts the changes if they pass together with those accepted so far.
func (s *search) try(ctx context.Context, changes []plan.Change) error {
	candidate := s.in
	candidate.Refused = maps.Clone(s.in.Refused)
	for _, change := range changes {
		delete(candidate.Refused, change.Key)
	}
	if _, err := s.writer.send(ctx, candidate, plan.Compute(candidate), []string{metav1.DryRunAll}); err != nil {
		return err
	}
	s.in = candidate
	return nil
}
