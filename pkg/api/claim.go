package api

import "time"

// The CloudEvent types that change a sender's claims.
const (
	// ClaimSetType creates or wholly replaces a claim. Its data is a Claim.
	ClaimSetType = "io.labelsync.claim.set.v1"
	// ClaimReleaseType ends a claim. Its data is a ClaimRelease.
	ClaimReleaseType = "io.labelsync.claim.release.v1"
	// ClaimsReplaceType sets some claims and ends the rest. Its data is a ClaimsReplace.
	ClaimsReplaceType = "io.labelsync.claims.replace.v1"
)

// Claim is what a sender wants on some Nodes, until it is released or expires.
type Claim struct {
	// Name identifies the claim among its sender's, together with Cluster.
	Name string `json:"name"`
	// Cluster is NAMESPACE/NAME in a fleet, and empty otherwise.
	Cluster     string            `json:"cluster,omitempty"`
	Node        ClaimTarget       `json:"node"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Taints      []ClaimTaint      `json:"taints,omitempty"`
	Cordon      bool              `json:"cordon,omitempty"`
	// TTL is a duration such as "90s" or "2h", counted from the event's arrival. Empty never expires.
	TTL string `json:"ttl,omitempty"`
	// Priority decides between sources that want different values. The higher wins.
	Priority int32 `json:"priority,omitempty"`
	// Adopt takes over entries that were there first, and removes them when the claim ends.
	Adopt bool `json:"adopt,omitempty"`
	// Drain implies Cordon. The claim is applied once the drain has finished.
	Drain *Drain `json:"drain,omitempty"`
	// Note says why, in one line of at most 500 bytes. It is not put on Nodes.
	Note string `json:"note,omitempty"`
}

// ClaimTarget picks a claim's Nodes. Exactly one field is set. IDs match without regard to letter case.
type ClaimTarget struct {
	Name       string `json:"name,omitempty"`
	ProviderID string `json:"providerID,omitempty"`
	// InstanceID is the last path segment of a providerID.
	InstanceID string `json:"instanceID,omitempty"`
	// Address is an IP address or host name in a Node's status.addresses, or the first part of such a name.
	// A port is ignored. The claim stays with the machine that it first matched, through renewals.
	Address string `json:"address,omitempty"`
	// Selector is a label selector as kubectl -l takes it.
	Selector string `json:"selector,omitempty"`
}

// ClaimTaint is one taint of a Claim.
type ClaimTaint struct {
	Key   string `json:"key"`
	Value string `json:"value,omitempty"`
	// Effect is NoSchedule, PreferNoSchedule or NoExecute.
	Effect string `json:"effect"`
}

// ClaimRelease names a claim to end.
type ClaimRelease struct {
	Name    string `json:"name"`
	Cluster string `json:"cluster,omitempty"`
}

// ClaimsReplace is an inventory. It sets Claims, and ends the sender's other
// claims whose names start with Prefix.
type ClaimsReplace struct {
	Prefix string `json:"prefix"`
	// Cluster confines the inventory to one cluster of a fleet, and is the default for its claims.
	Cluster string  `json:"cluster,omitempty"`
	Claims  []Claim `json:"claims"`
	// Force allows ending more than 10 claims that are over a quarter of those under Prefix.
	Force bool `json:"force,omitempty"`
}

// ClaimState says how far a claim has come.
type ClaimState string

// The states of a claim.
const (
	// ClaimPending waits for a Node to join, for a write, or for its drain.
	ClaimPending ClaimState = "pending"
	// ClaimApplied means that each of the claim's Nodes shows all its entries.
	ClaimApplied ClaimState = "applied"
	// ClaimHeld is kept back by a budget, a pause, an override or the sender's nodeSelector.
	ClaimHeld ClaimState = "held"
	// ClaimConflict has an entry that loses to another value or is refused, or an ID or address that several Nodes have.
	ClaimConflict ClaimState = "conflict"
)

// ClaimStatus is a live claim as it is read back.
type ClaimStatus struct {
	Claim
	Sender string     `json:"sender"`
	State  ClaimState `json:"state"`
	// Reason explains a State other than applied.
	Reason string `json:"reason,omitempty"`
	// Nodes is how many Nodes the claim matches.
	Nodes int `json:"nodes"`
	// Event is the latest event that changed the claim, and Time its place in their order.
	Event EventRef  `json:"event"`
	Time  time.Time `json:"time"`
	// Expires is when the claim ends by its ttl or by a delayed release.
	Expires time.Time `json:"expires,omitzero"`
	// User is who gave the command, if one made that event.
	User string `json:"user,omitempty"`
}

// ClaimList is a sender's live claims, in order of cluster and name.
type ClaimList struct {
	Claims []ClaimStatus `json:"claims"`
}
