// Package install runs labelsync as real processes against a test's servers.
package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/labelsync/labelsync/integration/harness/binaries"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/chart"
	"github.com/labelsync/labelsync/integration/harness/kube"
	"github.com/labelsync/labelsync/integration/harness/process"
)

// Namespace holds an installation's Lease and state.
const Namespace = chart.Namespace

// Installation starts services that share one cluster and one NATS. A setting
// is a NAME=VALUE string, and a later one overrides an earlier one. Nothing is
// inherited from the caller's environment, so no test can reach a real cluster.
type Installation struct {
	// Server is the API server's URL as the services see it. It may be set to a proxy's.
	Server string
	// Settings are given to every service and command.
	Settings []string
	// Home is the home folder of every process.
	Home string
	// Binary, if set, is run in place of the one that is built from the checkout.
	Binary string
	// NATS, if set, gives each process that is pointed at it the chart's user for its command.
	NATS *broker.Broker

	plane *kube.ControlPlane
	id    int64

	mu      sync.Mutex
	granted map[Command]kube.Rights
	// instances are those, other than the default one, that each command has run as.
	instances map[Command][]string
	services  []*Service
}

var installations atomic.Int64

// New prepares an installation. With an empty natsURL only All can run.
func New(ctx context.Context, plane *kube.ControlPlane, natsURL string) (*Installation, error) {
	home, err := process.TempDir("home")
	if err != nil {
		return nil, err
	}
	settings := []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + home,
		"GORACE=halt_on_error=1",
		"LABELSYNC_NAMESPACE=" + Namespace,
		"LABELSYNC_DATA_DIR=" + filepath.Join(home, "data"),
		"LABELSYNC_OPS_ADDR=127.0.0.1:0",
		"LABELSYNC_GATEWAY_ADDR=127.0.0.1:0",
	}
	if dir := binaries.CoverDir(); dir != "" {
		settings = append(settings, "GOCOVERDIR="+dir)
	}
	if natsURL != "" {
		settings = append(settings, "LABELSYNC_NATS_URL="+natsURL)
	}
	return &Installation{
		Server: plane.URL, Settings: settings, Home: home,
		plane: plane, id: installations.Add(1), granted: map[Command]kube.Rights{}, instances: map[Command][]string{},
	}, plane.EnsureNamespace(ctx, Namespace)
}

// User returns the identity under which this installation runs a command.
func (i *Installation) User(command Command) kube.User {
	return kube.User{Name: fmt.Sprintf("labelsync-%d-%s", i.id, command)}
}

// Grant gives a command these rights in place of its usual ones, before or after its start.
func (i *Installation) Grant(ctx context.Context, command Command, rights kube.Rights) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.grant(ctx, command, rights)
}

func (i *Installation) grant(ctx context.Context, command Command, rights kube.Rights) error {
	i.granted[command] = rights
	return i.plane.Grant(ctx, i.User(command), Namespace, forInstances(rights, i.instances[command]))
}

// Launch starts a service, and does not wait for it to be ready. The first launch
// of a command needs the API server, unless Grant came before.
func (i *Installation) Launch(ctx context.Context, command Command, settings ...string) (*Service, error) {
	path, err := i.binary()
	if err != nil {
		return nil, err
	}
	env, err := i.environment(ctx, string(command), i.User(command), i.Server, settings)
	if err != nil {
		return nil, err
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if err := i.ensureRights(ctx, command, instanceOf(env)); err != nil {
		return nil, err
	}
	started, err := process.Start(fmt.Sprintf("%s-%d", command, len(i.services)+1), path, []string{string(command)}, env)
	if err != nil {
		return nil, err
	}
	service := &Service{Process: started, Command: command}
	i.services = append(i.services, service)
	return service, nil
}

func (i *Installation) binary() (string, error) {
	if i.Binary != "" {
		return i.Binary, nil
	}
	return binaries.Labelsync()
}

func (i *Installation) ensureRights(ctx context.Context, command Command, instance string) error {
	rights, current := i.granted[command]
	if !current {
		rights = Rights(command)
	}
	if instance != chart.Instance && !slices.Contains(i.instances[command], instance) {
		i.instances[command], current = append(i.instances[command], instance), false
	}
	if current {
		return nil
	}
	return i.grant(ctx, command, rights)
}

func (i *Installation) environment(ctx context.Context, natsUser string, user kube.User, server string, settings []string) ([]string, error) {
	kubeconfig, err := i.plane.Kubeconfig(user, server)
	env := slices.Concat([]string{"KUBECONFIG=" + kubeconfig}, i.Settings, settings)
	if err != nil || i.NATS == nil || lookUp(env, "LABELSYNC_NATS_URL") != i.NATS.URL() {
		return env, err
	}
	url, err := i.NATS.URLFor(ctx, instanceOf(env), natsUser)
	return append(env, "LABELSYNC_NATS_URL="+url), err
}

// instanceOf ignores a name that the product will refuse.
func instanceOf(env []string) string {
	if instance := lookUp(env, "LABELSYNC_INSTANCE"); len(validation.IsDNS1123Label(instance)) == 0 {
		return instance
	}
	return chart.Instance
}

func lookUp(env []string, name string) string {
	for _, setting := range slices.Backward(env) {
		if value, found := strings.CutPrefix(setting, name+"="); found {
			return value
		}
	}
	return ""
}

// Services returns every service launched so far, running or not.
func (i *Installation) Services() []*Service {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.services)
}

// exitPatience is how long a service gets to write its coverage. One that is frozen or cut off may not.
const exitPatience = 10 * time.Second

// Stop kills every service. If coverage is wanted it asks first, because a process writes that as it exits.
func (i *Installation) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), exitPatience)
	defer cancel()
	for _, service := range i.Services() {
		if binaries.CoverDir() != "" {
			_, _ = service.Terminate(ctx)
		}
		service.Kill()
	}
}

// Invocation is one run of an operator's command.
type Invocation struct {
	Args     []string
	Settings []string
	Stdin    io.Reader
}

// Result is the outcome of an Invocation.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Command prepares a run of labelsync as the cluster's administrator, for a caller
// that wants to stream its output.
func (i *Installation) Command(ctx context.Context, call Invocation) (*exec.Cmd, error) {
	path, err := i.binary()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, call.Args...)
	cmd.Stdin = call.Stdin
	if cmd.Env, err = i.environment(ctx, "cli", kube.Admin, i.plane.URL, call.Settings); err != nil {
		return nil, err
	}
	return cmd, process.Bind(cmd)
}

// Run runs labelsync to its end. An exit code other than 0 is not an error.
func (i *Installation) Run(ctx context.Context, call Invocation) (Result, error) {
	cmd, err := i.Command(ctx, call)
	if err != nil {
		return Result{}, err
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); ctx.Err() != nil || (err != nil && !errors.As(err, new(*exec.ExitError))) {
		return Result{}, fmt.Errorf("running labelsync %v: %w\n%s", call.Args, errors.Join(ctx.Err(), err), &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}, nil
}
