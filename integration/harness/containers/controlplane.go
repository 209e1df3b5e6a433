package containers

import (
	"context"
	"fmt"
	"os"

	"github.com/labelsync/labelsync/integration/harness/containers/images"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/integration/harness/pki"
)

const (
	apiHost = "kube-apiserver"
	apiPort = 6443
	// APIServerURL is the API server's address on the network.
	APIServerURL = "https://" + apiHost + ":6443"
)

// ControlPlane is etcd and kube-apiserver in containers. Plane reaches it from the test.
type ControlPlane struct {
	Plane           *kube.ControlPlane
	Etcd, APIServer *Container

	// url is the API server's address on the network.
	url string
}

// Kubeconfig returns a kubeconfig for use on the network.
func (c *ControlPlane) Kubeconfig(user kube.User) ([]byte, error) {
	path, err := c.Plane.Kubeconfig(user, c.url)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// StartControlPlane returns a ready cluster with the CRDs of labelsync and of
// Cluster API. Any flags are added to those of kube-apiserver.
func (n *Network) StartControlPlane(ctx context.Context, flags ...string) (*ControlPlane, error) {
	return n.StartNamedControlPlane(ctx, "", flags...)
}

// StartNamedControlPlane begins its containers' names with prefix, so that a network can have several.
func (n *Network) StartNamedControlPlane(ctx context.Context, prefix string, flags ...string) (*ControlPlane, error) {
	etcdHost, host := prefix+"etcd", prefix+apiHost
	authority, err := pki.NewAuthority()
	if err != nil {
		return nil, err
	}
	serving, err := authority.IssueServer(host)
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{url: fmt.Sprintf("https://%s:%d", host, apiPort)}
	if c.Etcd, err = n.Run(ctx, Spec{Name: etcdHost, Image: images.Etcd, Args: []string{
		"--data-dir=/data/etcd", "--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=http://" + etcdHost + ":2379",
		"--unsafe-no-fsync", "--log-level=error",
	}}); err != nil {
		return nil, err
	}
	const key = FilesDir + "/serving.key"
	if c.APIServer, err = n.Run(ctx, Spec{
		Name: host, Image: images.APIServer, Ports: []int{apiPort},
		Files: map[string][]byte{"ca.crt": authority.Cert, "serving.crt": serving.Cert, "serving.key": serving.Key},
		Args: append([]string{
			"--etcd-servers=http://" + etcdHost + ":2379",
			"--service-cluster-ip-range=10.96.0.0/24",
			"--tls-cert-file=" + FilesDir + "/serving.crt",
			"--tls-private-key-file=" + key,
			"--client-ca-file=" + FilesDir + "/ca.crt",
			"--service-account-issuer=" + c.url,
			"--service-account-key-file=" + key,
			"--service-account-signing-key-file=" + key,
			"--authorization-mode=Node,RBAC",
			"--enable-admission-plugins=NodeRestriction",
			"--disable-admission-plugins=ServiceAccount",
		}, flags...),
	}); err != nil {
		return nil, err
	}
	if c.Plane, err = kube.Attach("https://"+c.APIServer.Address(apiPort), authority); err != nil {
		return nil, err
	}
	if err := c.AwaitReady(ctx); err != nil {
		return nil, err
	}
	return c, c.Plane.InstallUsualCRDs(ctx)
}

// AwaitReady returns once the API server has finished starting.
func (c *ControlPlane) AwaitReady(ctx context.Context) error {
	return c.APIServer.Until(ctx, "the API server to be ready", func() error { return c.Plane.Ready(ctx) })
}
