package source_test

import (
	"testing"

	"github.com/labelsync/labelsync/services/internal/source"
)

type (
	ours   int
	theirs int
)

func TestEachTypeHasItsOwnValue(t *testing.T) {
	var states source.NodeStates
	state := states.Add("n")
	*source.StateOf[ours](state) = 1
	if source.PeekState[theirs](state) != nil || *source.StateOf[theirs](state) != 0 || *source.PeekState[ours](states.Get("n")) != 1 {
		t.Error("the values of two types are mixed up")
	}
	if source.PeekState[ours](states.Get("missing")) != nil {
		t.Error("a missing Node has a value")
	}
}

func TestNodesMayGoDuringARange(t *testing.T) {
	var states source.NodeStates
	source.StateOf[ours](states.Add("a"))
	source.StateOf[ours](states.Add("b"))
	source.StateOf[theirs](states.Add("c"))
	for name := range source.AllStates[ours](&states) {
		states.Delete(name)
	}
	if states.Get("a") != nil || states.Get("b") != nil || states.Get("c") == nil {
		t.Error("want the Nodes with that type visited, and no other")
	}
}
