package openstack

import (
	"maps"
	"slices"
	"time"
)

const (
	// lookBack is how far the first poll looks for servers that were deleted while nobody polled.
	lookBack = 7 * 24 * time.Hour
	// maxClockSkew allows for Nova's clock being behind.
	maxClockSkew = time.Hour
	// Nova's operator may archive a deleted server before it is listed as deleted.
	// So one that is missing for getAfter is asked for by ID, a few in each poll.
	getAfter    = 24 * time.Hour
	getsPerPoll = 10
)

// serverCache remembers what Nova has said, and which of it is still to be published.
type serverCache struct {
	// live has the latest state of each server that may have claims.
	live        map[string]server
	unpublished map[string]server
	// unwatchedSince is zero once the deletions before the start have been listed.
	unwatchedSince time.Time
}

func newServerCache(now time.Time) *serverCache {
	return &serverCache{live: map[string]server{}, unpublished: map[string]server{}, unwatchedSince: now.Add(-lookBack)}
}

func (c *serverCache) observe(s server) {
	before, known := c.live[s.ID]
	switch {
	case s.Deleted:
		if known || !c.unwatchedSince.IsZero() {
			c.unpublished[s.ID] = s
		}
		delete(c.live, s.ID)
	case s.HostID == "" && known:
		before.At = s.At
		c.live[s.ID] = before
	default:
		// One on no host may have claims from before it was shelved, to be ended when it is deleted.
		if c.live[s.ID] = s; s.HostID != before.HostID {
			c.unpublished[s.ID] = s
		}
	}
}

func (c *serverCache) observeIfDeleted(s server) {
	if s.Deleted {
		c.observe(s)
	}
}

// missingSince says from when deletions must be listed, to explain the servers that the poll did not show.
func (c *serverCache) missingSince(poll time.Time) (since time.Time, anyMissing bool) {
	since = poll
	if !c.unwatchedSince.IsZero() {
		since = c.unwatchedSince
	}
	for _, s := range c.live {
		if s.At.Before(since) {
			since = s.At
		}
	}
	return since.Add(-maxClockSkew), since.Before(poll)
}

func (c *serverCache) markDeletionsListed() { c.unwatchedSince = time.Time{} }

func (c *serverCache) longMissing(poll time.Time) []server {
	var missing []server
	for _, s := range c.live {
		if poll.Sub(s.At) > getAfter && len(missing) < getsPerPoll {
			missing = append(missing, s)
		}
	}
	return missing
}

func (c *serverCache) requeueAll() {
	for id, s := range c.live {
		if s.HostID != "" {
			c.unpublished[id] = s
		}
	}
}

// pending returns the servers whose claims are still to be published.
func (c *serverCache) pending() []server { return slices.Collect(maps.Values(c.unpublished)) }

func (c *serverCache) markPublished(servers []server) {
	for _, s := range servers {
		delete(c.unpublished, s.ID)
	}
}
