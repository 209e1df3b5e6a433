package fleet

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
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

// Manager runs a Serve for each cluster, each at its own pace.
type Manager struct {
	settings Settings
	config   *rest.Config
	secrets  corev1client.SecretsGetter
	log      *slog.Logger
	serve    Serve
	running  sync.WaitGroup

	mu       sync.Mutex
	clusters map[string]*managedCluster
}

type managedCluster struct {
	stop     context.CancelFunc
	stopping bool
	done     chan struct{}
	health   *health.Check
}

// NewManager takes the config of the KUBECONFIG cluster.
func NewManager(s Settings, config *rest.Config, log *slog.Logger, serve Serve) (*Manager, error) {
	secrets, err := corev1client.NewForConfig(kube.Protobuf(config))
	if err != nil {
		return nil, err
	}
	return &Manager{settings: s, config: config, secrets: secrets, log: log, serve: serve, clusters: map[string]*managedCluster{}}, nil
}

// Set serves these clusters and no others, until ctx ends. It does not block.
func (m *Manager) Set(ctx context.Context, names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, cluster := range m.clusters {
		if !slices.Contains(names, name) {
			cluster.stop()
			cluster.stopping = true
		}
	}
	for _, name := range names {
		if previous := m.clusters[name]; m.settings.Covers(name) && (previous == nil || previous.stopping) {
			m.start(ctx, name, previous)
		}
	}
}

func (m *Manager) start(ctx context.Context, name string, previous *managedCluster) {
	ctx, stop := context.WithCancel(ctx)
	cluster := &managedCluster{stop: stop, done: make(chan struct{}), health: health.NewCheck(m.log.With("cluster", name), "joining the cluster")}
	m.clusters[name] = cluster
	m.running.Go(func() {
		defer close(cluster.done)
		if previous != nil {
			<-previous.done
		}
		m.run(ctx, name, cluster.health)
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.clusters[name] == cluster {
			delete(m.clusters, name)
		}
	})
}

// Wait returns once every cluster has stopped.
func (m *Manager) Wait() { m.running.Wait() }

// Serves reports whether the cluster is served, or still stopping.
func (m *Manager) Serves(name string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.clusters[name] != nil
}

// Err says why the cluster cannot be joined, or returns nil.
func (m *Manager) Err(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if cluster := m.clusters[name]; cluster != nil {
		return cluster.health.Err()
	}
	return nil
}

// run serves one cluster with whatever credentials are current.
func (m *Manager) run(ctx context.Context, name string, check *health.Check) {
	var current *clusterRun
	defer func() { current.stop() }()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		kubeconfig, err := m.credentials(ctx, name)
		if ctx.Err() != nil {
			return
		}
		failure := current.failed()
		// While the Secret merely cannot be read, the last credentials stay in use.
		if errors.Is(err, ErrNoCredentials) || err == nil && !current.tryRotate(name, kubeconfig) {
			current.stop()
			current = nil
			if err == nil {
				current, err = m.startRun(ctx, name, kubeconfig)
			}
		}
		check.Set(errors.Join(err, failure))
	}, pollSecretEvery)
}

func (m *Manager) credentials(ctx context.Context, name string) (kubeconfig []byte, err error) {
	if name == Local {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, secretTimeout)
	defer cancel()
	return readKubeconfig(ctx, m.secrets, name)
}
