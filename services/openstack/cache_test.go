package openstack

import (
	"testing"
	"time"
)

func TestTheCacheAsksOnlyAboutServersThatAreMissing(t *testing.T) {
	t.Parallel()
	start := time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	c := newServerCache(start)
	if since, anyMissing := c.missingSince(start); !anyMissing || since.After(start.Add(-lookBack)) {
		t.Errorf("the first poll looks back to %v (%v)", since, anyMissing)
	}
	c.markDeletionsListed()
	c.observe(server{ID: "lost", HostID: "a", At: start})
	c.observe(server{ID: "shelved", HostID: "a", At: start})
	c.observe(server{ID: "never-seen", Deleted: true, At: start})
	if pending := c.pending(); len(pending) != 2 {
		t.Fatalf("pending %v, want the two live servers", pending)
	}
	c.markPublished(c.pending())
	if _, anyMissing := c.missingSince(start); anyMissing {
		t.Error("a poll that showed every server leaves one missing")
	}

	soon, late := start.Add(time.Minute), start.Add(getAfter+time.Minute)
	if since, anyMissing := c.missingSince(soon); !anyMissing || !since.Before(start) || len(c.longMissing(soon)) > 0 {
		t.Errorf("after a minute: deletions since %v (%v), asking for %v", since, anyMissing, c.longMissing(soon))
	}
	c.observe(server{ID: "shelved", At: late})
	if missing := c.longMissing(late); len(missing) != 1 || missing[0].ID != "lost" || len(c.pending()) > 0 {
		t.Errorf("after a day: asking for %v, publishing %v", missing, c.pending())
	}
}
