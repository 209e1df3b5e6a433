package claimstore

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A server takes at most 1,000 messages in one atomic batch, unless told otherwise.
	perCommit     = 500
	commitTimeout = 10 * time.Second
	// maxBytesInFlight bounds one request's part of the connection that all senders share.
	maxBytesInFlight = 1 << 20
)

// writeAll commits many claims at a time, because a single server then waits
// for its disk once for all of them, and not once for each.
func (b *batch) writeAll(ctx context.Context, drafts []*draft) error {
	for chunk := range chunks(drafts, func(d *draft) int { return d.bytes }, maxBytesInFlight) {
		// One lost race turns a whole commit down, and only single writes can tell which it was.
		if len(chunk) == 1 || b.commit(ctx, chunk) != nil {
			if err := each(ctx, chunk, func(ctx context.Context, d *draft) error { return d.write(ctx, b) }); err != nil {
				return err
			}
		}
		for _, d := range chunk {
			b.unreserve(max(0, d.bytes-d.storedBytes))
		}
	}
	return nil
}

func (b *batch) commit(ctx context.Context, drafts []*draft) error {
	swaps := make([]entry, len(drafts))
	for i, d := range drafts {
		data, err := encode(d.version)
		if err != nil {
			return err
		}
		swaps[i] = entry{d.stored.key, data, d.stored.revision}
	}
	last, err := b.store.claims.swapTogether(ctx, swaps)
	if err != nil {
		return err
	}
	for i, written := range slices.Backward(swaps) {
		written.revision, last = last, last-1
		b.index.put(written, drafts[i].version)
	}
	return nil
}

// swapTogether writes all the entries or none. Each gives the revision that it replaces.
// They get consecutive revisions, of which the last is returned.
func (b *bucket) swapTogether(ctx context.Context, swaps []entry) (last uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	id := rand.Text()
	var answer *nats.Msg
	for i, swap := range swaps {
		message := &nats.Msg{Subject: b.prefix + swap.key, Data: swap.data, Header: nats.Header{
			"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)},
			jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(swap.revision, 10)},
		}}
		if i < len(swaps)-1 {
			err = b.conn.NATS.PublishMsg(message)
		} else {
			message.Header.Set("Nats-Batch-Commit", "1")
			answer, err = b.conn.NATS.RequestMsgWithContext(ctx, message)
		}
		if err != nil {
			return 0, err
		}
	}
	var ack struct {
		Error    *jetstream.APIError `json:"error"`
		Sequence uint64              `json:"seq"`
		Count    int                 `json:"count"`
	}
	switch err := json.Unmarshal(answer.Data, &ack); {
	case err != nil:
		return 0, fmt.Errorf("reading the answer to a commit: %w", err)
	case ack.Error != nil:
		return 0, ack.Error
	case ack.Count != len(swaps):
		return 0, errors.New("the server does not know atomic batches")
	}
	return ack.Sequence, nil
}
