package openstack

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"

	"github.com/labelsync/labelsync/pkg/api"
)

const (
	hostIDLabel = "topology.openstack.org/host-id"
	// serversPerMessage keeps a batch well within NATS's default limit of 1 MiB.
	serversPerMessage = 250
	publishTimeout    = 5 * time.Second
)

// publish sends claims as the sender openstack, and returns once JetStream has them.
func (p *poller) publish(ctx context.Context, servers []server) error {
	var events []*event.Event
	for _, s := range servers {
		for _, providerID := range providerIDs(s) {
			e, err := p.eventFor(s, providerID)
			if err != nil {
				return err
			}
			events = append(events, e)
		}
	}
	batch, err := json.Marshal(events)
	if err != nil {
		return fmt.Errorf("encoding the events: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	subject := p.conn.Instance + ".in.openstack"
	message := &nats.Msg{Subject: subject, Header: nats.Header{"Content-Type": {event.ApplicationCloudEventsBatchJSON}}, Data: batch}
	if _, err := p.conn.JetStream.PublishMsg(ctx, message); err != nil {
		return fmt.Errorf("publishing to %s, whose stream a watcher or a gateway creates: %w", subject, err)
	}
	return nil
}

// providerIDs are the two that the server's Node may have. A claim by instanceID would match other regions too.
func providerIDs(s server) []string {
	ids := []string{"openstack:///" + s.ID}
	if s.Region != "" {
		ids = append(ids, "openstack://"+s.Region+"/"+s.ID)
	}
	return ids
}

func (p *poller) eventFor(s server, providerID string) (*event.Event, error) {
	e := new(event.New())
	e.SetID(rand.Text())
	e.SetSource("/labelsync/openstack")
	// The time of the poll, not of the publishing: of two replicas, the later poll wins.
	e.SetTime(s.At)
	if s.Deleted {
		e.SetType(api.ClaimReleaseType)
		return e, e.SetData(event.ApplicationJSON, api.ClaimRelease{Name: providerID, Cluster: p.settings.Cluster})
	}
	e.SetType(api.ClaimSetType)
	return e, e.SetData(event.ApplicationJSON, api.Claim{
		Name: providerID, Cluster: p.settings.Cluster, Node: api.ClaimTarget{ProviderID: providerID},
		Labels: map[string]string{hostIDLabel: s.HostID}, Adopt: true,
	})
}
