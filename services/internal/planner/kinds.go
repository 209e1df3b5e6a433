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
func (o Options) kinds() []startFunc {
	return []startFunc{
		with(machine.Start, o.Settings.Machines),
		with(rule.Start, o.Overlay),
		with(claims.Start, o.LastClaimPosition),
	}
}

type startFunc func(context.Context, source.Options) (source.Factory, error)

// with gives a kind the options that are its alone.
func with[T any](start func(context.Context, source.Options, T) (source.Factory, error), own T) startFunc {
	return func(ctx context.Context, common source.Options) (source.Factory, error) {
		return start(ctx, common, own)
	}
}
