package claim

import (
	"fmt"
	"net/netip"
	"regexp"
	"time"

	"github.com/labelsync/labelsync/services/internal/plan/address"
)

// Address is the target of a claim by address, and is zero for any other. Renewals keep it as it is.
// It is stored with the machine that the claim first matched, so that a renewal finds that machine again.
type Address struct {
	// Key is the normalized address.
	Key string `json:"key"`
	// Since is when the claim was set after it had ended, or had named something else. It is
	// zero if the store knew no earlier version, as after a loss: a Node's record then counts at any age.
	Since time.Time `json:"since,omitzero"`
}

// Continues reports whether a machine that matched earlier is still the claim's.
func (a Address) Continues(earlier Address) bool {
	return a.Key != "" && a.Key == earlier.Key && !earlier.Since.Before(a.Since)
}

// after returns the Address of a set that arrived at that time, and replaces current.
func (a Address) after(current *Version, arrived time.Time) Address {
	switch {
	case a.Key == "":
	case current.Ended(arrived), current.Claim != nil && current.Address.Key != a.Key:
		a.Since = arrived
	default:
		a.Since = current.Address.Since
	}
	return a
}

// Kubernetes does not validate a Node's addresses, and Windows allows '_' in a host name.
var hostName = regexp.MustCompile(`^[a-z0-9_][-a-z0-9_.]{0,252}$`)

func validateAddress(text string) error {
	if err := validateText(text, MaxTargetBytes); err != nil {
		return err
	}
	key := address.Normalize(text)
	if _, err := netip.ParseAddr(key); err != nil && !hostName.MatchString(key) {
		return fmt.Errorf("%.300q is not an IP address or a host name, with or without a port", text)
	}
	return nil
}

// HasAddress reports whether the claim names its Node by address.
func (v *Version) HasAddress() bool { return v.Address.Key != "" }

// HasAddress reports whether the progress is that of a claim by address.
func (p *Progress) HasAddress() bool { return p.Address.Key != "" }
