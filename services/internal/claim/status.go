package claim

import (
	"time"

	"github.com/labelsync/labelsync/pkg/api"
)

// Progress is what the watcher knows about one set or release of a claim.
type Progress struct {
	// ObservedGeneration is that of the version which this describes.
	ObservedGeneration time.Time `json:"of"`
	// State is applied, for a release, once no Node has the claim.
	State  api.ClaimState `json:"state"`
	Reason string         `json:"reason,omitempty"`
	Nodes  int            `json:"nodes,omitempty"`
	// ProviderID is that of the first machine that a claim by name or by address matched.
	ProviderID string `json:"met,omitempty"`
	// Node is the name of the Node that a claim by ID matched last, or one by address first.
	Node string `json:"node,omitempty"`
	// Address says to which renewals of a claim by address those two apply.
	Address Address `json:"address,omitzero"`
}

// Status is the read-back form of a version. Progress on another one does not count.
func Status(id ID, version *Version, progress *Progress) api.ClaimStatus {
	status := api.ClaimStatus{
		Claim: api.Claim{Name: id.Name, Cluster: id.Cluster}, Sender: id.Sender, State: api.ClaimPending, Reason: "no watcher that serves its cluster has planned it yet",
		Event: api.EventRef{Source: version.Cause.Source, ID: version.Cause.ID}, Time: version.At, Expires: version.Expires, User: version.Cause.User,
	}
	if version.Claim != nil {
		status.Claim = *version.Claim
	}
	if progress != nil && progress.ObservedGeneration.Equal(version.Generation()) {
		status.State, status.Reason, status.Nodes = progress.State, progress.Reason, progress.Nodes
	}
	return status
}
