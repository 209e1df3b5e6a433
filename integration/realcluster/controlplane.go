//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/integration/harness/pki"
	"github.com/labelsync/labelsync/integration/harness/process"
)

// initControlPlane is the first process of the cluster. The kernel kills all others when it ends.
func initControlPlane(ctx context.Context, description string, program []string) error {
	c := &cluster{}
	if err := errors.Join(requireInit(stepControlPlane), json.Unmarshal([]byte(description), c)); err != nil {
		return err
	}
	start := time.Now()
	// /proc is still the machine's.
	outerPID, err := os.Readlink("/proc/self")
	if err != nil {
		return err
	}
	if err := mountAll(private("/"), fresh("proc", "/proc"), fresh("tmpfs", c.Dir)); err != nil {
		return err
	}
	if err := errors.Join(
		os.WriteFile(c.path(clusterFile), []byte(description), 0o600), os.Mkdir(c.path("tmp"), 0o700), os.Setenv("TMPDIR", c.path("tmp")),
	); err != nil {
		return err
	}
	if err := c.boot(ctx); err != nil {
		return fmt.Errorf("starting the cluster: %w\n%s", err, c.nodeLogs())
	}
	fmt.Printf("The cluster is up after %s.\n", time.Since(start).Round(time.Second))

	settings := []string{
		"TMPDIR=" + c.path("tmp"),
		"KUBECONFIG=" + c.path("admin.kubeconfig"),
		"LABELSYNC_E2E_KUBECONFIG=" + c.path("admin.kubeconfig"),
		"LABELSYNC_E2E_LOAD_IMAGE=" + c.command(stepLoad),
		"LABELSYNC_E2E_POWER_OFF=" + c.command(stepPowerOff),
		"LABELSYNC_E2E_POWER_ON=" + c.command(stepPowerOn),
	}
	if len(program) == 0 {
		fmt.Printf("Ctrl-C ends it. To enter it:\nnsenter --target %s --net --mount --pid --wd env '%s' bash\n", outerPID, strings.Join(settings, "' '"))
		interrupted, stop := signal.NotifyContext(ctx, os.Interrupt, unix.SIGTERM)
		defer stop()
		<-interrupted.Done()
		return nil
	}
	cmd := exec.CommandContext(ctx, program[0], program[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, append(os.Environ(), settings...)
	return cmd.Run()
}

func (c *cluster) command(step string) string { return c.Self + " " + step + " " + c.Dir }

func (c *cluster) boot(ctx context.Context) error {
	if err := connectControlPlane(ctx); err != nil {
		return err
	}
	authority, err := pki.NewAuthority()
	if err != nil {
		return err
	}
	plane, err := c.startControlPlane(ctx, authority)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if err := c.provision(n, authority); err != nil {
			return err
		}
		if err := c.powerOn(ctx, n.Name); err != nil {
			return err
		}
	}
	if err := c.loadSystemImages(ctx); err != nil {
		return err
	}
	return c.installAddons(ctx, plane)
}

func (c *cluster) startControlPlane(ctx context.Context, authority *pki.Authority) (*kube.ControlPlane, error) {
	serving, servingErr := authority.IssueServer("kubernetes.default.svc", net.ParseIP(controlPlaneIP), net.ParseIP(apiServiceIP))
	toKubelets, clientErr := authority.Issue("kube-apiserver", kube.Admin.Groups...)
	caFile, _, caErr := authority.Write(c.Dir, "ca")
	certFile, keyFile, certErr := serving.Write(c.Dir, "serving")
	clientCertFile, clientKeyFile, clientCertErr := toKubelets.Write(c.Dir, "kubelet-client")
	if err := errors.Join(servingErr, clientErr, caErr, certErr, clientCertErr,
		writeKubeconfig(c.path("admin.kubeconfig"), authority, kube.Admin),
		writeKubeconfig(c.path("manager.kubeconfig"), authority, kube.User{Name: "system:kube-controller-manager"}),
		writeKubeconfig(c.path("scheduler.kubeconfig"), authority, kube.User{Name: "system:kube-scheduler"}),
	); err != nil {
		return nil, err
	}
	plane, err := kube.Attach(apiServerURL, authority)
	if err != nil {
		return nil, err
	}

	if _, err := c.start(binaries.Etcd, "--data-dir="+c.path("etcd"), "--log-level=error"); err != nil {
		return nil, err
	}
	apiServer, err := c.start(binaries.APIServer,
		"--etcd-servers=http://127.0.0.1:2379",
		"--advertise-address="+controlPlaneIP,
		"--service-cluster-ip-range="+serviceRange,
		"--tls-cert-file="+certFile,
		"--tls-private-key-file="+keyFile,
		"--client-ca-file="+caFile,
		"--kubelet-client-certificate="+clientCertFile,
		"--kubelet-client-key="+clientKeyFile,
		"--kubelet-preferred-address-types=InternalIP",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+keyFile,
		"--service-account-signing-key-file="+keyFile,
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=NodeRestriction",
	)
	if err != nil {
		return nil, err
	}
	if err := apiServer.Until(ctx, "the API server to be ready", func() error { return plane.Ready(ctx) }); err != nil {
		return nil, err
	}
	_, managerErr := c.start(binaries.ControllerManager,
		"--kubeconfig="+c.path("manager.kubeconfig"), "--leader-elect=false", "--secure-port=0",
		"--use-service-account-credentials",
		"--service-account-private-key-file="+keyFile,
		"--root-ca-file="+caFile,
		"--flex-volume-plugin-dir="+c.path("flex-volumes"),
		"--node-monitor-period=1s",
		"--node-monitor-grace-period=15s",
		// As before 1.37, the update of a StatefulSet then waits for each Pod, also while all are down.
		"--feature-gates=MaxUnavailableStatefulSet=false",
	)
	_, schedulerErr := c.start(binaries.Scheduler, "--kubeconfig="+c.path("scheduler.kubeconfig"), "--leader-elect=false", "--secure-port=0")
	return plane, errors.Join(managerErr, schedulerErr)
}

func (c *cluster) start(program binaries.Pinned, flags ...string) (*process.Process, error) {
	return process.Start(program.String(), c.Programs[program.String()], flags, nil)
}

func writeKubeconfig(path string, authority *pki.Authority, user kube.User) error {
	pair, err := authority.Issue(user.Name, user.Groups...)
	if err != nil {
		return err
	}
	return clientcmd.WriteToFile(kube.NewKubeconfig(apiServerURL, authority.Cert, pair), path)
}
