package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// EnsureStream creates the stream if it is missing. An existing one keeps its
// settings, which an operator may have tuned, except that replicas are raised.
func (c *Conn) EnsureStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	if err := c.Connected(); err != nil {
		return nil, err
	}
	config.Replicas = c.Replicas
	stream, err := c.JetStream.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = c.JetStream.CreateStream(ctx, config)
	}
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		stream, err = c.JetStream.Stream(ctx, config.Name)
	}
	if err == nil && stream.CachedInfo().Config.Replicas < c.Replicas {
		raised := stream.CachedInfo().Config
		raised.Replicas, raised.PersistMode = c.Replicas, jetstream.DefaultPersistMode
		stream, err = c.JetStream.UpdateStream(ctx, raised)
	}
	if err != nil {
		return nil, fmt.Errorf("opening stream %s: %w", config.Name, err)
	}
	return stream, nil
}

// localCluster stands for the one cluster of an installation that is not a fleet.
const localCluster = "local"

var tokenOfCluster = strings.NewReplacer("/", "_", ".", "_")

// ClusterToken is a cluster's name as one subject token. Kubernetes names hold
// no '_' and namespaces no '.', so no two clusters share a token.
func ClusterToken(cluster string) string {
	if cluster == "" {
		return localCluster
	}
	return tokenOfCluster.Replace(cluster)
}

// ClusterOfToken undoes ClusterToken.
func ClusterOfToken(token string) string {
	namespace, name, inFleet := strings.Cut(token, "_")
	if !inFleet {
		return ""
	}
	return namespace + "/" + strings.ReplaceAll(name, "_", ".")
}
