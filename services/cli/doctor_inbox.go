package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/nats/inbox"
)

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
	const mend = "mend the cause that the gateways report, in 'labelsync status' and in their logs; they try again by themselves"
	switch progress, err := d.inboxProgress(ctx, info.Config.Name); {
	case err != nil:
		d.addf(levelProblem, "start 'labelsync gateway' if none runs; otherwise "+mend, "%s; this NATS user may not see why, or got no answer: %v", waiting, err)
	case !progress.fetching:
		d.addf(levelProblem, "start 'labelsync gateway'; if it is started, its /readyz and its log say what it waits for", "%s: no gateway takes them", waiting)
	case len(progress.blocked) > 0:
		d.addf(levelProblem, mend, "%s: the next event of %s cannot be stored, and is tried again", waiting, phrase.Names(progress.blocked))
	case !progress.acknowledging:
		d.addf(levelProblem, mend, "%s: the gateways finish none", waiting)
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
