// Package claim holds the rules for what outside systems ask for: which claims
// are valid, and which of two events counts. It has no client and no clock.
package claim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/plan"
)

const (
	// MaxNameBytes leaves room for a name that holds a cloud's resource ID.
	MaxNameBytes = 512
	// MaxTargetBytes limits a providerID, an instanceID, an address or a selector.
	MaxTargetBytes = 4096
	// MaxTTLBytes limits the text of a ttl, which is stored as it was written.
	MaxTTLBytes = 64
	// MaxEntries and MaxEntryBytes limit one claim. More would not fit in a Node's record.
	MaxEntries    = 500
	MaxEntryBytes = plan.MaxRecordBytes
	// MaxPerInventory is how many claims one replace may set.
	MaxPerInventory = 10_000
)

// ErrTooMany means that an inventory is over MaxPerInventory.
var ErrTooMany = fmt.Errorf("an inventory holds at most %d claims", MaxPerInventory)

// FieldError says which field of an event's data is bad.
type FieldError struct {
	// Field is a path such as claims[3].taints[0].effect.
	Field string
	Err   error
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Err.Error() }
func (e *FieldError) Unwrap() error { return e.Err }

func inField(field string, err error) error {
	if err == nil {
		return nil
	}
	if inner, nested := errors.AsType[*FieldError](err); nested {
		return &FieldError{field + "." + inner.Field, inner.Err}
	}
	return &FieldError{field, err}
}

// Validate returns a *FieldError for the claim's first fault, or nil.
func Validate(c api.Claim) error {
	_, ttlErr := ParseTTL(c.TTL)
	return cmp.Or(
		ValidateRelease(api.ClaimRelease{Name: c.Name, Cluster: c.Cluster}),
		inField("node", ValidateTarget(c.Node)),
		inField("ttl", ttlErr),
		inField("note", validateText(c.Note, MaxNoteBytes)),
		validateDrain(c.Drain),
		validateEntries(c),
	)
}

// ValidateRelease returns a *FieldError for the first fault, or nil.
func ValidateRelease(release api.ClaimRelease) error {
	if release.Name == "" {
		return inField("name", errors.New("is required"))
	}
	return cmp.Or(inField("name", validateText(release.Name, MaxNameBytes)), inField("cluster", validateCluster(release.Cluster)))
}

// ValidateReplace returns a *FieldError for the first fault, or nil. It may wrap ErrTooMany.
func ValidateReplace(inventory api.ClaimsReplace) error {
	if len(inventory.Claims) > MaxPerInventory {
		return inField("claims", ErrTooMany)
	}
	if err := cmp.Or(inField("prefix", validateText(inventory.Prefix, MaxNameBytes)), inField("cluster", validateCluster(inventory.Cluster))); err != nil {
		return err
	}
	indexes := make(map[ID]int, len(inventory.Claims))
	for i, c := range inventory.Claims {
		id := ID{Cluster: cmp.Or(inventory.Cluster, c.Cluster), Name: c.Name}
		err := Validate(c)
		if first, twice := indexes[id]; twice {
			err = inField("name", fmt.Errorf("claims[%d] has the same name", first))
		}
		if c.Cluster != "" && c.Cluster != id.Cluster {
			err = inField("cluster", fmt.Errorf("the inventory is for %s", inventory.Cluster))
		}
		if err != nil {
			return inField(fmt.Sprintf("claims[%d]", i), err)
		}
		indexes[id] = i
	}
	return nil
}

// ValidateTarget checks a claim's node.
func ValidateTarget(target api.ClaimTarget) error {
	given := slices.DeleteFunc([]string{target.Name, target.ProviderID, target.InstanceID, target.Address, target.Selector}, func(s string) bool { return s == "" })
	switch {
	case len(given) != 1:
		return errors.New("needs exactly one of name, providerID, instanceID, address and selector, not empty")
	case target.Name != "" && len(validation.IsDNS1123Subdomain(target.Name)) > 0:
		return inField("name", fmt.Errorf("%.300q is not a Node's name: use lower-case letters, digits, '-' and '.'", target.Name))
	case strings.Contains(target.InstanceID, "/"):
		return inField("instanceID", errors.New("holds a '/': give only what follows the last one, or use providerID"))
	case target.InstanceID != "":
		return inField("instanceID", validateText(target.InstanceID, MaxTargetBytes))
	case target.Address != "":
		return inField("address", validateAddress(target.Address))
	case target.Selector != "":
		return inField("selector", validateSelector(target.Selector))
	default:
		return inField("providerID", validateText(target.ProviderID, MaxTargetBytes))
	}
}

