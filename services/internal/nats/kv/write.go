package kv

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

// A deletion's marker stays long enough for every Watcher to see it.
const deleteMarkerTTL = 5 * time.Minute

// ErrConflict means that the key no longer has the revision that a write was to replace.
var ErrConflict = errors.New("another writer changed the key first")

func (b *Bucket) writeSubject(key string) string { return b.conn.InDomain(b.prefix + key) }

// Put writes whatever the key holds. An empty value deletes it, which needs Config.AllowMsgTTL.
func (b *Bucket) Put(ctx context.Context, key string, value []byte) error {
	_, err := b.put(ctx, key, value)
	return err
}

// PutNow is Put for a caller that has just checked that it leads: unless the stream is
// missing, no other request comes before the write. It does not delete.
func (b *Bucket) PutNow(ctx context.Context, key string, value []byte) error {
	return b.conn.PublishOrCreate(ctx, &nats.Msg{Subject: b.writeSubject(key), Data: value}, b.Open)
}

// Update is Put if the key has that revision, which is zero for a missing key. Otherwise it returns ErrConflict.
func (b *Bucket) Update(ctx context.Context, key string, value []byte, revision uint64) (Entry, error) {
	revision, err := b.put(ctx, key, value, jetstream.WithExpectLastSequencePerSubject(revision))
	return Entry{Key: key, Value: value, Revision: revision}, err
}

func (b *Bucket) put(ctx context.Context, key string, value []byte, options ...jetstream.PublishOpt) (revision uint64, err error) {
	message := &nats.Msg{Subject: b.writeSubject(key), Data: value}
	if len(value) == 0 {
		message.Header = nats.Header{"KV-Operation": {"DEL"}}
		options = append(options, jetstream.WithMsgTTL(deleteMarkerTTL))
	}
	err = b.withStream(ctx, func(jetstream.Stream) error {
		ack, err := b.conn.JetStream.PublishMsg(ctx, message, options...)
		if err == nil {
			revision = ack.Sequence
		}
		return err
	})
	if bus.HasErrorCode(err, jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
		return 0, ErrConflict
	}
	if err != nil {
		return 0, fmt.Errorf("writing to %s: %w", b.Config.Name, err)
	}
	return revision, nil
}

// UpdateAll writes all the entries or none, which needs Config.AllowAtomicPublish. Each gives the
// revision that it replaces, and has its new one after a success. It neither deletes nor creates the stream.
func (b *Bucket) UpdateAll(ctx context.Context, entries []Entry) error {
	// By default the first message waits for an answer of its own, and ignores ctx meanwhile.
	batch, err := jetstreamext.NewBatchPublisher(b.conn.JetStream, jetstreamext.BatchFlowControl{AckFirst: false})
	var ack *jetstreamext.BatchAck
	// Each message is copied as it is sent, so one serves for all.
	expected := []string{""}
	message := &nats.Msg{Header: nats.Header{jetstream.ExpectedLastSubjSeqHeader: expected}}
	for i := 0; err == nil && i < len(entries); i++ {
		message.Subject, message.Data, expected[0] = b.writeSubject(entries[i].Key), entries[i].Value, strconv.FormatUint(entries[i].Revision, 10)
		if i < len(entries)-1 {
			err = batch.AddMsg(message)
		} else {
			ack, err = batch.CommitMsg(ctx, message)
		}
	}
	if err != nil {
		return err
	}
	// A batch gets consecutive revisions.
	for i := range entries {
		entries[i].Revision = ack.Sequence - uint64(len(entries)-1-i)
	}
	return nil
}

// Purge removes the key and leaves no marker, so no Watcher is told.
func (b *Bucket) Purge(ctx context.Context, key string) error {
	return b.withStream(ctx, func(stream jetstream.Stream) error {
		return stream.Purge(ctx, jetstream.WithPurgeSubject(b.prefix+key))
	})
}
