package process

import (
	"sync"

	"github.com/gofrs/flock"
)

// held keeps locks reachable, because the garbage collector would close their files.
var held sync.Map

// HoldUntilExit keeps a lock that was taken until this program ends.
func HoldUntilExit(lock *flock.Flock) { held.Store(lock, true) }
