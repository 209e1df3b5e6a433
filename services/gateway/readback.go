package gateway

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/gateway/refusal"
	"github.com/labelsync/labelsync/services/gateway/share"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
)

const (
	maxWait = 5 * time.Minute

	minPollDelay, maxPollDelay = 5 * time.Millisecond, 250 * time.Millisecond
	// A claim is held as it is stored, decoded, and as the response.
	copiesPerResponse = 4
	// smallClaimBytes is covered by what every request is charged.
	smallClaimBytes = 4 << 10
)

func (g *gateway) listClaims(stopping context.Context) handler {
	return func(w http.ResponseWriter, r request) error {
		query, err := g.queryOf(r, false)
		if err != nil {
			return err
		}
		deadline := time.Now().Add(query.Wait)
		for {
			began := time.Now()
			responded, err := g.respondWithList(w, r, query, began.Before(deadline) && stopping.Err() == nil)
			if responded || err != nil {
				return err
			}
			// The delays grow, also with the cost of a read.
			delay := max(min(minPollDelay+time.Since(r.arrival)/8, maxPollDelay), 2*time.Since(began))
			select {
			case <-r.Context().Done():
				return r.Context().Err()
			case <-stopping.Done():
			case <-time.After(min(delay, time.Until(deadline))):
			}
		}
	}
}

// respondWithList holds no memory when it returns, so a request that waits takes none from the sender's others.
func (g *gateway) respondWithList(w http.ResponseWriter, r request, query claimstore.Query, unlessPending bool) (responded bool, err error) {
	ctx, cancel := context.WithTimeout(r.Context(), share.MaxWait+storeTimeout)
	defer cancel()
	usage, err := g.claims.Usage(ctx, query.Sender)
	if err != nil {
		return false, err
	}
	release, err := g.pools.responses.Acquire(ctx, query.Sender, usage.ListingBytes())
	if err != nil {
		return false, err
	}
	defer release()
	scanned, err := g.pools.decoding.Acquire(ctx, query.Sender, claimstore.ScanBytes)
	if err != nil {
		return false, err
	}
	listing, err := g.claims.Listing(ctx, query)
	scanned()
	if err != nil || listing.Pending && unlessPending {
		return false, err
	}
	writeHeader(w, http.StatusOK, "application/json")
	if writeList(r.Context(), w, listing) != nil {
		// The status is sent, and only a broken response tells the client that the list is not whole.
		panic(http.ErrAbortHandler)
	}
	return true, nil
}

// writeList writes an api.ClaimList.
func writeList(ctx context.Context, w http.ResponseWriter, listing *claimstore.Listing) error {
	out, separator := bufio.NewWriter(w), ""
	_, _ = out.WriteString(`{"claims":[`) // Flush repeats a write's error
	err := listing.Pages(ctx, func(page [][]byte) error {
		extendWriteDeadline(w)
		for _, status := range page {
			_, _ = out.WriteString(separator)
			_, _ = out.Write(status)
			separator = ","
		}
		return out.Flush()
	})
	if err != nil {
		return err
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}

func (g *gateway) getClaim(stopping context.Context) handler {
	return func(w http.ResponseWriter, r request) error {
		name := r.PathValue("name")
		if name == "" {
			return g.listClaims(stopping)(w, r)
		}
		query, err := g.queryOf(r, true)
		if err != nil {
			return err
		}
		stored := g.claims.BytesOf(claim.ID{Cluster: query.Cluster, Sender: query.Sender, Name: name})
		release, err := g.pools.responses.Acquire(r.Context(), query.Sender, copiesPerResponse*max(0, stored-smallClaimBytes))
		if err != nil {
			return err
		}
		defer release()
		status, err := g.readBack(r.Context(), stopping, query, name)
		if errors.Is(err, claimstore.ErrNotFound) {
			return refusal.New(http.StatusNotFound, "", "the sender has no live claim of this name")
		}
		if err == nil {
			writeJSON(w, http.StatusOK, "application/json", status)
		}
		return err
	}
}

func (g *gateway) queryOf(r request, oneClaim bool) (claimstore.Query, error) {
	parameters := r.URL.Query()
	query := claimstore.Query{Sender: r.caller.Name, OwnNode: r.caller.Node, Cluster: parameters.Get("cluster")}
	if oneClaim || query.Cluster != "" {
		if err := (admission{caller: r.caller, fleet: g.settings.Fleet}).admitCluster(query.Cluster); err != nil {
			return query, err
		}
	}
	var err error
	if query.Ended, err = strconv.ParseBool(cmp.Or(parameters.Get("ended"), "false")); err != nil {
		return query, refusal.Malformed("ended", "expected true or false")
	}
	wait := parameters.Get("wait")
	if wait == "" {
		return query, nil
	}
	if _, err := strconv.Atoi(wait); err == nil {
		wait += "s"
	}
	if query.Wait, err = time.ParseDuration(wait); err != nil || query.Wait < 0 || query.Wait > maxWait {
		return query, refusal.Malformed("wait", "expected a duration such as 30s, within the limit of %s", maxWait)
	}
	return query, nil
}

// readBack returns the state as it is when the gateway stops, so that no wait holds up its end.
func (g *gateway) readBack(ctx, stopping context.Context, query claimstore.Query, name string) (api.ClaimStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, query.Wait+storeTimeout)
	defer cancel()
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	defer context.AfterFunc(stopping, stopWaiting)()
	status, err := g.claims.Get(waiting, query, name)
	if err != nil && stopping.Err() != nil {
		query.Wait = 0
		return g.claims.Get(ctx, query, name)
	}
	return status, err
}
