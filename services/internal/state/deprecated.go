package state

// Deprecated: use NodesNotSynced.
const NotReadYet = NodesNotSynced
