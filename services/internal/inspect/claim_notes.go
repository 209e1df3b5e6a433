package inspect

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
)

const (
	// notesLifetime is how long an edit of a claim's note may go unseen.
	notesLifetime = 10 * time.Second
	notesTimeout  = 3 * time.Second
)

// claimNotes has the notes of the senders whose claims are behind a cause. Records leave notes out, as they are long.
type claimNotes struct {
	mu       sync.Mutex
	bySender map[string]senderNotes
}

type senderNotes struct {
	readAt time.Time
	// byClaim also has the claims that were asked for and are not in NATS, so that those are not looked for again at once.
	byClaim map[string]claimNote
}

type claimNote struct{ note, user string }

// addClaimNotes needs NATS only if a claim is behind a cause.
func (i *Inspector) addClaimNotes(ctx context.Context, nodes []NodeSummary) error {
	bySender := map[string][]*Cause{}
	for _, node := range nodes {
		for n, cause := range node.Causes {
			if cause.Claim != "" {
				bySender[cause.Source] = append(bySender[cause.Source], &node.Causes[n])
			}
		}
	}
	i.notes.mu.Lock()
	defer i.notes.mu.Unlock()
	known := i.notes.bySender
	i.notes.bySender = map[string]senderNotes{}
	for source, causes := range bySender {
		notes := known[source]
		if time.Since(notes.readAt) > notesLifetime || !notes.covers(causes) {
			var err error
			if notes, err = i.readNotes(ctx, source); err != nil {
				return err
			}
		}
		for _, cause := range causes {
			found := notes.byClaim[cause.Claim]
			notes.byClaim[cause.Claim], cause.Note, cause.User = found, found.note, found.user
		}
		i.notes.bySender[source] = notes
	}
	return nil
}

func (n senderNotes) covers(causes []*Cause) bool {
	return !slices.ContainsFunc(causes, func(cause *Cause) bool {
		_, listed := n.byClaim[cause.Claim]
		return !listed
	})
}

func (i *Inspector) readNotes(ctx context.Context, source string) (senderNotes, error) {
	conn, err := i.connectedNATS(ctx)
	if err != nil {
		return senderNotes{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, notesTimeout)
	defer cancel()
	_, sender, _ := strings.Cut(source, "/")
	claims, err := claimstore.NewReader(conn).List(ctx, claimstore.Query{Sender: sender, Cluster: i.options.Cluster})
	notes := senderNotes{readAt: time.Now(), byClaim: map[string]claimNote{}}
	for _, status := range claims {
		notes.byClaim[status.Name] = claimNote{status.Note, status.User}
	}
	return notes, err
}
