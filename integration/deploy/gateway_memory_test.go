package deploy_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/await"
	"github.com/labelsync/labelsync/integration/harness/chart"
	"github.com/labelsync/labelsync/integration/harness/containers"
	"github.com/labelsync/labelsync/integration/harness/containers/images"
	"github.com/labelsync/labelsync/pkg/api"
)

// rawCaller leaves it to the test when, and whether, an answer is read. A sender's token is its name.
type rawCaller struct {
	t               *testing.T
	address, sender string
}

// open ignores a failed write: the gateway may close a connection at any time.
func (c rawCaller) open(text string) net.Conn {
	conn, err := new(net.Dialer).DialContext(c.t.Context(), "tcp", c.address)
	if err != nil {
		c.t.Error(err)
		conn, _ = net.Pipe()
		_ = conn.Close()
	}
	c.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(await.Patience))
	_, _ = io.WriteString(conn, text)
	return conn
}

func (c rawCaller) request(line, headers, body string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: gateway\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n%s\r\n%s", line, c.sender, len(body), headers, body)
}

func (c rawCaller) set(headers, claim string) string {
	return c.request("POST /v1/webhooks/"+api.ClaimSetType, headers, claim)
}

// status reads only the head of the answer, and is 0 if none comes.
func (c rawCaller) status(request string) int {
	var status int
	line, _ := bufio.NewReader(c.open(request)).ReadString('\n')
	_, _ = fmt.Sscanf(line, "HTTP/1.1 %d", &status)
	return status
}

func TestGatewayStaysWithinItsMemory(t *testing.T) {
	const bound = 512 << 20
	network := containers.NewNetwork(t)
	_, err := network.StartNATS(t.Context(), containers.NATSConfig{})
	harness.Must(t, err)
	senders := "senders:\n"
	for _, name := range []string{"narrow", "ops"} {
		senders += fmt.Sprintf("- {name: %s, tokenSHA256: \"%x\", annotations: [a], cordon: true}\n", name, sha256.Sum256([]byte(name)))
	}
	gateway, err := network.Run(t.Context(), containers.Spec{
		Name: "gateway", Image: images.Labelsync, Args: []string{"gateway"}, MemoryBytes: bound,
		Files: map[string][]byte{"senders.yaml": []byte(senders)}, Ports: []int{containers.OpsPort, containers.GatewayPort},
		Settings: []string{
			"LABELSYNC_SENDERS_FILE=" + containers.FilesDir + "/senders.yaml",
			"LABELSYNC_NATS_URL=" + chart.SignIn(fmt.Sprint("nats://nats-0:", containers.NATSPort), chart.Instance, "gateway"),
		},
	})
	harness.Must(t, err)
	harness.Must(t, gateway.AwaitPage(t.Context(), containers.OpsPort, "/readyz"))
	narrow := rawCaller{t, gateway.Address(containers.GatewayPort), "narrow"}
	ops := rawCaller{t, narrow.address, "ops"}
	checkOthersAreServed := func(beside string) {
		t.Helper()
		set, list := ops.status(ops.set("", `{"name":"c","node":{"name":"n"},"cordon":true}`)), ops.status(ops.request("GET /v1/claims", "", ""))
		if set != http.StatusAccepted || list != http.StatusOK {
			t.Fatalf("beside %s, another sender got %d for a claim and %d for its list", beside, set, list)
		}
	}

	for i := range 200 {
		if status := narrow.status(narrow.set("", fmt.Sprintf(`{"name":"c%d","node":{"name":"n"},"annotations":{"a":"%060000d"}}`, i, i))); status != http.StatusAccepted {
			t.Fatalf("claim %d got %d", i, status)
		}
	}
	var labels, headers strings.Builder
	for i := range 400_000 {
		fmt.Fprintf(&labels, `"l%d":"",`, i)
	}
	for i := range 7000 {
		fmt.Fprintf(&headers, "h%d:\r\n", i)
	}
	refused := `{"name":"c","node":{"name":"n"},"labels":{` + labels.String() + `"l":""}}`
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, refused)
	harness.Must(t, packer.Close())

	var requests sync.WaitGroup
	defer requests.Wait()
	send := func(times int, request string, served int) {
		for range times {
			requests.Go(func() {
				if status := narrow.status(request); status != served && status != http.StatusServiceUnavailable {
					t.Errorf("%.40q got %d, want %d or 503", request, status, served)
				}
			})
		}
	}
	send(40, narrow.request("GET /v1/claims", "", ""), http.StatusOK)
	send(8, narrow.set("", refused), http.StatusBadRequest)
	send(8, narrow.set("Content-Encoding: gzip\r\n", packed.String()), http.StatusBadRequest)
	checkOthersAreServed("stalled readers and refused claims")
	requests.Wait()
	checkOthersAreServed("stalled readers")

	unfinished := narrow.set(headers.String(), "{}")
	for range 400 {
		narrow.open(unfinished[:len(unfinished)-1])
		narrow.open("GET / HTTP/1.1\r\n" + headers.String())
	}
	harness.Eventually(t, "the gateway to have read the flood", func() error {
		if status := ops.status(ops.request("GET /v1/claims/c", "", "")); status != http.StatusOK {
			return fmt.Errorf("it answers %d", status)
		}
		return nil
	})
	checkOthersAreServed("many connections with large headers")
}
