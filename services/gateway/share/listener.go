package share

import (
	"container/list"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
)

const (
	// bytesPerConn is a connection's goroutine and buffers.
	bytesPerConn = 32 << 10
	// A byte of many short headers takes this many once they are parsed.
	bytesPerHeaderByte = 16
	maxConnBytes       = 1 << 20
)

// Listener bounds the memory of the connections that no sender is charged for:
// those that are idle, have proved no sender yet, or wait for its share. It closes
// the oldest, since to stop accepting would let anyone keep every sender out.
type Listener struct {
	net.Listener
	maxBytes int

	mu    sync.Mutex
	bytes int
	// uncharged holds each *conn, the oldest first.
	uncharged list.List
}

// NewListener wraps a TCP listener. Its server needs ConnContext and ConnState.
func NewListener(listener net.Listener, maxBytes int) *Listener {
	return &Listener{Listener: listener, maxBytes: maxBytes}
}

type conn struct {
	*net.TCPConn
	listener *Listener

	// The listener's mutex guards the rest.
	cancel   context.CancelFunc
	place    *list.Element
	bytes    int
	requests int
	// discards counts the requests whose bodies are being read and dropped.
	discards int
	closed   bool
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	tcp, isTCP := accepted.(*net.TCPConn)
	if err != nil || !isTCP {
		return accepted, err
	}
	c := &conn{TCPConn: tcp, listener: l, cancel: func() {}}
	c.update(c.renew)
	return c, nil
}

// update runs change under the mutex, and then makes room.
func (c *conn) update(change func()) {
	l := c.listener
	var evicted []*conn
	l.mu.Lock()
	for change(); l.bytes > l.maxBytes; {
		oldest, _ := l.uncharged.Front().Value.(*conn)
		oldest.remove()
		oldest.closed, evicted = true, append(evicted, oldest)
	}
	l.mu.Unlock()
	for _, oldest := range evicted {
		_ = oldest.Close()
	}
}

func (c *conn) remove() {
	if c.place != nil {
		c.listener.uncharged.Remove(c.place)
		c.listener.bytes -= c.bytes
		c.place = nil
	}
}

// renew makes it the newest connection, with nothing read.
func (c *conn) renew() {
	if c.remove(); !c.closed && c.requests == 0 {
		c.place, c.bytes = c.listener.uncharged.PushBack(c), bytesPerConn
		c.listener.bytes += c.bytes
	}
}

func (c *conn) Read(buffer []byte) (int, error) {
	n, err := c.TCPConn.Read(buffer)
	c.update(func() {
		if c.place != nil && c.discards == 0 {
			more := min(n*bytesPerHeaderByte, maxConnBytes-c.bytes)
			c.bytes += more
			c.listener.bytes += more
		}
	})
	return n, err
}

func (c *conn) Close() error {
	c.update(func() {
		c.remove()
		c.closed = true
		c.cancel()
	})
	return c.TCPConn.Close()
}

func connOf(accepted net.Conn) (*conn, bool) {
	if secured, isTLS := accepted.(*tls.Conn); isTLS {
		accepted = secured.NetConn()
	}
	c, is := accepted.(*conn)
	return c, is
}

type connKey struct{}

// ConnContext is for http.Server. It ends a request's wait when its connection is closed.
func ConnContext(ctx context.Context, accepted net.Conn) context.Context {
	c, is := connOf(accepted)
	if !is {
		return ctx
	}
	ctx, cancel := context.WithCancel(context.WithValue(ctx, connKey{}, c))
	c.update(func() { c.cancel = cancel })
	return ctx
}

// ConnState is for http.Server.
func ConnState(accepted net.Conn, state http.ConnState) {
	if c, is := connOf(accepted); is && state == http.StateIdle {
		c.update(c.renew)
	}
}

// KeepConn keeps the request's connection open until done. The caller charges a sender for it.
func KeepConn(ctx context.Context) (done func()) {
	c, is := ctx.Value(connKey{}).(*conn)
	if !is {
		return func() {}
	}
	c.update(func() { c.requests++; c.remove() })
	return func() { c.update(func() { c.requests--; c.renew() }) }
}

// Discard drops up to most bytes of the request's body. They take no memory, so they close no other connection.
func Discard(r *http.Request, most int64) {
	if c, is := r.Context().Value(connKey{}).(*conn); is {
		c.update(func() { c.discards++ })
		defer c.update(func() { c.discards-- })
	}
	_, _ = io.CopyN(io.Discard, r.Body, most)
}
