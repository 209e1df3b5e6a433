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
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/nats/inbox"
	"github.com/labelsync/labelsync/services/internal/nats/work"
)

// oldestNATS is the oldest release that labelsync is tested with.
var oldestNATS = version.MajorMinor(2, 15)

// A worker's request for work can be between two of its renewals.
const workerTimeout = 3 * time.Second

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
	account, err := conn.JetStream.AccountInfo(ctx)
	if err != nil {
		d.explainJetStream(conn.Explain(err))
		return
	}
	streams, err := d.ownStreams(ctx)
	if err != nil {
		d.addf(levelWarning, "run doctor as a NATS user who may list streams", "the streams cannot be listed: %v", err)
		return
	}
	d.checkAccount(account, streams, conn.Replicas)
	d.checkReplicas(streams)
	for _, info := range streams {
		d.checkStream(info)
		if info.Config.Name == conn.Instance+"-in" {
			d.checkInbox(ctx, info)
		}
	}
}

const fixQuorum = "bring back more than half of the NATS servers, with room on their disks and a network between them; labelsync goes on by itself"

func (d *doctor) explainJetStream(err error) {
	// A request that is denied gets no answer either.
	switch denied := d.conn.NATS.LastError(); {
	case errors.Is(denied, nats.ErrPermissionViolation):
		d.addf(levelProblem, "run doctor as a NATS user with the subjects of the chart's user 'cli'", "JetStream cannot be asked: %v", denied)
	case errors.Is(err, bus.ErrNoQuorum):
		d.addf(levelProblem, fixQuorum, "%v, as seen from the server %s", err, d.conn.NATS.ConnectedServerName())
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		d.addf(levelProblem, "start NATS with JetStream (-js), and enable it for this account; behind a leaf node, set LABELSYNC_NATS_DOMAIN to the hub's domain; if it stopped on a full disk, make room and restart the server", "JetStream does not answer: %v", err)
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
	if config.Discard == jetstream.DiscardNew && config.MaxBytes > 0 && float64(info.State.Bytes) >= nearlyFull*float64(config.MaxBytes) {
		d.addf(levelProblem, "raise its limit with 'nats stream edit "+config.Name+" --max-bytes', or have less sent to it",
			"the stream %s holds %d of its %d bytes, and refuses what does not fit", config.Name, info.State.Bytes, config.MaxBytes)
	}
}

func (d *doctor) checkReplicas(streams []*jetstream.StreamInfo) {
	var single, lagging, leaderless []string
	for _, info := range streams {
		if bus.Leaderless(info) {
			leaderless = append(leaderless, info.Config.Name)
		}
		if info.Config.Replicas < 3 {
			single = append(single, info.Config.Name)
		} else if info.Cluster != nil && slices.ContainsFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return peer.Offline }) {
			lagging = append(lagging, info.Config.Name)
		}
	}
	// The server that led the cluster goes on answering for a while after it has lost its peers.
	if len(leaderless) > 0 {
		d.addf(levelProblem, fixQuorum, "%v (streams with no leader take nothing: %s)", bus.ErrNoQuorum, strings.Join(leaderless, ", "))
	}
	const loss = "if its disk is lost, so are the history and the claims that are not yet on Nodes"
	switch {
	// A leaf node is in no cluster, though its hub may be.
	case d.conn.NATS.ConnectedClusterName() == "" && len(single) == len(streams):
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
		return fetching || time.Since(started) > workerTimeout, nil
	})
	return fetching, err
}

// inboxDelayLimit is longer than an event waits for redelivery after a gateway has crashed.
const inboxDelayLimit = inbox.AckWait + 4*time.Second

// checkInbox finds senders' events that do not get through. A handled event leaves the stream.
func (d *doctor) checkInbox(ctx context.Context, info *jetstream.StreamInfo) {
	if throttled := info.Config.Metadata["labelsync.io/throttled"]; throttled != "" {
		d.addf(levelProblem, "have them send less, or mend what keeps their events waiting; they are let in again by themselves",
			"the stream %s is filling up, and takes no more events from %s", info.Config.Name, throttled)
	}
	age := info.TimeStamp.Sub(info.State.FirstTime)
	if info.State.Msgs == 0 || age < inboxDelayLimit {
		return
	}
	waiting := "senders' events wait in " + info.Config.Name + " (" + phrase.Count(int(info.State.Msgs), "event") + ", the oldest for " + age.Round(time.Second).String() + ")"
	const fix = "mend the cause that the gateways report, in 'labelsync status' and in their logs; they try again by themselves"
	switch progress, err := d.inboxProgress(ctx, info.Config.Name); {
	case err != nil:
		d.addf(levelProblem, "start 'labelsync gateway' if none runs; otherwise "+fix, "%s; this NATS user may not see why, or got no answer: %v", waiting, err)
	case !progress.fetching:
		d.addf(levelProblem, "start 'labelsync gateway'; if it is started, its /readyz and its log say what it waits for", "%s: no gateway takes them", waiting)
	case len(progress.blocked) > 0:
		d.addf(levelProblem, fix, "%s: the next event of %s cannot be stored, and is tried again", waiting, phrase.Names(progress.blocked))
	case !progress.acknowledging:
		d.addf(levelProblem, fix, "%s: the gateways finish none", waiting)
	default:
		d.addf(levelWarning, "if this lasts, have the senders send less, or send claims in batches", "%s: the gateways are behind", waiting)
	}
}

// inboxProgress is what the gateways have lately done with senders' events.
type inboxProgress struct {
	fetching, acknowledging bool
	// blocked names the senders whose next event keeps coming back.
	blocked []string
}

func (d *doctor) inboxProgress(ctx context.Context, name string) (progress inboxProgress, _ error) {
	ctx, cancel := context.WithTimeout(ctx, optionalTimeout)
	defer cancel()
	stream, err := d.conn.JetStream.Stream(ctx, name)
	if err != nil {
		return progress, err
	}
	consumers := stream.ListConsumers(ctx)
	for info := range consumers.Info() {
		lately := func(at *time.Time) bool { return at != nil && info.TimeStamp.Sub(*at) < inboxDelayLimit }
		progress.fetching = progress.fetching || info.NumWaiting > 0 || lately(info.Delivered.Last)
		progress.acknowledging = progress.acknowledging || lately(info.AckFloor.Last)
		if info.NumAckPending > 0 && info.NumRedelivered > 0 && !lately(info.AckFloor.Last) {
			who := "a sender"
			if subject := info.Config.FilterSubject; subject != "" && !strings.HasSuffix(subject, ">") {
				who = "sender/" + inbox.Sender(d.conn.Instance, subject)
			}
			progress.blocked = append(progress.blocked, who)
		}
	}
	slices.Sort(progress.blocked)
	return progress, consumers.Err()
}
