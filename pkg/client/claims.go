package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/labelsync/labelsync/pkg/api"
)

// Set creates or wholly replaces a claim. It returns once the claim is stored, not applied.
func (c *Client) Set(ctx context.Context, claim api.Claim) (api.Result, error) {
	return send(ctx, c, api.ClaimSetType, claim)
}

// Release ends a claim. One that does not exist is no error.
func (c *Client) Release(ctx context.Context, release api.ClaimRelease) (api.Result, error) {
	return send(ctx, c, api.ClaimReleaseType, release)
}

// Replace sets an inventory's claims, and ends the sender's others under its prefix.
func (c *Client) Replace(ctx context.Context, inventory api.ClaimsReplace) (api.Result, error) {
	if inventory.Claims == nil {
		inventory.Claims = []api.Claim{}
	}
	return send(ctx, c, api.ClaimsReplaceType, inventory)
}

// send stamps the event once, so that a retry can neither count twice nor overtake a later call.
func send[T any](ctx context.Context, c *Client, eventType string, data T) (api.Result, error) {
	e := event.New()
	e.SetID(rand.Text())
	e.SetSource(cmp.Or(c.Source, "/labelsync/client"))
	e.SetType(eventType)
	e.SetTime(time.Now())
	if err := cmp.Or(e.SetData(event.ApplicationJSON, data), e.Validate()); err != nil {
		return api.Result{}, fmt.Errorf("making the event: %w", err)
	}
	body, err := json.Marshal(e)
	if err != nil {
		return api.Result{}, fmt.Errorf("encoding the event: %w", err)
	}
	path := "/v1/events"
	if c.DryRun {
		path += "?" + api.DryRunParameter + "=true"
	}
	response, err := c.do(ctx, http.MethodPost, path, body)
	if err != nil {
		return api.Result{}, err
	}
	defer response.Body.Close()
	if c.DryRun && response.Header.Get(api.DryRunHeader) != "true" {
		return api.Result{}, ErrNoDryRun
	}
	return api.ParseResult(response.Header.Get(api.ResultHeader))
}

// Query says how to read claims back.
type Query struct {
	// Cluster is NAMESPACE/NAME in a fleet. List takes an empty one for all.
	Cluster string
	// Wait is how long to wait while a claim is pending, at most 5 minutes. After that it is returned as pending.
	Wait time.Duration
	// Ended includes the claims that ended in the last day. Their state is that of the removal.
	Ended bool
}

// Get returns a live claim. Without one, the error is a *RefusedError with status 404.
func (c *Client) Get(ctx context.Context, name string, query Query) (api.ClaimStatus, error) {
	if name == "" {
		return api.ClaimStatus{}, errors.New("the claim's name is empty")
	}
	// Dots are escaped too, or the names "." and ".." would be taken for steps in the path.
	return read[api.ClaimStatus](ctx, c, "/v1/claims/"+strings.ReplaceAll(url.PathEscape(name), ".", "%2E"), query)
}

// List returns the sender's live claims.
func (c *Client) List(ctx context.Context, query Query) ([]api.ClaimStatus, error) {
	list, err := read[api.ClaimList](ctx, c, "/v1/claims", query)
	return list.Claims, err
}

func read[T any](ctx context.Context, c *Client, path string, query Query) (answer T, err error) {
	parameters := url.Values{"wait": {query.Wait.String()}}
	if query.Cluster != "" {
		parameters.Set("cluster", query.Cluster)
	}
	if query.Ended {
		parameters.Set("ended", "true")
	}
	response, err := c.do(ctx, http.MethodGet, path+"?"+parameters.Encode(), nil)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("reading the gateway's answer: %w", err)
	}
	return answer, nil
}
