package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/nats/work"
)

// oldestNATS is the oldest release that labelsync is tested with.
var oldestNATS = version.MajorMinor(2, 15)

// A worker's request for work can be between two of its renewals.
const workerWait = 3 * time.Second

// nearlyFull is the share of its limit from which a stream may refuse the next message.
const nearlyFull = 0.95

func (d *doctor) checkNATS(ctx context.Context) {
	conn, err := d.nats(ctx)
	if err != nil {
		cause, advice, _ := strings.Cut(err.Error(), "\n")
		d.addf(levelProblem, advice, "%s", cause)
		return
	}
	running := conn.NATS.ConnectedServerVersion()
	if parsed, err := version.ParseGeneric(running); err != nil || parsed.LessThan(oldestNATS) {
		d.addf(levelProblem, "upgrade NATS to "+oldestNATS.String()+" or later", "NATS %s is too old: older releases can stall a work queue or lose acknowledged events", running)
	} else {
		d.addf(levelOK, "", "NATS %s at %s", running, conn.NATS.ConnectedAddr())
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if _, err := conn.JetStream.AccountInfo(ctx); err != nil {
		d.explainJetStream(conn.Explain(err))
		return
	}
	streams, err := d.ownStreams(ctx)
	if err != nil {
		d.addf(levelWarning, "run doctor as a NATS user who may list streams", "the streams cannot be listed: %v", err)
		return
	}
	d.checkReplicas(streams)
	for _, info := range streams {
		d.checkStream(info)
		if info.Config.Name == conn.Instance+"-in" {
			d.checkInbox(ctx, info)
		}
	}
}

const restoreQuorum = "bring back more than half of the NATS servers, with room on their disks and a network between them; labelsync goes on by itself"

func (d *doctor) explainJetStream(err error) {
	// A request that is denied gets no answer either.
	switch denied := d.conn.NATS.LastError(); {
	case errors.Is(denied, nats.ErrPermissionViolation):
		d.addf(levelProblem, "run doctor as a NATS user with the subjects of the chart's user 'cli'", "JetStream cannot be asked: %v", denied)
	case errors.Is(err, bus.ErrNoQuorum):
		d.addf(levelProblem, restoreQuorum, "%v, as seen from the server %s", err, d.conn.NATS.ConnectedServerName())
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		d.addf(levelProblem, "start NATS with JetStream (-js), and enable it for this account; if it stopped on a full disk, make room and restart the server", "JetStream does not answer: %v", err)
	default:
		d.addf(levelProblem, "see the NATS server's log, and whether it is short of CPU or disk", "JetStream does not answer: %v", err)
	}
}

func (d *doctor) ownStreams(ctx context.Context) (own []*jetstream.StreamInfo, err error) {
	streams := d.conn.JetStream.ListStreams(ctx)
	for info := range streams.Info() {
		if strings.HasPrefix(strings.TrimPrefix(info.Config.Name, "KV_"), d.conn.Instance+"-") {
			own = append(own, info)
		}
	}
	return own, streams.Err()
}

// checkStream finds what makes a stream refuse messages.
func (d *doctor) checkStream(info *jetstream.StreamInfo) {
	config := info.Config
	if bus.Leaderless(info) {
		d.addf(levelProblem, restoreQuorum, "the stream %s has no leader, and takes nothing", config.Name)
	}
	if config.Discard == jetstream.DiscardNew && config.MaxBytes > 0 && float64(info.State.Bytes) >= nearlyFull*float64(config.MaxBytes) {
		d.addf(levelProblem, "raise its limit with 'nats stream edit "+config.Name+" --max-bytes', or have less sent to it",
			"the stream %s holds %d of its %d bytes, and refuses what does not fit", config.Name, info.State.Bytes, config.MaxBytes)
	}
}

func (d *doctor) checkReplicas(streams []*jetstream.StreamInfo) {
	var single, lagging []string
	for _, info := range streams {
		if info.Config.Replicas < 3 {
			single = append(single, info.Config.Name)
		} else if info.Cluster != nil && slices.ContainsFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return peer.Offline }) {
			lagging = append(lagging, info.Config.Name)
		}
	}
	const loss = "if its disk is lost, so are the history and the claims that are not yet on Nodes"
	switch {
	case d.conn.NATS.ConnectedClusterName() == "":
		d.addf(levelWarning, "for production, run three NATS servers and set LABELSYNC_NATS_REPLICAS=3", "a single server holds a single replica: %s", loss)
	case len(single) > 0:
		d.addf(levelWarning, "set LABELSYNC_NATS_REPLICAS=3 for every service, which raises existing streams too", "a single replica, or two, cannot outlast a server's failure: %s", strings.Join(single, ", "))
	}
	if len(lagging) > 0 {
		d.addf(levelWarning, "bring the missing NATS server back", "a replica is offline: %s", strings.Join(lagging, ", "))
	}
}

func (d *doctor) checkWorkers(ctx context.Context) {
	const fix = "start 'labelsync worker', or scale the workers up; ignore this if an autoscaler keeps them at zero"
	if d.conn != nil && (d.cluster != "" || !d.found.State.Installation.Fleet) {
		if fetching, err := d.workerFetches(ctx); err == nil {
			if !fetching {
				d.addf(levelProblem, fix, "no worker is running, so no Node is written")
			}
			return
		}
	}
	clusters := d.clusters()
	if len(clusters) == 0 {
		d.addf(levelWarning, "mend the faults above, then run doctor again", "neither NATS nor a watcher can say whether one is running")
	}
	for _, cluster := range clusters {
		if cluster.NoWorkers {
			d.addf(levelProblem, fix, "%sno worker is running, so no Node is written", clusterPrefix(cluster.Name))
		} else if cluster.QueueProblem != "" {
			d.addf(levelWarning, "mend the faults above, then run doctor again", "%swithout the queue, it cannot be told whether one is running", clusterPrefix(cluster.Name))
		}
	}
}

func (d *doctor) workerFetches(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	started, fetching := time.Now(), false
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		consumer, err := d.conn.JetStream.Consumer(ctx, work.StreamName(d.conn.Instance), work.ConsumerName(d.cluster))
		if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
		// A worker with every slot busy asks for nothing, but has been given work since.
		info := consumer.CachedInfo()
		fetching = info.NumWaiting > 0 || info.NumAckPending > 0 && info.Delivered.Last != nil && info.TimeStamp.Sub(*info.Delivered.Last) < inspect.RequestTimeout
		return fetching || time.Since(started) > workerWait, nil
	})
	return fetching, err
}
