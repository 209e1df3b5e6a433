package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Codes with which JetStream holds a client to the limits of its account.
const (
	codeMaxBytesRequired jetstream.ErrorCode = 10113
	codeNoTier           jetstream.ErrorCode = 10120
	codeStreamTooLarge   jetstream.ErrorCode = 10122
)

const (
	mebibyte = 1 << 20
	// smallestStream holds one message of the usual max_payload.
	smallestStream = 2 * mebibyte
)

// StreamSize is one of an installation's streams, with its size in an account that requires one.
type StreamSize struct {
	Name  string
	Bytes int64
	// Always means that it has that size in any account.
	Always bool
}

// BytesWithin is the size that the stream gets where one stream may have limit, if that is positive.
func (s StreamSize) BytesWithin(limit int64) int64 {
	bytes := s.Bytes
	for limit > 0 && bytes > max(limit, smallestStream) {
		bytes /= 2
	}
	return bytes
}

// Streams lists all that an installation creates. Together they take under 1 GiB.
func Streams(instance string) []StreamSize {
	bucket := "KV_" + instance
	return []StreamSize{
		{instance + "-in", 256 * mebibyte, true},
		{instance + "-audit", 256 * mebibyte, true},
		{instance + "-work", 64 * mebibyte, false},
		{instance + "-grants", 8 * mebibyte, false},
		{bucket + "-claims", 256 * mebibyte, false},
		{bucket + "-claim-states", 64 * mebibyte, false},
		{bucket + "-claim-events", 64 * mebibyte, false},
		{bucket + "-eventrules", 8 * mebibyte, false},
	}
}

func (c *Conn) requiredSize(stream string) int64 {
	for _, known := range Streams(c.Instance) {
		if known.Name == stream {
			return known.Bytes
		}
	}
	return 64 * mebibyte
}

// createStream learns the account's limits from its refusals, as a service's NATS user may not read them.
func (c *Conn) createStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	for {
		stream, err := c.JetStream.CreateStream(ctx, config)
		switch {
		case HasErrorCode(err, codeMaxBytesRequired) && config.MaxBytes <= 0:
			config.MaxBytes = c.requiredSize(config.Name)
		case HasErrorCode(err, codeStreamTooLarge) && config.MaxBytes > smallestStream:
			config.MaxBytes /= 2
		case HasErrorCode(err, codeNoTier):
			return nil, fmt.Errorf("the account has no tier R%d; set LABELSYNC_NATS_REPLICAS to one that it has: %w", config.Replicas, err)
		default:
			return stream, err
		}
	}
}
