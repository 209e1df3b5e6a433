package fleet

import (
	"bytes"
	"context"
)

// clusterRun is one call of Serve. A nil one stands for none.
type clusterRun struct {
	kubeconfig []byte
	// transport is nil for the local cluster.
	transport *rotatingTransport
	cancel    context.CancelFunc
	done      chan struct{}
	err       error
}

func (m *Manager) startRun(ctx context.Context, name string, kubeconfig []byte) (*clusterRun, error) {
	r, config := &clusterRun{kubeconfig: kubeconfig, done: make(chan struct{})}, m.config
	if name != Local {
		parsed, err := parseKubeconfig(name, kubeconfig)
		if err != nil {
			return nil, err
		}
		if r.transport, config, err = newRotatingTransport(parsed); err != nil {
			return nil, unusable(name, err.Error())
		}
	}
	ctx, r.cancel = context.WithCancel(ctx)
	go func() {
		defer close(r.done)
		if r.transport != nil {
			defer r.transport.dialer.CloseAll()
		}
		r.err = m.serve(ctx, name, config)
	}()
	return r, nil
}

// tryRotate switches to new credentials for the same server, and reports whether the run now uses that kubeconfig.
func (r *clusterRun) tryRotate(name string, kubeconfig []byte) bool {
	if r == nil || r.failed() != nil {
		return false
	}
	if bytes.Equal(r.kubeconfig, kubeconfig) {
		return true
	}
	parsed, err := parseKubeconfig(name, kubeconfig)
	if err != nil || !r.transport.sameServer(parsed) || r.transport.rotate(parsed) != nil {
		return false
	}
	r.kubeconfig = kubeconfig
	return true
}

// failed is the error with which Serve has returned.
func (r *clusterRun) failed() error {
	if r == nil {
		return nil
	}
	select {
	case <-r.done:
		return r.err
	default:
		return nil
	}
}

func (r *clusterRun) stop() {
	if r != nil {
		r.cancel()
		<-r.done
	}
}
