package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/pkg/client"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
)

const (
	// greetingTimeout is how long a gateway that is out of reach is tried.
	greetingTimeout = 5 * time.Second
	// gatewayTimeout bounds each later request with its retries, beyond any wait.
	gatewayTimeout = time.Minute
	// longestWait is what a gateway allows one request.
	longestWait = 5 * time.Minute
)

// claimsAtGateway are those of one sender, whose scope the gateway enforces.
type claimsAtGateway struct {
	client *client.Client
}

// openGateway also learns whose token it is.
func (r *claimRun) openGateway(ctx context.Context) (claimsAtGateway, error) {
	token := strings.TrimSpace(os.Getenv("LABELSYNC_TOKEN"))
	address, err := url.Parse(r.gateway)
	switch {
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" || address.User != nil || address.RawQuery != "":
		// The value is not shown, as it may hold a token.
		return claimsAtGateway{}, errors.New("--gateway is no URL of a gateway: expected one such as https://labelsync.example.com, with the token in LABELSYNC_TOKEN")
	case token == "":
		return claimsAtGateway{}, errors.New("--gateway needs a sender's token in LABELSYNC_TOKEN")
	}
	gateway := claimsAtGateway{&client.Client{URL: r.gateway, Token: token, Source: claimEventSource}}
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	name, err := gateway.client.Sender(ctx)
	if err != nil {
		return gateway, fmt.Errorf("signing in at %s with LABELSYNC_TOKEN: %w", r.gateway, err)
	}
	if r.command.Flags().Changed("sender") && r.sender != name {
		return gateway, fmt.Errorf("--sender is %s, but LABELSYNC_TOKEN is that of %s", r.sender, name)
	}
	r.sender = name
	return gateway, nil
}

func (g claimsAtGateway) Get(ctx context.Context, query claimstore.Query, name string) (api.ClaimStatus, error) {
	wait := min(max(query.Wait, 0), longestWait)
	ctx, cancel := context.WithTimeout(ctx, wait+gatewayTimeout)
	defer cancel()
	status, err := g.client.Get(ctx, name, client.Query{Cluster: query.Cluster, Ended: query.Ended, Wait: wait})
	if refusedWith(err, http.StatusNotFound) {
		return status, claimstore.ErrNotFound
	}
	return status, err
}

func (g claimsAtGateway) List(ctx context.Context, query claimstore.Query) ([]api.ClaimStatus, error) {
	for deadline := time.Now().Add(query.Wait); ; {
		left := max(time.Until(deadline), 0)
		wait := min(left, longestWait)
		request, cancel := context.WithTimeout(ctx, wait+gatewayTimeout)
		statuses, err := g.client.List(request, client.Query{Cluster: query.Cluster, Ended: query.Ended, Wait: wait})
		cancel()
		if err != nil || wait == left || !slices.ContainsFunc(statuses, func(s api.ClaimStatus) bool { return s.State == api.ClaimPending }) {
			return statuses, err
		}
	}
}

func (g claimsAtGateway) change(ctx context.Context, event claim.Event) (ended int, _ error) {
	if event.Replace != nil {
		return g.replace(ctx, g.client, *event.Replace)
	}
	for _, set := range event.Sets {
		if err := sendToGateway(ctx, g.client.Set, set.Claim); err != nil {
			return 0, err
		}
	}
	for _, release := range event.Releases {
		if err := sendToGateway(ctx, g.client.Release, release.ClaimRelease); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

// tryReplace has the gateway check the inventory, and store nothing.
func (g claimsAtGateway) tryReplace(ctx context.Context, inventory api.ClaimsReplace) (ended int, _ error) {
	trying := *g.client
	trying.DryRun = true
	return g.replace(ctx, &trying, inventory)
}

// replace counts the claims that end for itself, as the gateway's answer does not tell them from those that are set.
func (g claimsAtGateway) replace(ctx context.Context, sender *client.Client, inventory api.ClaimsReplace) (ended int, _ error) {
	live, err := g.List(ctx, claimstore.Query{Cluster: inventory.Cluster})
	if err != nil {
		return 0, err
	}
	live = slices.DeleteFunc(live, func(s api.ClaimStatus) bool { return !strings.HasPrefix(s.Name, inventory.Prefix) })
	listed := map[string]bool{}
	for _, c := range inventory.Claims {
		listed[c.Name] = true
	}
	for _, status := range live {
		if !listed[status.Name] {
			ended++
		}
	}
	if err = sendToGateway(ctx, sender.Replace, inventory); refusedWith(err, http.StatusConflict) {
		return 0, &claim.ForceError{Ending: ended, Of: len(live)}
	}
	return ended, err
}

func sendToGateway[T api.Claim | api.ClaimRelease | api.ClaimsReplace](ctx context.Context, send func(context.Context, T) (api.Result, error), data T) error {
	ctx, cancel := context.WithTimeout(ctx, gatewayTimeout)
	defer cancel()
	result, err := send(ctx, data)
	if result.Stale > 0 {
		return cmp.Or(err, errors.New("a claim stays as it is, because its last event is later than this machine's time: try again, and check the clock"))
	}
	return err
}

func refusedWith(err error, status int) bool {
	refused, is := errors.AsType[*client.RefusedError](err)
	return is && refused.Status == status
}
