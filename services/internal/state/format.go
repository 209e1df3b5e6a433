package state

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/labelsync/labelsync/services/internal/plan/versioned"
)

// FormatVersion is the version of each of the ConfigMap's documents.
const FormatVersion = 1

const (
	installationKey = "installation.json"
	controlsKey     = "controls.json"
	summaryKey      = "summary.json"
)

// State is the ConfigMap's content. A part that is not there is zero.
type State struct {
	// Installed means that a watcher has published Installation.
	Installed    bool
	Installation Installation
	Controls     Controls
	Summary      Summary
	KnownBudgets []KnownBudget
	// Places are by cluster.
	Places map[string]Places
}

type document interface {
	Installation | Controls | Summary | []KnownBudget | Places
}

type envelope[T document] struct {
	Version int `json:"v"`
	Data    T   `json:"data"`
}

// Decode reads the data of the ConfigMap.
func Decode(data map[string]string) (state State, err error) {
	_, state.Installed = data[installationKey]
	if state.Installation, err = decode[Installation](data, installationKey); err != nil {
		return State{}, err
	}
	if state.Controls, err = decode[Controls](data, controlsKey); err != nil {
		return State{}, err
	}
	if state.KnownBudgets, err = decode[[]KnownBudget](data, nodeBudgetsKey); err != nil {
		return State{}, err
	}
	if state.Places, err = decodePlaces(data); err != nil {
		return State{}, err
	}
	state.Summary, err = decode[Summary](data, summaryKey)
	return state, err
}

func decode[T document](data map[string]string, key string) (T, error) {
	var wrapped envelope[T]
	text, present := data[key]
	if !present {
		return wrapped.Data, nil
	}
	err := versioned.Decode([]byte(text), &wrapped, &wrapped.Version, FormatVersion)
	if errors.Is(err, versioned.ErrNewer) {
		err = fmt.Errorf("it has version %d and this labelsync reads %d: upgrade it", wrapped.Version, FormatVersion)
	} else if errors.Is(err, versioned.ErrUnversioned) {
		err = fmt.Errorf("it has no version: expected \"v\": %d", FormatVersion)
	}
	if err != nil {
		var none T
		return none, fmt.Errorf("%s in the state ConfigMap: %w", key, err)
	}
	return wrapped.Data, nil
}

func encode[T document](value T) (string, error) {
	text, err := json.Marshal(envelope[T]{FormatVersion, value})
	return string(text), err
}
