package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
)

// usualConsumers covers the workers' and the readers of two watchers, two gateways and a command.
const usualConsumers = 10

// checkAccount finds the limits of the NATS account that leave no room for the installation.
func (d *doctor) checkAccount(account *jetstream.AccountInfo, streams []*jetstream.StreamInfo, replicas int) {
	tier, copies := account.Tier, int64(replicas)
	if len(account.Tiers) > 0 {
		var tiered bool
		// A tier counts each stream's bytes once.
		if tier, tiered = account.Tiers[fmt.Sprint("R", replicas)]; !tiered {
			names := slices.Sorted(maps.Keys(account.Tiers))
			d.addf(levelProblem, "set LABELSYNC_NATS_REPLICAS="+strings.TrimPrefix(names[len(names)-1], "R")+" for every service",
				"the account has no tier R%d, only %s, so no stream can be created", replicas, strings.Join(names, ", "))
			return
		}
		copies = 1
	}
	limits := tier.Limits
	var missing []string
	var wanted int64
	for _, stream := range bus.Streams(d.conn.Instance) {
		if slices.ContainsFunc(streams, func(info *jetstream.StreamInfo) bool { return info.Config.Name == stream.Name }) {
			continue
		}
		missing = append(missing, stream.Name)
		if limits.MaxBytesRequired || stream.Always {
			wanted += copies * stream.BytesWithin(limits.StoreMaxStreamBytes)
		}
	}
	if needed := tier.Streams + len(missing); limits.MaxStreams > 0 && needed > limits.MaxStreams {
		d.addf(levelProblem, fmt.Sprintf("in the account's JetStream limits, set max_streams: %d", needed),
			"the account allows %d streams and has %d, which leaves no room for %s", limits.MaxStreams, tier.Streams, strings.Join(missing, ", "))
	}
	if limits.MaxConsumers > 0 && limits.MaxConsumers < usualConsumers {
		d.addf(levelWarning, fmt.Sprintf("in the account's JetStream limits, set max_consumers: %d", 2*usualConsumers),
			"the account allows %d consumers, and each watcher, gateway and command takes its own", limits.MaxConsumers)
	}
	reserved := int64(tier.ReservedStore)
	if len(account.Tiers) == 0 {
		// Without tiers, NATS reports one replica's reservation and counts all.
		reserved *= copies
	}
	switch mebibytes := func(bytes int64) int64 { return (bytes + 1<<20 - 1) >> 20 }; {
	case limits.MaxStore < 0:
	case wanted > 0 && reserved+wanted > limits.MaxStore:
		d.addf(levelProblem, fmt.Sprintf("in the account's JetStream limits, set max_file: %dMB", mebibytes(reserved+wanted)),
			"the account has %d MiB of storage with %d MiB reserved, and the missing streams need %d MiB: %s",
			mebibytes(limits.MaxStore), mebibytes(reserved), mebibytes(wanted), strings.Join(missing, ", "))
	case float64(tier.Store) >= nearlyFull*float64(limits.MaxStore):
		d.addf(levelProblem, fmt.Sprintf("in the account's JetStream limits, set max_file: %dMB", 2*mebibytes(limits.MaxStore)),
			"the account uses %d of its %d bytes of storage, and refuses what does not fit", tier.Store, limits.MaxStore)
	}
}
