// Package kube runs a real etcd and kube-apiserver on loopback, and observes and
// steers them. There is no kubelet and no controller manager.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/pki"
	"github.com/labelsync/labelsync/integration/harness/process"
)

// ControlPlane is one cluster. Its clients and methods act as Admin.
type ControlPlane struct {
	// URL is the API server's address, which a restart keeps.
	URL       string
	Authority *pki.Authority
	Client    kubernetes.Interface
	Dynamic   dynamic.Interface
	// APIServer is the current kube-apiserver process.
	APIServer *process.Process

	dir     string
	etcd    *process.Process
	apiArgs []string
}

// Start runs a control plane with no CRDs, and returns once it is ready. Any
// flags are added to those of kube-apiserver.
func Start(ctx context.Context, flags ...string) (*ControlPlane, error) {
	dir, err := process.TempDir("controlplane")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{dir: dir}
	if err := c.start(ctx, flags); err != nil {
		c.Stop()
		return nil, fmt.Errorf("starting a control plane: %w", err)
	}
	return c, nil
}

func (c *ControlPlane) start(ctx context.Context, flags []string) (err error) {
	if c.Authority, err = pki.NewAuthority(); err != nil {
		return err
	}
	etcdURL, err := c.startEtcd(ctx)
	if err != nil {
		return err
	}
	address, err := process.ReserveAddress(ctx)
	if err != nil {
		return err
	}
	c.URL = "https://" + address
	if c.apiArgs, err = c.configureAPIServer(address, etcdURL); err != nil {
		return err
	}
	c.apiArgs = slices.Concat(c.apiArgs, policyFlags(), flags)
	if err := c.connect(); err != nil {
		return err
	}
	return c.StartAPIServer(ctx)
}

// Attach returns the clients of an API server that runs elsewhere and trusts
// authority. The result has no processes and no audit log.
func Attach(url string, authority *pki.Authority) (*ControlPlane, error) {
	dir, err := process.TempDir("controlplane")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{URL: url, Authority: authority, dir: dir}
	return c, c.connect()
}

func (c *ControlPlane) connect() error {
	config, err := c.Config(Admin)
	if err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return err
	}
	c.Client, err = c.ClientFor(Admin)
	return err
}

func (c *ControlPlane) startEtcd(ctx context.Context) (url string, err error) {
	path, err := binaries.Etcd.Path(ctx)
	if err != nil {
		return "", err
	}
	client, clientErr := process.ReserveAddress(ctx)
	peer, peerErr := process.ReserveAddress(ctx)
	if err := errors.Join(clientErr, peerErr); err != nil {
		return "", err
	}
	c.etcd, err = process.Start("etcd", path, []string{
		"--data-dir=" + filepath.Join(c.dir, "etcd"),
		"--listen-client-urls=http://" + client,
		"--advertise-client-urls=http://" + client,
		"--listen-peer-urls=http://" + peer,
		"--initial-advertise-peer-urls=http://" + peer,
		"--initial-cluster=default=http://" + peer,
		"--unsafe-no-fsync",
		"--log-level=error",
	}, nil)
	if err != nil {
		return "", err
	}
	return "http://" + client, c.etcd.Until(ctx, "etcd to be healthy", func() error {
		_, err := process.Get(ctx, client, "/health")
		return err
	})
}

// configureAPIServer writes the API server's files and returns its flags.
func (c *ControlPlane) configureAPIServer(address, etcdURL string) ([]string, error) {
	serving, err := c.Authority.Issue("kube-apiserver")
	if err != nil {
		return nil, err
	}
	host, port, addressErr := net.SplitHostPort(address)
	caFile, _, caErr := c.Authority.Write(c.dir, "ca")
	certFile, keyFile, servingErr := serving.Write(c.dir, "serving")
	policyFile := filepath.Join(c.dir, "audit-policy.yaml")
	policyErr := os.WriteFile(policyFile, []byte(auditPolicy), 0o600)
	return []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=" + host,
		"--advertise-address=" + host,
		"--secure-port=" + port,
		"--endpoint-reconciler-type=none", // it refuses a loopback address
		"--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file=" + certFile,
		"--tls-private-key-file=" + keyFile,
		"--client-ca-file=" + caFile,
		"--service-account-issuer=" + c.URL,
		"--service-account-key-file=" + keyFile,
		"--service-account-signing-key-file=" + keyFile,
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=NodeRestriction",
		"--disable-admission-plugins=ServiceAccount", // no controller makes the default one
		"--allow-privileged",
		"--audit-policy-file=" + policyFile,
		"--audit-log-path=" + c.auditPath(),
		"--audit-log-maxsize=100000", // megabytes: rotation would break offsets
	}, errors.Join(addressErr, caErr, servingErr, policyErr)
}

// StartAPIServer brings the API server back after StopAPIServer, with its data.
func (c *ControlPlane) StartAPIServer(ctx context.Context) error {
	path, err := binaries.APIServer.Path(ctx)
	if err != nil {
		return err
	}
	if c.APIServer, err = process.Start("kube-apiserver", path, c.apiArgs, nil); err != nil {
		return err
	}
	return c.APIServer.Until(ctx, "the API server to be ready", func() error { return c.Ready(ctx) })
}

// Ready returns nil if the API server has finished starting.
func (c *ControlPlane) Ready(ctx context.Context) error {
	api := c.Client.CoreV1().RESTClient()
	if err := api.Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return err
	}
	return api.Get().Resource("namespaces").Name("default").Do(ctx).Error()
}

// StopAPIServer kills the API server, and leaves etcd running.
func (c *ControlPlane) StopAPIServer() { c.APIServer.Kill() }

// Stop ends the control plane and deletes its data.
func (c *ControlPlane) Stop() {
	for _, server := range []*process.Process{c.APIServer, c.etcd} {
		if server != nil {
			server.Kill()
		}
	}
	_ = os.RemoveAll(c.dir) // What stays goes with the scratch folder.
}
