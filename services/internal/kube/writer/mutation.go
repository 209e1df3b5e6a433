package writer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	// For this long after admission has undone a change, each write is tried in a dry run
	// first. It is far longer than the watcher's backoff, so that a retry writes nothing.
	dryRunPeriod = 10 * time.Minute
	// correctionAttempts bounds the races that a correction of the record may lose.
	correctionAttempts = 3

	mutator = "a mutating admission policy or webhook"
)

func (w *Writer) expectsMutation() bool {
	at := w.mutatedAt.Load()
	return at != nil && time.Since(*at) < dryRunPeriod
}

// findMutated returns a reason for each change that the API server accepted, but that its response lacks.
func (w *Writer) findMutated(response *corev1.Node, changes []plan.Change) map[plan.Key]string {
	mutated := map[plan.Key]string{}
	for _, change := range changes {
		switch value, present := plan.Lookup(response, change.Key); {
		case change.Action.Removes() && present:
			mutated[change.Key] = mutator + " keeps it on the Node"
		case change.Action.Removes():
		case !present:
			mutated[change.Key] = mutator + " drops it from the write"
		case value != change.Value:
			mutated[change.Key] = fmt.Sprintf("%s changes its value to %.100q", mutator, value)
		}
	}
	if len(mutated) > 0 {
		w.mutatedAt.Store(new(time.Now()))
	}
	return mutated
}

// checkResponse returns what has landed of a plan that the API server accepted,
// and takes what has not out of the record.
func (w *Writer) checkResponse(ctx context.Context, in plan.Input, sent plan.Plan, response *corev1.Node) Result {
	mutated := w.findMutated(response, sent.NodeChanges())
	result := Result{Plan: sent, Refused: union(in.Refused, mutated), ResourceVersion: response.ResourceVersion}
	result.Plan.Changes = nil
	undone := map[plan.Key]string{}
	for _, change := range sent.Changes {
		if reason, differs := mutated[change.Key]; differs {
			value, present := plan.Lookup(response, change.Key)
			if !present || change.Action.Removes() || change.Previous != nil && *change.Previous == value {
				undone[change.Key] = reason
				continue
			}
			// This write brought the other value, so it stays owned, and goes with its source.
			change.Value = value
		}
		result.Plan.Changes = append(result.Plan.Changes, change)
	}
	switch {
	case sent.RecordChanges && !hasRecord(response, in.Instance, sent):
		result.Plan.RecordChanges = false
		result.Refused[plan.RecordKey(in.Instance)] = mutator + " drops or changes the record or its seal"
	case len(undone) > 0:
		in.Refused = union(in.Refused, undone)
		corrected := plan.Compute(in)
		corrected.Changes = result.Plan.Changes
		// After a failure, the watcher's retry disowns what is missing.
		if w.correctRecord(ctx, in.Instance, response, corrected, undone) == nil {
			result.Plan = corrected
		}
	}
	return result
}

func hasRecord(node *corev1.Node, instance string, p plan.Plan) bool {
	return node.Annotations[plan.RecordKey(instance).Name] == p.RecordText && node.Labels[plan.SealKey(instance).Name] == p.Seal
}

// correctRecord replaces the record of written, the response to a write. It changes no
// entry, so it may follow the Node to a later version in which nothing that it depends on differs.
func (w *Writer) correctRecord(ctx context.Context, instance string, written *corev1.Node, corrected plan.Plan, undone map[plan.Key]string) error {
	if hasRecord(written, instance, corrected) {
		return nil
	}
	corrected.Changes, corrected.RecordChanges = nil, true
	dependsOn := union(undone, map[plan.Key]string{plan.RecordKey(instance): "", plan.SealKey(instance): ""})
	node := written
	for attempt := 1; ; attempt++ {
		_, err := w.send(ctx, plan.Input{Instance: instance, Node: node}, corrected, nil)
		if !errors.Is(err, ErrStale) || attempt == correctionAttempts {
			return err
		}
		// An empty dry run is the only read that the right to patch allows.
		if node, err = w.patch(ctx, written.Name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
			return err
		}
		if node.UID != written.UID || !agree(written, node, dependsOn) {
			return ErrStale
		}
	}
}

func agree(a, b *corev1.Node, keys map[plan.Key]string) bool {
	for key := range keys {
		value, present := plan.Lookup(a, key)
		if other, otherPresent := plan.Lookup(b, key); value != other || present != otherPresent {
			return false
		}
	}
	return true
}

func union(a, b map[plan.Key]string) map[plan.Key]string {
	both := make(map[plan.Key]string, len(a)+len(b))
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}
