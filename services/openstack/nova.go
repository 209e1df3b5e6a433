package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	keystone "github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// A request that Nova answers with 429 is sent this many more times.
	throttledRetries = 3
	maxRetryAfter    = 5 * time.Minute
)

// nova reads the servers of one project in one region.
type nova struct {
	client *gophercloud.ServiceClient
	region string
}

// server is what Nova said about one server.
type server struct {
	ID, Region string
	// HostID is empty for a server that is on no host, such as a shelved one.
	HostID  string
	Deleted bool
	// At is when Nova was asked.
	At time.Time
}

func authenticate(ctx context.Context, timeout time.Duration) (*nova, error) {
	config, err := loadCloudConfig()
	if err != nil {
		return nil, err
	}
	provider, err := keystone.NewClient(config.auth.IdentityEndpoint)
	if err != nil {
		return nil, fmt.Errorf("reading Keystone's URL: %w", err)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config.tls, IdleConnTimeout: 30 * time.Second}
	provider.HTTPClient = http.Client{Transport: transport, Timeout: timeout}
	provider.UserAgent.Prepend("labelsync")
	provider.MaxBackoffRetries, provider.RetryBackoffFunc = throttledRetries, awaitRetryAfter
	if err := keystone.Authenticate(ctx, provider, config.auth); err != nil {
		return nil, fmt.Errorf("signing in to Keystone: %w", shortened(err))
	}
	config.endpoint.ApplyDefaults("compute")
	if config.endpoint.Region == "" {
		if config.endpoint.Region, err = onlyRegion(provider); err != nil {
			return nil, err
		}
	}
	endpoint, err := provider.EndpointLocator(config.endpoint)
	if err != nil {
		return nil, fmt.Errorf("finding Nova's %s endpoint in region %q: %w", config.endpoint.Availability, config.endpoint.Region, err)
	}
	return &nova{&gophercloud.ServiceClient{ProviderClient: provider, Endpoint: endpoint, Type: "compute"}, config.endpoint.Region}, nil
}

func onlyRegion(provider *gophercloud.ProviderClient) (string, error) {
	result, hasCatalog := provider.GetAuthResult().(interface {
		ExtractServiceCatalog() (*tokens.ServiceCatalog, error)
	})
	if !hasCatalog {
		return "", nil
	}
	catalog, err := result.ExtractServiceCatalog()
	if err != nil {
		return "", fmt.Errorf("reading Keystone's catalog: %w", err)
	}
	regions, region := map[string]bool{}, ""
	for _, entry := range catalog.Entries {
		for _, endpoint := range entry.Endpoints {
			if entry.Type == "compute" {
				region = cmp.Or(endpoint.RegionID, endpoint.Region)
				regions[region] = true
			}
		}
	}
	if len(regions) > 1 {
		return "", fmt.Errorf("the cloud has the regions %q: name one in OS_REGION_NAME or region_name", slices.Sorted(maps.Keys(regions)))
	}
	return region, nil
}

func awaitRetryAfter(ctx context.Context, refusal *gophercloud.ErrUnexpectedResponseCode, _ error, try uint) error {
	delay, header := time.Duration(try)*time.Second, refusal.ResponseHeader.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		delay = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		delay = time.Until(at)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(min(delay, maxRetryAfter)):
		return nil
	}
}

// page holds only the fields in use, so that no other can spoil a listing.
type page struct {
	Servers []struct {
		ID     string `json:"id"`
		HostID string `json:"hostId"`
		Status string `json:"status"`
	} `json:"servers"`
	Links []gophercloud.Link `json:"servers_links"`
}

// list visits every server, or with a changedSince those that changed, which includes the deleted ones.
func (n *nova) list(ctx context.Context, changedSince time.Time, visit func(server)) error {
	address := n.client.ServiceURL("servers", "detail")
	query := ""
	if !changedSince.IsZero() {
		query = "?" + url.Values{"changes-since": {changedSince.UTC().Format(time.RFC3339)}}.Encode()
	}
	for asked := map[string]bool{}; !asked[query]; {
		asked[query] = true
		var found page
		at := time.Now()
		//nolint:bodyclose // gophercloud closes the body that it decodes
		if _, err := n.client.Get(ctx, address+query, &found, nil); err != nil {
			return fmt.Errorf("listing servers: %w", shortened(err))
		}
		if found.Servers == nil {
			return fmt.Errorf("listing servers: the answer from %s has no list of servers", address)
		}
		for _, s := range found.Servers {
			// One value that is unfit for a claim would have the gateway refuse its whole batch.
			if s.ID != "" && len(validation.IsValidLabelValue(s.ID))+len(validation.IsValidLabelValue(s.HostID)) == 0 {
				visit(server{ID: s.ID, Region: n.region, HostID: s.HostID, Deleted: s.Status == "DELETED", At: at})
			}
		}
		next := slices.IndexFunc(found.Links, func(link gophercloud.Link) bool { return link.Rel == "next" })
		if next < 0 || len(found.Servers) == 0 {
			return nil
		}
		// Behind a proxy Nova may link to an address of its own, where the token must not go.
		link, err := url.Parse(found.Links[next].Href)
		if err != nil {
			return fmt.Errorf("listing servers: reading the link to the next page: %w", err)
		}
		query = "?" + link.RawQuery
	}
	return errors.New("listing servers: the pages link in a circle")
}

// gone reports whether Nova no longer knows the server.
func (n *nova) gone(ctx context.Context, id string) (bool, error) {
	_, err := n.client.Get(ctx, n.client.ServiceURL("servers", id), nil, nil) //nolint:bodyclose // gophercloud closes it
	if err != nil && !gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return false, fmt.Errorf("asking for server %s: %w", id, shortened(err))
	}
	return err != nil, nil
}

// shortened keeps a proxy's error page out of the log.
func shortened(err error) error {
	if refusal, is := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); is {
		return fmt.Errorf("%s %s answered %d: %.300s", refusal.Method, refusal.URL, refusal.Actual, refusal.Body)
	}
	return err
}
