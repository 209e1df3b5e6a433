package faults_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/labelsync/labelsync/integration/harness/await"
	"github.com/labelsync/labelsync/integration/harness/containers"
	"github.com/labelsync/labelsync/integration/harness/containers/images"
)

// The stores are small, so that they fill quickly.
const fileStore, memoryStore = 24 << 20, 2 << 20

var storeLimits = fmt.Sprintf("max_file_store: %d\nmax_memory_store: %d", fileStore, memoryStore)

// createSmallStreams stands in for an operator who lowers the limits of the
// streams that would not fit in these stores.
func (r *rig) createSmallStreams(ctx context.Context) error {
	for _, config := range []jetstream.StreamConfig{
		{Name: "labelsync-audit", Subjects: []string{"labelsync.audit.>"}},
		{Name: "labelsync-in", Subjects: []string{"labelsync.in.>"}, Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardNew},
	} {
		config.MaxBytes, config.Replicas = 1<<20, 3
		if err := r.createStream(ctx, config); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) createStream(ctx context.Context, config jetstream.StreamConfig) error {
	return await.Until(ctx, "the stream "+config.Name, func() error {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		_, err := r.js.CreateStream(ctx, config)
		return err
	})
}

// onEach acts on count servers at once, beginning with the chosen one.
func (r *rig) onEach(choice, count int, act func(*containers.Container, context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		var group errgroup.Group
		for i := range count {
			group.Go(func() error { return act(r.NATS.Servers[(choice+i)%len(r.NATS.Servers)], ctx) })
		}
		return group.Wait()
	}
}

func natsOutage(name string, count int, begin, end func(*containers.Container, context.Context) error) fault {
	return fault{name: name, strike: func(ctx context.Context, r *rig, b blow) error {
		return outage(ctx, 2*b.length, r.onEach(b.choice, count, begin), r.onEach(b.choice, count, end))
	}}
}

var (
	loseNATSServer      = natsOutage("kill -9 a NATS server", 1, (*containers.Container).Kill, (*containers.Container).Start)
	partitionNATSServer = natsOutage("cut a NATS server off", 1, (*containers.Container).Cut, (*containers.Container).Rejoin)
	restartNATS         = natsOutage("kill -9 every NATS server", 3, (*containers.Container).Kill, (*containers.Container).Start)

	// Another container takes the server's address meanwhile, so its connections die without a reset.
	moveNATSServer = fault{name: "cut a NATS server off, and give it another address", strike: func(ctx context.Context, r *rig, b blow) error {
		server := r.NATS.Servers[b.choice%len(r.NATS.Servers)]
		if err := server.Cut(ctx); err != nil {
			return err
		}
		other, err := r.Run(ctx, containers.Spec{Name: containers.UniqueName(), Image: images.NATS, Args: []string{"--port", "4222"}})
		if err != nil {
			return err
		}
		linger(ctx, 2*b.length)
		return errors.Join(server.Rejoin(ctx), other.Kill(ctx))
	}}

	// Work must go on as soon as there is a majority again.
	loseQuorum = fault{name: "kill -9 two NATS servers", strike: func(ctx context.Context, r *rig, b blow) error {
		// A server that an earlier fault left behind is no part of a majority.
		if err := r.NATS.AwaitReady(ctx); err != nil {
			return err
		}
		start := (*containers.Container).Start
		if err := outage(ctx, 2*b.length, r.onEach(b.choice, 2, (*containers.Container).Kill), r.onEach(b.choice, 1, start)); err != nil {
			return err
		}
		if err := r.load.Probe(ctx); err != nil {
			return err
		}
		return r.onEach(b.choice+1, 1, start)(ctx)
	}}

	wipeNATS = fault{name: "wipe every NATS store", strike: func(ctx context.Context, r *rig, _ blow) error {
		if err := r.load.Wiping(func() error { return r.onEach(0, 3, wipe)(ctx) }); err != nil {
			return err
		}
		if err := r.onEach(0, 3, (*containers.Container).Start)(ctx); err != nil {
			return err
		}
		return r.createSmallStreams(ctx)
	}}

	restoreNATS = fault{name: "restore every NATS store", strike: func(ctx context.Context, r *rig, b blow) error {
		// What the actors do meanwhile is lost too.
		linger(ctx, b.length)
		if err := r.load.Restoring(func() error { return r.onEach(0, 3, r.restore)(ctx) }); err != nil {
			return err
		}
		return r.onEach(0, 3, (*containers.Container).Start)(ctx)
	}}

	fillNATS = fault{name: "fill the NATS stores", strike: func(ctx context.Context, r *rig, b blow) error {
		if err := r.fill(ctx, jetstream.MemoryStorage, memoryStore); err != nil {
			return err
		}
		if err := r.fill(ctx, jetstream.FileStorage, fileStore); err != nil {
			return err
		}
		r.logf("the stores are full")
		linger(ctx, b.length)
		return errors.Join(r.unfill(ctx, jetstream.FileStorage), r.unfill(ctx, jetstream.MemoryStorage))
	}}
)

func ballast(storage jetstream.StorageType) string { return "ballast-" + storage.String() }

// fill publishes to a stream of its own until that is refused. A full cluster may
// say so, or leave the stream without a leader, as any election does for a moment.
func (r *rig) fill(ctx context.Context, storage jetstream.StorageType, capacity uint64) error {
	name := ballast(storage)
	if err := r.createStream(ctx, jetstream.StreamConfig{Name: name, Storage: storage, Replicas: 3}); err != nil {
		return err
	}
	const size = 256 << 10
	var stored uint64
	return await.Until(ctx, "the store to be full", func() error {
		for {
			ack, err := r.js.Publish(ctx, name, make([]byte, size))
			switch {
			case err == nil:
				stored = ack.Sequence * size
			case stored > capacity/2 && !errors.Is(err, context.DeadlineExceeded):
				return nil
			default:
				return err
			}
		}
	})
}

func (r *rig) unfill(ctx context.Context, storage jetstream.StorageType) error {
	return await.Until(ctx, "room in the store", func() error {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		if err := r.js.DeleteStream(ctx, ballast(storage)); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return nil
	})
}
