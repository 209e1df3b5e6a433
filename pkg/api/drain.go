package api

// EveryPod, as a Drain's Skip or Await, picks all Pods.
const EveryPod = "*"

// Drain wants a claim's Nodes cordoned and empty. Its Pods go through the Eviction API, which cannot be undone.
type Drain struct {
	// Skip picks the Pods that stay, as kubectl -l takes it.
	Skip string `json:"skip,omitempty"`
	// Await picks the Pods that are left to finish by themselves.
	Await string `json:"await,omitempty"`
	// ForceAfter is a duration such as "2h", counted from the cordon. Blocked and awaited Pods are then deleted. Empty is never.
	ForceAfter string `json:"forceAfter,omitempty"`
}

// PodEvictedType is the CloudEvent type that follows each Pod that a drain has
// evicted or deleted. Its data is a PodEvicted, and its subject the Node's name.
const PodEvictedType = "io.labelsync.pod.evicted.v1"

// PodEvicted says which drain took a Pod off its Node.
type PodEvicted struct {
	// Cluster is NAMESPACE/NAME in a fleet, and empty otherwise.
	Cluster   string `json:"cluster,omitempty"`
	Node      string `json:"node"`
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// UID is the Pod's.
	UID string `json:"uid"`
	// Forced means that the Pod was deleted after forceAfter, whatever its PodDisruptionBudget allowed.
	Forced bool `json:"forced,omitempty"`
	// Source is rule/NAME or sender/NAME. It and the rest are as in an EntryChange.
	Source string    `json:"source"`
	Claim  string    `json:"claim,omitempty"`
	Event  *EventRef `json:"event,omitempty"`
	Note   string    `json:"note,omitempty"`
	User   string    `json:"user,omitempty"`
}
