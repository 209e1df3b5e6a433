package share

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSendersAtTheirSharesLeaveAnotherItsReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool("things", Limits{Total: 20, Share: 10, Reserved: 1})
		take := func(sender string, amount int) func() {
			start := time.Now()
			release, err := pool.Acquire(t.Context(), sender, amount)
			if err != nil || time.Since(start) > 0 {
				t.Fatalf("%s got %v after %s", sender, err, time.Since(start))
			}
			return release
		}
		refused := func(sender, cause string) {
			if _, err := pool.Acquire(t.Context(), sender, 2); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s got %v, want %q", sender, err, cause)
			}
		}
		first := take("a", 1000)
		refused("a", "over its share of things")
		second := take("b", 10)
		refused("c", "the gateway is at its limit")
		take("c", 1)()

		time.AfterFunc(time.Second, first)
		waited, err := pool.Acquire(t.Context(), "c", 10)
		must(t, err)
		waited()
		if second(); len(pool.senders) > 0 {
			t.Errorf("the pool still knows %v", pool.senders)
		}
	})
}

func TestOldestConnectionThatServesNoSenderIsClosed(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	serving, finish, gaveUp := make(chan struct{}), make(chan struct{}), make(chan struct{})
	server := &http.Server{ConnContext: ConnContext, ConnState: ConnState, Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/kept":
			defer KeepConn(r.Context())()
			serving <- struct{}{}
			<-finish
		case "/refused":
			Discard(r, 1<<20)
		case "/waiting":
			serving <- struct{}{}
			<-r.Context().Done()
			close(gaveUp)
		}
	})}
	go func() { _ = server.Serve(NewListener(listener, 6*bytesPerConn)) }()
	t.Cleanup(func() { _ = server.Close() })
	send := func(text string) net.Conn {
		conn, err := new(net.Dialer).DialContext(context.WithoutCancel(t.Context()), "tcp", listener.Addr().String())
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = io.WriteString(conn, text)
		must(t, err)
		return conn
	}
	checkAnswered := func(conn net.Conn) {
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		must(t, response.Body.Close())
	}

	kept := send("GET /kept HTTP/1.1\r\nHost: h\r\n\r\n")
	<-serving
	waiting := send("POST /waiting HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\n")
	<-serving
	checkAnswered(send("POST /refused HTTP/1.1\r\nHost: h\r\nContent-Length: 500000\r\n\r\n" + strings.Repeat("x", 500_000)))
	select {
	case <-gaveUp:
		t.Fatal("a refused body has closed another connection")
	default:
	}
	for range 10 {
		send("")
	}
	checkAnswered(send("GET / HTTP/1.1\r\nHost: h\r\n\r\n"))
	if _, err := io.ReadAll(waiting); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the oldest connection is still open")
	}
	<-gaveUp
	close(finish)
	checkAnswered(kept)
}
