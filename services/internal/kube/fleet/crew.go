package fleet

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/ops/health"
)

// Secrets are polled by name, since watching them would take the right to list them all.
const (
	pollSecretEvery = 5 * time.Second
	secretTimeout   = 10 * time.Second
)

// Serve works on one cluster until ctx ends. It is called again when the cluster gets another address or CA.
type Serve func(ctx context.Context, cluster string, config *rest.Config) error

// Crew runs a Serve for each cluster, each at its own pace.
type Crew struct {
	settings Settings
	config   *rest.Config
	secrets  corev1client.SecretsGetter
	log      *slog.Logger
	serve    Serve
	running  sync.WaitGroup

	mu      sync.Mutex
	members map[string]*member
}

type member struct {
	stop     context.CancelFunc
	stopping bool
	done     chan struct{}
	health   *health.Check
}

// NewCrew takes the config of the KUBECONFIG cluster.
func NewCrew(s Settings, config *rest.Config, log *slog.Logger, serve Serve) (*Crew, error) {
	secrets, err := corev1client.NewForConfig(kube.Protobuf(config))
	if err != nil {
		return nil, err
	}
	return &Crew{settings: s, config: config, secrets: secrets, log: log, serve: serve, members: map[string]*member{}}, nil
}

// Set serves these clusters and no others, until ctx ends. It does not block.
func (c *Crew) Set(ctx context.Context, clusters []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, m := range c.members {
		if !slices.Contains(clusters, name) {
			m.stop()
			m.stopping = true
		}
	}
	for _, name := range clusters {
		if before := c.members[name]; c.settings.Covers(name) && (before == nil || before.stopping) {
			c.start(ctx, name, before)
		}
	}
}

func (c *Crew) start(ctx context.Context, name string, before *member) {
	ctx, stop := context.WithCancel(ctx)
	m := &member{stop: stop, done: make(chan struct{}), health: health.NewCheck(c.log.With("cluster", name), "joining the cluster")}
	c.members[name] = m
	c.running.Go(func() {
		defer close(m.done)
		if before != nil {
			<-before.done
		}
		c.keep(ctx, name, m.health)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.members[name] == m {
			delete(c.members, name)
		}
	})
}

// Wait returns once every cluster has been let go.
func (c *Crew) Wait() { c.running.Wait() }

// Serves reports whether the cluster is served, or still being let go.
func (c *Crew) Serves(cluster string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.members[cluster] != nil
}

// Problem says why the cluster cannot be joined, or returns nil.
func (c *Crew) Problem(cluster string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.members[cluster]; m != nil {
		return m.health.Err()
	}
	return nil
}

// keep serves one cluster with whatever credentials are current.
func (c *Crew) keep(ctx context.Context, name string, health *health.Check) {
	var current *shift
	defer func() { current.end() }()
	for {
		kubeconfig, err := c.credentials(ctx, name)
		if ctx.Err() != nil {
			return
		}
		failure := current.failure()
		// While the Secret merely cannot be read, the last credentials stay in use.
		if errors.Is(err, ErrNoCredentials) || err == nil && !current.goesOnWith(name, kubeconfig) {
			current.end()
			current = nil
			if err == nil {
				current, err = c.begin(ctx, name, kubeconfig)
			}
		}
		health.Set(errors.Join(err, failure))
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollSecretEvery):
		}
	}
}

func (c *Crew) credentials(ctx context.Context, name string) (kubeconfig []byte, err error) {
	if name == Local {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, secretTimeout)
	defer cancel()
	return readKubeconfig(ctx, c.secrets, name)
}
