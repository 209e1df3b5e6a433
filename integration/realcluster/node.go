//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"text/template"

	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/integration/harness/pki"
)

//go:embed files
var files embed.FS

var templates = template.Must(template.ParseFS(files, "files/*"))

func render[T any](name string, data T) ([]byte, error) {
	var text bytes.Buffer
	err := templates.ExecuteTemplate(&text, name, data)
	return text.Bytes(), err
}

// provision writes what a Node keeps through a power cut. It sees the folder etc over the machine's.
func (c *cluster) provision(n node, authority *pki.Authority) error {
	var openFiles syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &openFiles); err != nil {
		return err
	}
	settings := struct {
		Node                            node
		DNS, CNIDir, PauseImage, Socket string
		MaxOpenFiles                    uint64
	}{n, dnsServiceIP, cniDir, pauseImage, containerdSocket, openFiles.Max}
	contents := map[string][]byte{
		// A missing image then asks nobody.
		"resolv.conf": []byte("nameserver 127.0.0.1\n"),
		"machine-id":  fmt.Appendf(nil, "%.16x\n", sha256.Sum256([]byte(n.Name))),
		"node/ca.crt": authority.Cert,
	}
	for _, name := range []string{"containerd.toml", "bridge.conflist", "kubelet.yaml", "kube-proxy.yaml"} {
		var err error
		if contents["node/"+name], err = render(name, settings); err != nil {
			return err
		}
	}
	var errs []error
	for _, dir := range []string{"etc/node", "lib", "log"} {
		errs = append(errs, os.MkdirAll(c.path(n.Name, dir), 0o750))
	}
	for name, content := range contents {
		errs = append(errs, os.WriteFile(c.path(n.Name, "etc", name), content, 0o600))
	}
	return errors.Join(append(errs,
		writeKubeconfig(c.path(n.Name, "etc/node/kubelet.kubeconfig"), authority, kube.Kubelet(n.Name)),
		writeKubeconfig(c.path(n.Name, "etc/node/kube-proxy.kubeconfig"), authority, kube.User{Name: "system:kube-proxy"}),
	)...)
}

// powerOn starts a Node's first process, which outlives this one.
func (c *cluster) powerOn(ctx context.Context, name string) error {
	n, err := findNode(name)
	if err != nil {
		return err
	}
	if _, err := c.nodePID(n); err == nil {
		return errors.New(name + " is on already")
	}
	log, err := os.Create(c.path(name, "log", "init.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(context.WithoutCancel(ctx), c.Self, stepNode, c.Dir, name)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = "/", log, log, []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=/run"}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid: true, Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	// The Node waits for the end of its input, by when it has its link.
	pluggedIn, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer pluggedIn.Close()
	if err := cmd.Start(); err != nil {
		return err
	}
	pid := cmd.Process.Pid
	return errors.Join(os.WriteFile(c.path(name, "pid"), []byte(strconv.Itoa(pid)), 0o600), plugIn(ctx, n, pid))
}

// powerOff takes the link away first, so that no connection is seen to close.
func (c *cluster) powerOff(ctx context.Context, name string) error {
	n, err := findNode(name)
	if err != nil {
		return err
	}
	pid, err := c.nodePID(n)
	if err != nil {
		return err
	}
	if err := errors.Join(unplug(ctx, n), syscall.Kill(pid, syscall.SIGKILL), os.Remove(c.path(name, "pid"))); err != nil {
		return err
	}
	return c.removeCgroups(ctx, n)
}

func (c *cluster) nodePID(n node) (int, error) {
	text, err := os.ReadFile(c.path(n.Name, "pid"))
	if err != nil {
		return 0, fmt.Errorf("%s is off: %w", n.Name, err)
	}
	return strconv.Atoi(string(text))
}

// nodeLogs returns the end of each log of each Node.
func (c *cluster) nodeLogs() string {
	var text strings.Builder
	paths, _ := filepath.Glob(c.path("*", "log", "*.log")) // The pattern is well formed.
	for _, path := range paths {
		content, _ := os.ReadFile(path) // An unreadable log shows as empty.
		lines := strings.SplitAfter(string(content), "\n")
		fmt.Fprintf(&text, "--- %s\n%s", path, strings.Join(lines[max(0, len(lines)-10):], ""))
	}
	return text.String()
}
