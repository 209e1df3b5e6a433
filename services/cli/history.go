package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/spf13/cobra"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/nats/audit"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// rowsAtOnce bounds the memory that a long history takes to align.
const rowsAtOnce = 5000

type history struct {
	*session
	follow bool
	since  time.Duration
	table  *output.Table
	shown  int
}

func historyCommand(s *session) *cobra.Command {
	h := &history{session: s, table: output.NewTable("TIME", "NODE", "ACTION", "WHAT", "BY", "WHY")}
	command := &cobra.Command{
		Use: "history [NODE]", GroupID: askGroup, Args: arguments(0, 1), ValidArgsFunction: s.completeNode(),
		Short: "Show who changed what, and why",
		Long: fmt.Sprintf(`Show the audit stream, oldest first. It needs NATS, which by default keeps %d days or %d MiB.
With -o json, each line is one CloudEvent.`, audit.MaxAge/(24*time.Hour), audit.MaxBytes>>20),
		Example: `  labelsync history worker-1
  labelsync history --since 10m --follow
  labelsync history -o json | jq .data`,
		RunE: s.run(h.run),
	}
	command.Flags().BoolVarP(&h.follow, "follow", "f", false, "go on showing changes as they happen")
	command.Flags().DurationVar(&h.since, "since", 0, "leave out what is older than this, such as 30m or 48h")
	return command
}

func (h *history) run(ctx context.Context, args []string) error {
	if h.since < 0 {
		return fmt.Errorf("--since is %s: expected a duration above zero", h.since)
	}
	node := ">"
	if len(args) > 0 {
		var err error
		if node, err = nodeArgument(args[0]); err != nil {
			return err
		}
	}
	conn, err := h.nats(ctx)
	if err != nil {
		return err
	}
	reader := &auditReader{conn: conn, subject: h.subject(conn, node), onEvent: h.print, onIdle: func() { h.out.Table(h.table) }, warnf: h.warnf}
	if h.since > 0 {
		reader.since = time.Now().Add(-h.since)
	}
	if h.follow {
		return reader.follow(ctx)
	}
	retention, err := reader.readStored(ctx)
	h.out.Table(h.table)
	if err == nil && !h.wantsJSON() {
		h.notices.Linef(output.Faint, "%s. %s", phrase.Count(h.shown, "event"), retention)
	}
	return err
}

func (h *history) subject(conn *bus.Conn, node string) string {
	switch {
	case h.cluster == "" && node == ">":
		return conn.Instance + ".audit.>"
	case h.cluster == "":
		// In a fleet, this shows the Nodes of that name in every cluster.
		return audit.NodeSubject(conn.Instance, "*", node)
	default:
		return audit.NodeSubject(conn.Instance, h.cluster, node)
	}
}

func (h *history) print(data []byte) error {
	var e event.Event
	if err := json.Unmarshal(data, &e); err != nil {
		h.warnf("skipped a message that is not a CloudEvent: %s", output.Shorten(err.Error(), 200))
		return nil
	}
	h.shown++
	if h.wantsJSON() {
		return h.out.JSONLine(json.RawMessage(data))
	}
	h.addRows(e)
	if h.table.Len() >= rowsAtOnce {
		h.out.Table(h.table)
	}
	return h.out.Err()
}

func (h *history) addRows(e event.Event) {
	at := e.Time().UTC().Format(time.RFC3339)
	var changed api.NodeChanged
	var act api.OperatorActed
	var refused api.EventRefused
	var evicted api.PodEvicted
	switch {
	case e.Type() == api.NodeChangedType && e.DataAs(&changed) == nil:
		for _, change := range changed.Changes {
			h.table.Row(changeStyle(change), at, nodeIn(changed.Cluster, changed.Node), change.Action, changeText(change), sourceText(change.Source, change.Claim), whyChanged(change))
		}
	case e.Type() == api.PodEvictedType && e.DataAs(&evicted) == nil:
		action, why := evictionText(evicted)
		h.table.Row(output.Bad, at, nodeIn(evicted.Cluster, evicted.Node), action, "Pod "+evicted.Namespace+"/"+evicted.Pod, sourceText(evicted.Source, evicted.Claim), why)
	case e.Type() == api.OperatorActedType && e.DataAs(&act) == nil:
		what := cmp.Or(act.Target, "everything")
		if !act.Until.IsZero() {
			what += " until " + act.Until.UTC().Format(time.RFC3339)
		}
		h.table.Row(output.Warning, at, output.OrDash(nodeIn(act.Cluster, act.Node)), act.Action, what, act.By, output.OrDash(act.Reason))
	case e.Type() == api.EventRefusedType && e.DataAs(&refused) == nil:
		what := "an event"
		if refused.Event != nil {
			what = output.Shorten(eventText(*refused.Event), valueShown)
		}
		h.table.Row(output.Bad, at, "-", "refused", what, "sender/"+refused.Sender, refused.Problem.Detail)
	default:
		h.table.Row(output.Plain, at, "-", "event", e.Type(), output.OrDash(e.Subject()), output.Shorten(string(e.Data()), 300))
	}
}

func nodeIn(cluster, node string) string {
	if cluster == "" {
		return node
	}
	return cluster + "/" + node
}

func whyChanged(change api.EntryChange) string {
	var why []string
	switch action := plan.Action(change.Action); {
	case strings.HasPrefix(change.Source, string(plan.Operator)):
		why = append(why, "an operator's command")
	case action == plan.Restore:
		why = append(why, "someone else had changed it")
	case action == plan.Remove:
		why = append(why, "no longer wanted")
	case action == plan.Lift:
		why = append(why, "the gate opened")
	case change.Event == nil:
		why = append(why, "the source wants it")
	}
	if change.Event != nil {
		why = append(why, eventText(*change.Event))
	}
	return strings.Join(why, "; ")
}

func eventText(ref api.EventRef) string { return "event " + ref.ID + " from " + ref.Source }
