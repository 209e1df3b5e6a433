// Command sender calls the gateway from a Pod, so that its requests pass DNS and the Service.
//
//	sender idle
//	sender TOKEN set CLAIM
//	sender TOKEN end PREFIX
//	sender TOKEN list
//	sender TOKEN steady PREFIX NODE
//
// It retries as pkg/client does, and writes a line to standard error for each try that fails.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/client"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if args[0] == "idle" {
		<-ctx.Done()
		return nil
	}
	token, verb, args := args[0], args[1], args[2:]
	gateway := connect(token, true)
	switch verb {
	case "set":
		var claim api.Claim
		if err := json.Unmarshal([]byte(args[0]), &claim); err != nil {
			return err
		}
		_, err := gateway.Set(ctx, claim)
		return err
	case "end":
		_, err := gateway.Replace(ctx, api.ClaimsReplace{Prefix: args[0], Claims: []api.Claim{}, Force: true})
		return err
	case "list":
		claims, err := gateway.List(ctx, client.Query{})
		for _, claim := range claims {
			fmt.Println(claim.Name)
		}
		return err
	case "steady":
		return steady(ctx, []*client.Client{gateway, connect(token, false)}, args[0], args[1])
	}
	return fmt.Errorf("no verb %q", verb)
}

// steady sets ten claims a second until its input ends, and prints the name of each. Every
// tenth labels the Node with its own name. The others wait for a Node that never joins.
func steady(ctx context.Context, clients []*client.Client, prefix, node string) error {
	ended := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // A broken input has ended too.
		close(ended)
	}()
	for i, tick := 0, time.Tick(100*time.Millisecond); ; i++ {
		name := prefix + strconv.Itoa(i)
		claim := api.Claim{Name: name, Node: api.ClaimTarget{Name: "absent"}, Labels: map[string]string{"example.com/" + name: "true"}}
		if i%10 == 0 {
			claim.Node.Name = node
		}
		if _, err := clients[i%len(clients)].Set(ctx, claim); err != nil {
			return err
		}
		fmt.Println(name)
		select {
		case <-ended:
			return nil
		case <-tick:
		}
	}
}

func connect(token string, keepAlive bool) *client.Client {
	// A Node that has lost power refuses nothing, so a connection to it must time out.
	transport := &http.Transport{DisableKeepAlives: !keepAlive, DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext}
	return &client.Client{
		URL: "http://labelsync-gateway.labelsync-system:8080", Token: token,
		HTTP: &http.Client{Transport: failureLog{transport}, Timeout: 30 * time.Second},
	}
}

type failureLog struct{ next http.RoundTripper }

func (l failureLog) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.next.RoundTrip(request)
	if err != nil {
		fmt.Fprintln(os.Stderr, "unanswered:", err)
	} else if response.StatusCode >= http.StatusMultipleChoices {
		fmt.Fprintln(os.Stderr, "refused:", response.Status)
	}
	return response, err
}
