package claimstore

import "context"

// ScanBytes is the memory that reading a sender's keys takes: the client's channel, and the entries on their way.
const ScanBytes = 10 << 20

// scan passes the entries whose keys match filter to visit, and keeps none.
// A key that changes meanwhile comes again.
func (b *bucket) scan(ctx context.Context, filter string, visit func(entry)) error {
	f, err := b.feed(ctx, filter)
	if b.neverMade(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.close()
	return f.read(ctx, visit, func() bool { return f.caughtUp })
}
