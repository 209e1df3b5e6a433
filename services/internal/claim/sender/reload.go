package sender

import (
	"bytes"
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Polling sees a change however it was made: in place, by rename, or by a kubelet's swap of links.
const pollEvery = 250 * time.Millisecond

// File is the senders file's last good version.
type File struct {
	path    string
	atStart []byte
	current atomic.Pointer[Set]
}

// Open reads the file. With an empty path there is only the built-in sender.
func Open(path string) (*File, error) {
	f := &File{path: path}
	if path == "" {
		f.current.Store(newSet(nil))
		return f, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	f.atStart = text
	return f, f.load(text)
}

// Current returns the senders in force.
func (f *File) Current() *Set { return f.current.Load() }

func (f *File) load(text []byte) error {
	set, err := Parse(text)
	if err == nil {
		f.current.Store(set)
	}
	return err
}

// Follow reloads the file until ctx ends, and reports how each change went.
func (f *File) Follow(ctx context.Context, report func(error)) {
	if f.path == "" {
		return
	}
	previous, tried := f.atStart, f.atStart
	unreadable := false
	wait.UntilWithContext(ctx, func(context.Context) {
		text, err := os.ReadFile(f.path)
		switch {
		case err != nil:
			if !unreadable {
				report(err)
			}
			unreadable = true
		case !bytes.Equal(text, previous):
			// Half a file can be valid and lack a sender's restrictions, so wait until it holds still.
			previous = text
		case unreadable || !bytes.Equal(text, tried):
			tried, unreadable = text, false
			report(f.load(text))
		}
	}, pollEvery)
}
