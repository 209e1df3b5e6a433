package fleet

import (
	"bytes"
	"context"
)

// shift is one call of Serve. A nil one stands for none.
type shift struct {
	kubeconfig []byte
	// line is nil for the local cluster.
	line *line
	stop context.CancelFunc
	done chan struct{}
	err  error
}

func (c *Crew) begin(ctx context.Context, name string, kubeconfig []byte) (*shift, error) {
	s, config := &shift{kubeconfig: kubeconfig, done: make(chan struct{})}, c.config
	if name != Local {
		stated, err := parseKubeconfig(name, kubeconfig)
		if err != nil {
			return nil, err
		}
		if s.line, config, err = openLine(stated); err != nil {
			return nil, unusable(name, err.Error())
		}
	}
	ctx, s.stop = context.WithCancel(ctx)
	go func() {
		defer close(s.done)
		if s.line != nil {
			defer s.line.hangUp()
		}
		s.err = c.serve(ctx, name, config)
	}()
	return s, nil
}

// goesOnWith takes up new credentials for the same server, and reports whether the shift now uses that kubeconfig.
func (s *shift) goesOnWith(name string, kubeconfig []byte) bool {
	if s == nil || s.failure() != nil {
		return false
	}
	if bytes.Equal(s.kubeconfig, kubeconfig) {
		return true
	}
	stated, err := parseKubeconfig(name, kubeconfig)
	if err != nil || !s.line.reaches(stated) || s.line.signIn(stated) != nil {
		return false
	}
	s.kubeconfig = kubeconfig
	return true
}

// failure is the error with which Serve has returned.
func (s *shift) failure() error {
	if s == nil {
		return nil
	}
	select {
	case <-s.done:
		return s.err
	default:
		return nil
	}
}

func (s *shift) end() {
	if s != nil {
		s.stop()
		<-s.done
	}
}
