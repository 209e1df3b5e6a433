// Package client sends claims to a labelsync gateway, and reads them back.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
)

// Client is one sender. It is safe for concurrent use, if its fields are left alone.
// Each call tries again while the gateway is out of reach or answers 502, 503 or
// 504, until its context ends. A repeated event counts once.
type Client struct {
	// URL is the gateway's, such as http://127.0.0.1:8080.
	URL string
	// Token is the sender's. TokenFile is read for each request instead, and so suits a projected ServiceAccount token.
	Token, TokenFile string
	// Source is the source of the events. The default is /labelsync/client.
	Source string
	// HTTP defaults to http.DefaultClient.
	HTTP *http.Client
	// DryRun has the gateway check and count each Set, Release and Replace, and store nothing.
	// These are then tried only once: a retry could hide that an older gateway stored the event.
	DryRun bool
}

// ErrNoDryRun means that the gateway is of a release without dry runs, and has stored the event.
var ErrNoDryRun = errors.New("the gateway does not know dry runs, and has stored the event")

// RefusedError is an answer other than success.
type RefusedError struct {
	api.Problem
	retryAfter time.Duration
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the gateway answered %d: %s", e.Status, cmp.Or(e.Detail, e.Title))
}

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	maxProblem   = 64 << 10
)

// do returns a successful response, whose body the caller closes.
func (c *Client) do(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		request, err := c.request(ctx, method, path, body)
		if err != nil {
			return nil, err
		}
		response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
		if err == nil && response.StatusCode < http.StatusMultipleChoices {
			return response, nil
		}
		wait := pause
		if err == nil {
			refused := readRefusal(response)
			if refused.Status < http.StatusBadGateway || refused.Status > http.StatusGatewayTimeout {
				return nil, refused
			}
			err, wait = refused, max(pause, refused.retryAfter)
		} else if !isTransient(err) {
			return nil, err
		}
		if c.DryRun && method == http.MethodPost {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w; the last try gave: %w", ctx.Err(), err)
		case <-time.After(wait):
		}
	}
}

// isTransient is false for what a retry cannot mend, such as a certificate that is not trusted.
func isTransient(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	failed, _ := errors.AsType[*url.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || failed != nil && failed.Timeout()
}

func (c *Client) request(ctx context.Context, method, path string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	token := []byte(c.Token)
	if c.TokenFile != "" {
		if token, err = os.ReadFile(c.TokenFile); err != nil {
			return nil, fmt.Errorf("reading the token: %w", err)
		}
	}
	request.Header.Set("Authorization", "Bearer "+string(bytes.TrimSpace(token)))
	if body != nil {
		request.Header.Set("Content-Type", "application/cloudevents+json")
	}
	return request, nil
}

func readRefusal(response *http.Response) *RefusedError {
	defer response.Body.Close()
	refused := &RefusedError{}
	// A proxy's answer is no Problem, and has only its status to tell.
	_ = json.NewDecoder(io.LimitReader(response.Body, maxProblem)).Decode(&refused.Problem)
	refused.Status, refused.Title = response.StatusCode, http.StatusText(response.StatusCode)
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	refused.retryAfter = time.Duration(seconds) * time.Second
	return refused
}
