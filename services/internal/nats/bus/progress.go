package bus

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// KeepInProgress keeps NATS from delivering the message again until stop is called.
// ackWait is that of its consumer. It runs for every message, so it has a bare ticker and no wait helper.
func KeepInProgress(message jetstream.Msg, ackWait time.Duration) (stop func()) {
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(ackWait / 3)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				_ = message.InProgress()
			}
		}
	}()
	return func() { close(done) }
}
