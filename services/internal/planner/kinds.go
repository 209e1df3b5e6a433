package planner

import (
	"context"

	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/claims"
	"github.com/labelsync/labelsync/services/internal/source/machine"
	"github.com/labelsync/labelsync/services/internal/source/rule"
)

// kinds lists every kind of source, in the order in which they are asked about a Node.
// Machines come first because others read them, and claims last because they read the gates.
func (o Options) kinds(ctx context.Context, common source.Options) []func() (source.Factory, error) {
	return []func() (source.Factory, error){
		func() (source.Factory, error) { return machine.Start(ctx, common, o.Settings.Machines) },
		func() (source.Factory, error) { return rule.Start(ctx, common, o.Overlay) },
		func() (source.Factory, error) { return claims.Start(ctx, common, o.LastClaimPosition) },
	}
}
