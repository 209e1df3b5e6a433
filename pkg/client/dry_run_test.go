package client_test

import (
	"errors"
	"testing"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/client"
)

func TestADryRunThatWasStoredIsAnError(t *testing.T) {
	sender, _ := play(t, stored)
	sender.DryRun = true
	if _, err := sender.Set(t.Context(), api.Claim{Name: "a"}); !errors.Is(err, client.ErrNoDryRun) {
		t.Errorf("got %v", err)
	}
}

func TestADryRunIsNotRepeated(t *testing.T) {
	sender, seen := play(t, hangUp, stored)
	sender.DryRun = true
	if _, err := sender.Set(t.Context(), api.Claim{Name: "a"}); err == nil || len(seen.bodies) != 1 {
		t.Errorf("got %v after %d requests", err, len(seen.bodies))
	}
}
