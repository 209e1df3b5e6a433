package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// stage is the cluster and the installation that the scenes share.
type stage struct {
	plane   *kube.ControlPlane
	install *install.Installation
	// service is nil until the first scene starts labelsync.
	service *install.Service
}

func (s *stage) build(ctx context.Context) (err error) {
	fmt.Println("Starting a real etcd and kube-apiserver on loopback. The first run builds them, which takes minutes.")
	if _, err := binaries.Labelsync(); err != nil {
		return err
	}
	if s.plane, err = kube.Start(ctx); err != nil {
		return err
	}
	if err := s.plane.InstallUsualCRDs(ctx); err != nil {
		return err
	}
	if s.install, err = install.New(ctx, s.plane, ""); err != nil {
		return err
	}
	return s.plane.Create(ctx, fixture.Cluster(fixture.ClusterName))
}

func (s *stage) startLabelsync(ctx context.Context) (err error) {
	if s.service, err = s.install.Launch(ctx, install.All); err != nil {
		return err
	}
	return s.service.AwaitReady(ctx)
}

func (s *stage) strike() {
	if s.install != nil {
		s.install.Stop()
	}
	if s.plane != nil {
		s.plane.Stop()
	}
}

func (s *stage) logTail() string {
	if s.service == nil {
		return ""
	}
	return "\nThe end of labelsync's log:\n" + s.service.Tail(20)
}

// invite tells the user how to play with the cluster.
func (s *stage) invite(ctx context.Context) error {
	kubeconfig, err := s.plane.Kubeconfig(kube.Admin, s.plane.URL)
	if err != nil {
		return err
	}
	labelsync, err := binaries.Labelsync()
	if err != nil {
		return err
	}
	path := filepath.Dir(labelsync)
	if _, err := exec.LookPath("kubectl"); err != nil {
		kubectl, err := binaries.Kubectl.Path(ctx)
		if err != nil {
			return err
		}
		path += ":" + filepath.Dir(kubectl)
	}
	fmt.Printf(`
== Your turn

The cluster stays up until you press Ctrl-C. In another terminal:

  export KUBECONFIG=%q
  export PATH="%s:$PATH"
  kubectl label machine worker-2 node-role.kubernetes.io/ingress=
  kubectl label node batch-01 example.com/kernel=new --overwrite
  labelsync nodes
  tail -f %q
`, kubeconfig, path, s.service.LogFile)
	return nil
}
