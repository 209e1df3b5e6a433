// Package budgets carries the recommended NodeBudget into the binary, for doctor to suggest.
package budgets

import _ "embed"

// Brake is the manifest of a NodeBudget that halts a source which wants too many Nodes.
//
//go:embed brake.yaml
var Brake string
