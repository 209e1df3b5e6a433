package catalog

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// A deleted object's policy is remembered this long. The Nodes' records have it too, unless it was a late edit.
const rememberDeleted = 24 * time.Hour

// Entry is one compiled object.
type Entry struct {
	*spec.Rule
	UID        types.UID
	Generation int64
	// Unconfirmed says why this is only how the object was last seen.
	Unconfirmed error

	blanks field.ErrorList
}

// Overlaid reports whether the entry comes from a file, not from the cluster.
func (e Entry) Overlaid() bool { return e.UID == "" }

// Snapshot is what is known of one Type at one time. It does not change.
type Snapshot struct {
	Type Type
	// Entries are sorted by name.
	Entries []Entry
	// Incomplete says why an object that is not listed may exist all the same.
	Incomplete error
	// Listed means that the objects have been listed at some time, or their CRD is not installed.
	Listed  bool
	deleted map[string]deletion
}

type deletion struct {
	keep bool
	at   time.Time
}

// Keeps returns whether a deleted object asked for its entries to stay, or nil if its deletion was not seen.
func (s *Snapshot) Keeps(name string) *bool {
	if last, seen := s.deleted[name]; seen {
		return &last.keep
	}
	return nil
}

func (s *Snapshot) noteDeletion(name string, keep bool, now time.Time) {
	if s.deleted == nil {
		s.deleted = map[string]deletion{}
	}
	maps.DeleteFunc(s.deleted, func(_ string, d deletion) bool { return now.Sub(d.at) > rememberDeleted })
	s.deleted[name] = deletion{keep: keep, at: now}
}

func (s *Snapshot) equal(other *Snapshot) bool {
	return s.Listed == other.Listed && fmt.Sprint(s.Incomplete) == fmt.Sprint(other.Incomplete) &&
		slices.EqualFunc(s.Entries, other.Entries, func(a, b Entry) bool { return a.Rule == b.Rule && (a.Unconfirmed == nil) == (b.Unconfirmed == nil) })
}
