package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// Manages reports whether the instance has an entry in managedFields.
func Manages(meta *metav1.ObjectMeta, instance string) bool {
	return slices.ContainsFunc(meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == instance })
}

// Cleanup writes a plan from plan.Cleanup, and takes the instance out of
// managedFields. It never applies: an empty apply would drop every taint.
// landed is the Node's version after the plan's changes, also if an error followed them.
func (w *Writer) Cleanup(ctx context.Context, in plan.Input, result plan.Plan) (landed string, err error) {
	// The record must not go while an entry that it owns stays.
	if len(result.Changes) > 0 {
		if err := w.checkRemovals(ctx, in, result); err != nil {
			return "", err
		}
	}
	node, err := w.mergePatch(ctx, newRequest(in, result), nil)
	if err != nil {
		return "", err
	}
	landed = node.ResourceVersion
	if !Manages(&node.ObjectMeta, in.Instance) {
		return landed, nil
	}
	// A patch that changes the taints makes its manager the owner of the list.
	in.Node = node
	if node, err = w.mergePatch(ctx, newRequest(in, plan.Plan{}), nil); err == nil && Manages(&node.ObjectMeta, in.Instance) {
		err = errors.New("the API server kept labelsync in managedFields; an admission webhook may be changing each write")
	}
	return landed, err
}

func (w *Writer) checkRemovals(ctx context.Context, in plan.Input, result plan.Plan) error {
	response, err := w.mergePatch(ctx, newRequest(in, result), []string{metav1.DryRunAll})
	if err != nil {
		return err
	}
	mutated := w.findMutated(response, result.Changes)
	for _, change := range result.Changes {
		if reason, kept := mutated[change.Key]; kept {
			return fmt.Errorf("%s: %s", change.Key, reason)
		}
	}
	return nil
}

func (w *Writer) mergePatch(ctx context.Context, r request, dryRun []string) (*corev1.Node, error) {
	data, err := r.encodePatch()
	if err != nil {
		return nil, fmt.Errorf("encoding the write: %w", err)
	}
	return w.patch(ctx, r.before.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: r.manager, DryRun: dryRun})
}
