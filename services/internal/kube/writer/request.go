package writer

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/kube/fields"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// body is both an apply configuration and a merge patch. The generated apply
// types will not do: they drop the empty list that lifts the last taint.
type body struct {
	APIVersion string   `json:"apiVersion,omitempty"`
	Kind       string   `json:"kind,omitempty"`
	Metadata   bodyMeta `json:"metadata"`
	Spec       bodySpec `json:"spec,omitzero"`
}

type bodyMeta struct {
	Name string `json:"name"`
	// Without the UID, an apply would create a deleted Node again.
	UID             types.UID `json:"uid"`
	ResourceVersion string    `json:"resourceVersion"`
	// A nil value removes the key in a merge patch.
	Labels        map[string]*string          `json:"labels,omitempty"`
	Annotations   map[string]*string          `json:"annotations,omitempty"`
	ManagedFields []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
}

type bodySpec struct {
	Taints        *[]corev1.Taint `json:"taints,omitempty"`
	Unschedulable *bool           `json:"unschedulable,omitempty"`
}

// request is one plan as fields: each taint is folded into the whole list.
type request struct {
	manager       string
	before, after *corev1.Node
	// owned are the fields that labelsync holds after the write, and changed those that differ.
	owned, changed map[plan.Key]bool
	// managersKnown means that before has its managedFields. An apply, or a reset of them, needs that.
	managersKnown bool
}

func newRequest(in plan.Input, result plan.Plan) request {
	r := request{
		manager: in.Instance, before: in.Node, after: result.After(in),
		owned: map[plan.Key]bool{}, changed: map[plan.Key]bool{}, managersKnown: !in.ManagedFieldsOmitted,
	}
	own := func(entry plan.Entry) {
		if entry.Key.Kind == plan.Taint {
			return
		}
		// An entry that drifted while its source is frozen is not ours to set.
		if value, present := plan.Lookup(r.after, entry.Key); present && value == entry.Value {
			r.owned[entry.Key] = true
		}
	}
	for _, source := range result.Record.Sources {
		for _, entry := range source.Entries {
			if entry.Owned {
				own(entry.Entry)
			}
		}
	}
	own(plan.Entry{Key: plan.RecordKey(in.Instance), Value: result.RecordText})
	own(plan.Entry{Key: plan.SealKey(in.Instance), Value: result.Seal})
	for _, change := range result.NodeChanges() {
		r.changed[fields.Of(change.Key)] = true
	}
	if result.RecordChanges {
		r.changed[plan.RecordKey(in.Instance)], r.changed[plan.SealKey(in.Instance)] = true, true
	}
	return r
}

// encode returns an apply, unless the server would prune something other than what the plan removes.
func (r request) encode() (types.PatchType, []byte, error) {
	if sent, safe := r.applyFields(); safe && r.managersKnown {
		b := r.body(sent)
		b.APIVersion, b.Kind = "v1", "Node"
		data, err := json.Marshal(b)
		return types.ApplyPatchType, data, err
	}
	data, err := r.encodePatch()
	return types.MergePatchType, data, err
}

func (r request) encodePatch() ([]byte, error) {
	b := r.body(r.changed)
	if r.managersKnown {
		var err error
		if b.Metadata.ManagedFields, err = r.resetManagedFields(); err != nil {
			return nil, err
		}
	}
	return json.Marshal(b)
}

func (r request) isOurApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == r.manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// applyFields returns what an apply must send. An apply removes by leaving out,
// and the server then goes by managedFields, whatever the record says.
func (r request) applyFields() (sent map[plan.Key]bool, safe bool) {
	var ours fields.Set
	for _, entry := range r.before.ManagedFields {
		if r.isOurApply(entry) {
			if ours.Keys != nil {
				return nil, false
			}
			ours = fields.Parse(entry)
		}
	}
	sent = maps.Clone(r.owned)
	if r.changed[fields.TaintList] || ours.Keys[fields.TaintList] {
		sent[fields.TaintList] = true
	}
	parents := map[string]bool{}
	for key := range sent {
		parents[fields.Parent(key)] = true
	}
	for key := range ours.Keys {
		// Leaving out a parent's last field prunes the parent, with any field in it that has no manager.
		if !sent[key] && (!r.changed[key] || !parents[fields.Parent(key)]) {
			return nil, false
		}
	}
	removed := map[plan.Key]bool{}
	for key := range r.changed {
		if sent[key] {
			continue
		}
		if _, stays := plan.Lookup(r.after, key); stays || !ours.Keys[key] {
			return nil, false
		}
		removed[key] = true
	}
	return sent, !ours.Other && (len(removed) == 0 || !r.coOwned(removed))
}

// coOwned reports whether another manager may hold one of the keys.
func (r request) coOwned(keys map[plan.Key]bool) bool {
	for _, entry := range r.before.ManagedFields {
		if r.isOurApply(entry) {
			continue
		}
		if entry.APIVersion != "v1" {
			return true
		}
		for key := range fields.Parse(entry).Keys {
			if keys[key] {
				return true
			}
		}
	}
	return false
}

// resetManagedFields makes our entries match the record, so that later writes can be applies again.
func (r request) resetManagedFields() ([]metav1.ManagedFieldsEntry, error) {
	entries := slices.DeleteFunc(slices.Clone(r.before.ManagedFields), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == r.manager
	})
	if len(r.owned) > 0 {
		ours, err := fields.Applied(r.manager, slices.Collect(maps.Keys(r.owned)))
		return append(entries, ours), err
	}
	if len(entries) == 0 {
		// The server takes an empty list as "no change", and one empty entry as "clear".
		entries = make([]metav1.ManagedFieldsEntry, 1)
	}
	return entries, nil
}

func (r request) body(keys map[plan.Key]bool) body {
	b := body{Metadata: bodyMeta{
		Name: r.before.Name, UID: r.before.UID, ResourceVersion: r.before.ResourceVersion,
		Labels: map[string]*string{}, Annotations: map[string]*string{},
	}}
	for key := range keys {
		var value *string
		if text, present := plan.Lookup(r.after, key); present {
			value = &text
		}
		switch key.Kind {
		case plan.Label:
			b.Metadata.Labels[key.Name] = value
		case plan.Annotation:
			b.Metadata.Annotations[key.Name] = value
		case plan.Taint:
			b.Spec.Taints = new(append([]corev1.Taint{}, r.after.Spec.Taints...))
		case plan.Cordon:
			b.Spec.Unschedulable = &r.after.Spec.Unschedulable
		}
	}
	return b
}
