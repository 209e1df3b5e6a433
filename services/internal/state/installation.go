// Package state is the ConfigMap in which an installation keeps what must
// outlive NATS: its settings, operators' pauses and approvals, and the summary for status.
package state

// Installation is what the leading watcher runs with, so that commands can do as it does.
type Installation struct {
	Version  string          `json:"version"`
	DryRun   bool            `json:"dryRun,omitempty"`
	Fleet    bool            `json:"fleet,omitempty"`
	Machines MachineSettings `json:"machines"`
	NATS     NATS            `json:"nats"`
}

// NATS says where the installation's NATS is. It holds no credentials.
type NATS struct {
	// URLs is empty for an embedded server, whose address is in DataDir.
	URLs     []string `json:"urls,omitempty"`
	DataDir  string   `json:"dataDir,omitempty"`
	Replicas int      `json:"replicas"`
}