// ParseTTL returns zero for a claim that never expires.
func ParseTTL(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	if err := validateText(text, MaxTTLBytes); err != nil {
		return 0, err
	}
	ttl, err := time.ParseDuration(text)
	if err != nil || ttl <= 0 {
		return 0, fmt.Errorf("%.50q is not a duration above zero, such as 90s, 30m or 48h", text)
	}
	return ttl, nil
}

// Entries lists what the claim wants: labels and annotations by key, then taints, the cordon and the drain.
func Entries(c api.Claim) []plan.Entry {
	entries := make([]plan.Entry, 0, len(c.Labels)+len(c.Annotations)+len(c.Taints)+1)
	for _, key := range slices.Sorted(maps.Keys(c.Labels)) {
		entries = append(entries, plan.Entry{Key: plan.LabelKey(key), Value: c.Labels[key]})
	}
	for _, key := range slices.Sorted(maps.Keys(c.Annotations)) {
		entries = append(entries, plan.Entry{Key: plan.AnnotationKey(key), Value: c.Annotations[key]})
	}
	for _, taint := range c.Taints {
		entries = append(entries, plan.Entry{Key: plan.TaintKey(taint.Key, corev1.TaintEffect(taint.Effect)), Value: taint.Value})
	}
	if c.Cordon || c.Drain != nil {
		entries = append(entries, plan.Entry{Key: plan.CordonKey()})
	}
	if c.Drain != nil {
		entries = append(entries, plan.DrainEntry(*c.Drain))
	}
	return entries
}

func validateDrain(drain *api.Drain) error {
	if drain == nil {
		return nil
	}
	if _, err := plan.ParseDrain(*drain); err != nil {
		name, why, _ := strings.Cut(err.Error(), ": ")
		return inField("drain."+name, errors.New(why))
	}
	return nil
}

func validateEntries(c api.Claim) error {
	bytesLeft, entriesLeft := MaxEntryBytes, MaxEntries
	firstTaint := len(c.Labels) + len(c.Annotations)
	entries := Entries(c)
	for i, entry := range entries {
		bytesLeft, entriesLeft = bytesLeft-len(entry.Key.Name)-len(entry.Value), entriesLeft-1
		err := plan.ValidateEntry(plan.Sender, entry)
		switch {
		case err != nil:
		case bytesLeft < 0 || entriesLeft < 0:
			err = fmt.Errorf("a claim holds at most %d entries, and %d KiB of keys and values", MaxEntries, MaxEntryBytes>>10)
		case entry.Key.Kind == plan.Taint && slices.ContainsFunc(entries[firstTaint:i], func(e plan.Entry) bool { return e.Key == entry.Key }):
			err = errors.New("the claim names this key and effect twice")
		default:
			continue
		}
		return inField(fieldOf(entry, i-firstTaint), err)
	}
	return nil
}

func fieldOf(entry plan.Entry, taintIndex int) string {
	taint := fmt.Sprintf("taints[%d]", taintIndex)
	switch {
	case entry.Key.Kind == plan.Cordon, entry.Key.Kind == plan.Drain:
		return string(entry.Key.Kind)
	case entry.Key.Kind != plan.Taint:
		return fmt.Sprintf("%ss[%.400q]", entry.Key.Kind, entry.Key.Name)
	case plan.ValidateKey(plan.Sender, plan.TaintKey(entry.Key.Name, "")) != nil:
		return taint + ".key"
	case plan.ValidateEntry(plan.Sender, plan.Entry{Key: entry.Key}) != nil:
		return taint + ".effect"
	case plan.ValidateEntry(plan.Sender, entry) != nil:
		return taint + ".value"
	default:
		return taint
	}
}

// validateText keeps out what would do more than print on a terminal.
func validateText(text string, maxBytes int) error {
	if len(text) > maxBytes {
		return fmt.Errorf("is longer than %d bytes", maxBytes)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("%.100q holds a character that is not printable", text)
	}
	return nil
}

func validateSelector(text string) error {
	if err := validateText(text, MaxTargetBytes); err != nil {
		return err
	}
	selector, err := labels.Parse(text)
	if err != nil {
		return fmt.Errorf("is not a label selector: %w", err)
	}
	if selector.Empty() {
		return errors.New("is empty, which would match every Node")
	}
	return nil
}

func validateCluster(cluster string) error {
	if cluster != "" && !IsNamespacedName(cluster) {
		return fmt.Errorf("%.400q is not a Cluster's NAMESPACE/NAME", cluster)
	}
	return nil
}

// IsNamespacedName reports whether text is a valid NAMESPACE/NAME.
func IsNamespacedName(text string) bool {
	namespace, name, _ := strings.Cut(text, "/")
	return len(validation.IsDNS1123Label(namespace)) == 0 && len(validation.IsDNS1123Subdomain(name)) == 0
}
