package containers

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/labelsync/labelsync/integration/harness/containers/images"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// The ports of a labelsync service.
const (
	OpsPort     = 9090
	GatewayPort = 8080
)

// Stack is a cluster and a NATS on one network, on which services can be launched.
type Stack struct {
	*Network
	*ControlPlane
	NATS *NATS
	// Settings and Files are given to every service launched from now on.
	Settings []string
	Files    map[string][]byte
	// MemoryBytes has the Spec's field for each command.
	MemoryBytes map[install.Command]int64

	launched atomic.Int64
}

// NewStack starts the servers, and no service of labelsync.
func NewStack(t testing.TB, config NATSConfig) *Stack {
	t.Helper()
	s := &Stack{Network: NewNetwork(t), Files: map[string][]byte{}}
	group, ctx := errgroup.WithContext(t.Context())
	group.Go(func() (err error) {
		if s.ControlPlane, err = s.StartControlPlane(ctx); err != nil {
			return err
		}
		return s.Plane.EnsureNamespace(ctx, install.Namespace)
	})
	group.Go(func() (err error) {
		s.NATS, err = s.StartNATS(ctx, config)
		return err
	})
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	return s
}

// Launch starts a service with its usual rights and further NAME=VALUE settings,
// and does not wait for it.
func (s *Stack) Launch(ctx context.Context, command install.Command, settings ...string) (*Container, error) {
	name := fmt.Sprintf("%s-%d", command, s.launched.Add(1))
	user := kube.User{Name: "labelsync-" + name}
	if err := s.Plane.Grant(ctx, user, install.Namespace, install.Rights(command)); err != nil {
		return nil, err
	}
	kubeconfig, err := s.Kubeconfig(user)
	if err != nil {
		return nil, err
	}
	spec := Spec{
		Name: name, Image: images.Labelsync, Args: []string{string(command)},
		Files: maps.Clone(s.Files), Ports: []int{OpsPort, GatewayPort}, MemoryBytes: s.MemoryBytes[command],
		Settings: []string{
			"KUBECONFIG=" + FilesDir + "/kubeconfig",
			"LABELSYNC_NAMESPACE=" + install.Namespace,
			"LABELSYNC_NATS_URL=" + s.NATS.URLFor(string(command)),
			fmt.Sprint("LABELSYNC_NATS_REPLICAS=", min(3, len(s.NATS.Servers))),
		},
	}
	spec.Settings = append(append(spec.Settings, s.Settings...), settings...)
	spec.Files["kubeconfig"] = kubeconfig
	return s.Run(ctx, spec)
}

// Start launches one service for each command, and returns them once all are ready.
func (s *Stack) Start(ctx context.Context, commands ...install.Command) ([]*Container, error) {
	services := make([]*Container, len(commands))
	group, ctx := errgroup.WithContext(ctx)
	for i, command := range commands {
		group.Go(func() (err error) {
			if services[i], err = s.Launch(ctx, command); err != nil {
				return err
			}
			return services[i].AwaitPage(ctx, OpsPort, "/readyz")
		})
	}
	return services, group.Wait()
}
