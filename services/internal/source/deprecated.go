package source

import "github.com/labelsync/labelsync/services/internal/plan"

// Deprecated: use Factory.
type Kind = Factory

// Deprecated: use plan.Budget.
type Budget = plan.Budget

// Deprecated: use plan.ParseBudget.
var ParseBudget = plan.ParseBudget
