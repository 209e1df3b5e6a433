package inbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// NATS neither limits nor counts a subject's bytes. So when the stream is nearly full, it
// stops taking the subjects that have many events, and gets more room for the others.
const (
	// maxWhenNearlyFull is how many waiting events a sender may have then.
	maxWhenNearlyFull = 32

	// The stream's metadata names the throttled senders, and the size to go back to.
	throttledKey = "labelsync.io/throttled"
	maxBytesKey  = "labelsync.io/max-bytes"
)

var errThrottled = fmt.Errorf("the stream for senders' events is nearly full, and the sender has more than its share of %d waiting: "+
	"NATS takes no more of them until they are handled", maxWhenNearlyFull)

// Throttled lists the senders whose events the stream does not take at present.
func Throttled(config jetstream.StreamConfig) []string {
	return strings.Fields(config.Metadata[throttledKey])
}

func usualMaxBytes(config jetstream.StreamConfig) int64 {
	if usual, err := strconv.ParseInt(config.Metadata[maxBytesKey], 10, 64); err == nil {
		return usual
	}
	return config.MaxBytes
}

// overShare returns the senders to throttle, in order.
func overShare(info *jetstream.StreamInfo, waiting map[string]uint64) []string {
	usual, used := usualMaxBytes(info.Config), int64(info.State.Bytes)
	if usual <= 0 || used < usual/2 {
		return nil
	}
	within := func(name string) bool { return waiting[name] <= maxWhenNearlyFull }
	over, size := slices.DeleteFunc(Throttled(info.Config), within), usual
	if len(over) > 0 {
		size = info.Config.MaxBytes
	}
	if size-used < usual/3 {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(waiting)), within)
	}
	return over
}

// throttledConfig is the stream's usual config if nobody is throttled.
func throttledConfig(instance string, config jetstream.StreamConfig, throttled, senders []string) jetstream.StreamConfig {
	usual, metadata := usualMaxBytes(config), map[string]string{}
	maps.Copy(metadata, config.Metadata)
	delete(metadata, throttledKey)
	delete(metadata, maxBytesKey)
	config.Subjects, config.MaxBytes, config.Metadata = []string{Subject(instance, ">")}, usual, metadata
	if len(throttled) == 0 {
		return config
	}
	metadata[throttledKey], metadata[maxBytesKey] = strings.Join(throttled, " "), strconv.FormatInt(usual, 10)
	config.Subjects, config.MaxBytes = nil, usual+usual/2
	for _, name := range append(slices.Sorted(slices.Values(senders)), manyTokens) {
		if !slices.Contains(throttled, name) {
			config.Subjects = append(config.Subjects, Subject(instance, name))
		}
	}
	return config
}

func (r *Reader) throttle(ctx context.Context, info *jetstream.StreamInfo, waiting map[string]uint64, senders []string) error {
	was, over := Throttled(info.Config), overShare(info, waiting)
	next := throttledConfig(r.Conn.Instance, info.Config, over, senders)
	// Subjects that an operator chose are left alone.
	chosen := len(was) == 0 && !slices.Equal(info.Config.Subjects, []string{Subject(r.Conn.Instance, ">")})
	if chosen || slices.Equal(was, over) && slices.Equal(next.Subjects, info.Config.Subjects) {
		return nil
	}
	_, err := r.Conn.JetStream.UpdateStream(ctx, next)
	if err != nil && next.MaxBytes > info.Config.MaxBytes {
		// NATS may have no room to add.
		next.MaxBytes = info.Config.MaxBytes
		_, err = r.Conn.JetStream.UpdateStream(ctx, next)
	}
	for _, name := range over {
		if err == nil && !slices.Contains(was, name) {
			r.Throttled(ctx, name, errThrottled)
		}
	}
	return err
}

// liftThrottle is for a gateway that stops, as an older one would never do it. Any other throttles again.
func (r *Reader) liftThrottle(ctx context.Context, stream jetstream.Stream) {
	if stream == nil || r.Conn.Connected() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if info, err := stream.Info(ctx); err == nil {
		r.throttleHealth.Set(r.throttle(ctx, info, nil, nil))
	}
}
