package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/nats/audit"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// HistoryRow is one change, command or refusal in the audit stream.
type HistoryRow struct {
	Time          time.Time
	Cluster, Node string
	Action        string
	What, By, Why string
	// Source is the one that made the change, was steered or was refused.
	Source string
	// Type is the event's. Change is set for a change to a Node.
	Type   string
	Change *api.EntryChange
}

// HistorySubject selects the events of a cluster and a Node. Either may be empty, for all.
func HistorySubject(instance, cluster, node string) string {
	if cluster == "" && node == "" {
		return instance + ".audit.>"
	}
	// With no cluster, a fleet shows the Nodes of that name in each.
	return audit.NodeSubject(instance, cmp.Or(cluster, "*"), cmp.Or(node, ">"))
}

// HistoryRows reads one message of the audit stream. It keeps the rows of one source or kind of source, or all if that is empty.
func HistoryRows(data []byte, source string) ([]HistoryRow, error) {
	var e event.Event
	if err := json.Unmarshal(data, &e); err != nil {
		return nil, fmt.Errorf("a message that is not a CloudEvent: %s", phrase.Shorten(err.Error(), 200))
	}
	rows := slices.DeleteFunc(rowsOf(e), func(row HistoryRow) bool { return !isOf(row.Source, source) })
	for i := range rows {
		rows[i].Time, rows[i].Type = e.Time(), e.Type()
	}
	return rows, nil
}

func rowsOf(e event.Event) (rows []HistoryRow) {
	var changed api.NodeChanged
	var act api.OperatorActed
	var refused api.EventRefused
	var evicted api.PodEvicted
	switch {
	case e.Type() == api.NodeChangedType && e.DataAs(&changed) == nil:
		for _, change := range changed.Changes {
			rows = append(rows, HistoryRow{
				Cluster: changed.Cluster, Node: changed.Node, Action: change.Action, What: ChangeText(change),
				By: SourceText(change.Source, change.Claim), Why: whyChanged(change), Source: change.Source, Change: &change,
			})
		}
		return rows
	case e.Type() == api.PodEvictedType && e.DataAs(&evicted) == nil:
		return []HistoryRow{evictionRow(evicted)}
	case e.Type() == api.OperatorActedType && e.DataAs(&act) == nil:
		row := HistoryRow{Cluster: act.Cluster, Node: act.Node, Action: act.Action, What: cmp.Or(act.Target, "everything"), By: act.By, Why: act.Reason, Source: act.Target}
		if !act.Until.IsZero() {
			row.What += " until " + act.Until.UTC().Format(time.RFC3339)
		}
		if act.Node != "" {
			row.Source = plan.SourceID{Kind: plan.Operator, Name: act.By}.String()
		}
		return []HistoryRow{row}
	case e.Type() == api.EventRefusedType && e.DataAs(&refused) == nil:
		row := HistoryRow{Action: "refused", What: "an event", By: "sender/" + refused.Sender, Why: refused.Problem.Detail, Source: "sender/" + refused.Sender}
		if refused.Event != nil {
			row.What = phrase.Shorten(eventText(refused.Event), ValueShown)
		}
		return []HistoryRow{row}
	}
	return []HistoryRow{{Action: "event", What: e.Type(), By: e.Subject(), Why: phrase.Shorten(string(e.Data()), 300)}}
}

func whyChanged(change api.EntryChange) string {
	var why, check string
	switch action := plan.Action(change.Action); {
	case strings.HasPrefix(change.Source, string(plan.Operator)):
		why = "an operator's command"
	case action == plan.Restore:
		why = "someone else had changed it"
	case action == plan.Remove:
		why = "no longer wanted"
	case action == plan.Lift:
		why = "the gate opened"
	}
	if change.Check != "" {
		check = "check: " + change.Check
	}
	return cmp.Or(joinSome("; ", why, check, signedNote(change.Note, change.User), eventText(change.Event)), "the source wants it")
}

func evictionRow(evicted api.PodEvicted) HistoryRow {
	action, why := "evict", "the Node is being drained"
	if evicted.Forced {
		action, why = "delete", "the drain's forceAfter had passed"
	}
	return HistoryRow{
		Cluster: evicted.Cluster, Node: evicted.Node, Action: action, What: "Pod " + evicted.Namespace + "/" + evicted.Pod, Source: evicted.Source,
		By: SourceText(evicted.Source, evicted.Claim), Why: joinSome("; ", why, signedNote(evicted.Note, evicted.User), eventText(evicted.Event)),
	}
}

func eventText(ref *api.EventRef) string {
	if ref == nil {
		return ""
	}
	return "event " + ref.ID + " from " + ref.Source
}

const (
	// TimelineRows is how much of a Node's history Timeline returns.
	TimelineRows = 100
	// An event that ages out as another comes leaves their number the same, so a timeline is not kept for long.
	timelineLifetime = 30 * time.Second
	timelineTimeout  = 3 * time.Second
)

// lastTimeline spares NATS a new consumer for each question about the same Node.
type lastTimeline struct {
	mu      sync.Mutex
	version timelineVersion
	readAt  time.Time
	rows    []HistoryRow
}

type timelineVersion struct {
	subject string
	created int64
	events  uint64
}

// Timeline is the latest of a Node's history, newest first. Callers must not change it.
func (i *Inspector) Timeline(ctx context.Context, node string) ([]HistoryRow, error) {
	conn, err := i.connectedNATS(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timelineTimeout)
	defer cancel()
	subject := audit.NodeSubject(conn.Instance, i.options.Cluster, node)
	stream, err := conn.JetStream.Stream(ctx, audit.StreamName(conn.Instance))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	var info *jetstream.StreamInfo
	if err == nil {
		info, err = stream.Info(ctx, jetstream.WithSubjectFilter(subject))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the audit stream: %w", err)
	}
	last, version := &i.timeline, timelineVersion{subject, info.Created.UnixNano(), info.State.Subjects[subject]}
	last.mu.Lock()
	defer last.mu.Unlock()
	if last.version == version && time.Since(last.readAt) < timelineLifetime {
		return last.rows, nil
	}
	var rows []HistoryRow
	reader := &AuditReader{Conn: conn, Subject: subject, OnEvent: func(data []byte) error {
		read, _ := HistoryRows(data, "") // the history command warns of a message that cannot be read
		rows = append(rows, read...)
		rows = rows[max(0, len(rows)-TimelineRows):]
		return nil
	}}
	if _, err := reader.ReadStored(ctx); err != nil {
		return nil, err
	}
	slices.Reverse(rows)
	last.version, last.readAt, last.rows = version, time.Now(), rows
	return rows, nil
}
