package machine

import "github.com/labelsync/labelsync/services/internal/state"

// Deprecated: use state.MachinesIgnore.
const Ignore = state.MachinesIgnore
