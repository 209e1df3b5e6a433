package cli

import (
	"context"
	"time"

	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/state"
)

// confirmTimeout is how long a running watcher gets to plan every Node with new controls.
const confirmTimeout = 30 * time.Second

func (s *session) editControls(ctx context.Context, found *inspect.Installation, edit func(*state.Controls)) (state.Controls, error) {
	controls, err := found.Store.EditControls(ctx, func(controls *state.Controls) error {
		edit(controls)
		return nil
	})
	if err != nil {
		return controls, s.home.Failed("writing the ConfigMap "+found.Namespace+"/"+state.Name(found.Instance), err)
	}
	return controls, nil
}

// confirmed waits until the watcher has planned every Node with the controls.
func (s *session) confirmed(ctx context.Context, found *inspect.Installation, controls state.Controls) bool {
	if found.Watcher == "" {
		return false
	}
	progress := s.notices.Progress("Waiting for the watcher", 0)
	defer progress.Stop()
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	return found.Store.WaitSeen(ctx, controls.Revision) == nil
}

func confirmation(found *inspect.Installation, confirmed bool) string {
	switch {
	case confirmed:
		return "The watcher has taken it up."
	case found.Watcher == "":
		return "No watcher is running; the next one will take it up."
	default:
		return "It is stored, but the watcher has not confirmed it yet."
	}
}

// refreshState is for a decision that the periodic summary is too old for.
func (s *session) refreshState(ctx context.Context, found *inspect.Installation) error {
	// An edit that changes nothing makes the watcher finish planning and write a new summary.
	controls, err := s.editControls(ctx, found, func(*state.Controls) {})
	if err != nil {
		return err
	}
	s.confirmed(ctx, found, controls)
	if found.State, err = found.Store.Read(ctx); err != nil {
		return s.home.Failed("reading the watcher's summary", err)
	}
	return nil
}
