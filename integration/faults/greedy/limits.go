package greedy

import (
	"context"
	"errors"
	"fmt"

	"github.com/labelsync/labelsync/pkg/api"
)

// Limit is one shared resource of which the sender takes all it can.
type Limit struct {
	Name string
	// OverNATS means that the sender publishes on NATS, and not through HTTP.
	OverNATS bool
	// Reach returns once the sender is at the limit.
	Reach func(context.Context) error
	// Press does a little more work at the limit.
	Press func(context.Context) error
}

// Limits can be reached in this order with no Release between them. The sender is
// then at all of them, but for its quotas of claims and of bytes, which exclude each other.
func (s *Sender) Limits() []Limit {
	return []Limit{
		s.standing("record", 3, s.wideClaim),
		s.standing("work-event", 270, s.longSelectorClaim),
		s.standing("loop", 2, s.loopClaim),
		{Name: "rate", Reach: s.exceedRate, Press: s.exceedRate},
		s.intake("intake-events", s.Backlog, func(int) api.Claim { return s.tinyClaim("") }),
		s.intake("intake-bytes", s.Backlog/20, s.largeClaim),
		s.quota("bytes", 32, s.largeClaim),
		{Name: "gateway-memory", Reach: s.quota("", 32, s.largeClaim).Reach, Press: s.stall},
		s.quota("claims", 4096, s.smallClaim),
	}
}

type claimMaker func(i int) api.Claim

func (m claimMaker) batch(prefix string, first, count int) []api.Claim {
	claims := make([]api.Claim, count)
	for i := range claims {
		claims[i] = m(first + i)
		claims[i].Name = fmt.Sprint(prefix, first+i)
	}
	return claims
}

// standing is a limit that the gateway does not enforce, and that count claims pass.
func (s *Sender) standing(name string, count int, claim claimMaker) Limit {
	send := func(count int) func(context.Context) error {
		return func(ctx context.Context) error {
			return retry(ctx, func() error { return s.set(ctx, claim.batch(name+".", 0, count)...) })
		}
	}
	return Limit{Name: name, Reach: send(count), Press: send(1)}
}

// quota is a limit that is found by being refused. Each quota's claims take the place of the other's.
func (s *Sender) quota(name string, batch int, claim claimMaker) Limit {
	const prefix, mostBatches = "quota.", 150
	send := func(ctx context.Context, first, count int) error {
		return retry(ctx, func() error { return s.set(ctx, claim.batch(prefix, first, count)...) })
	}
	reach := func(ctx context.Context) error {
		if err := s.release(ctx, prefix); err != nil {
			return err
		}
		// Batches begin small, so that a low quota is cheap to find.
		for stored, count, refused := 0, 1, false; stored < mostBatches*batch; {
			switch err := send(ctx, stored, count); {
			case err == nil && refused:
				stored += count
			case err == nil:
				stored, count = stored+count, min(2*count, batch)
			case !errors.Is(err, errOverQuota) || stored == 0:
				return err
			case count == 1:
				return nil
			default:
				count, refused = count/2, true
			}
		}
		return fmt.Errorf("%d claims were stored, and none was refused", mostBatches*batch)
	}
	return Limit{Name: name, Reach: reach, Press: func(ctx context.Context) error { return send(ctx, 0, 1) }}
}

// Crowd sets that many small claims, each of which selects all Crowded Nodes.
func (s *Sender) Crowd(ctx context.Context, count int) error {
	const batch = 500
	for first := 0; first < count; first += batch {
		claims := claimMaker(s.smallClaim).batch("crowd.", first, min(batch, count-first))
		if err := retry(ctx, func() error { return s.set(ctx, claims...) }); err != nil {
			return err
		}
	}
	return nil
}

// wideClaim has as many labels, taints or bytes of an annotation as one claim may. Each of them fills a record.
func (s *Sender) wideClaim(i int) api.Claim {
	const entries = 500
	claim, value := api.Claim{Node: api.ClaimTarget{Selector: selector(s.Crowded)}, Labels: map[string]string{}}, s.value(40)
	for entry := range entries {
		switch key := fmt.Sprint(Prefix, "wide-", entry); i {
		case 0:
			claim.Labels[key] = value
		case 1:
			claim.Taints = append(claim.Taints, api.ClaimTaint{Key: key, Value: value, Effect: "PreferNoSchedule"})
		}
	}
	if i > 1 {
		claim.Annotations = map[string]string{Prefix + "wide": s.value(60_000)}
	}
	return claim
}

// smallClaim is one of very many on the same Nodes.
func (s *Sender) smallClaim(i int) api.Claim {
	return api.Claim{Node: api.ClaimTarget{Selector: selector(s.Crowded)}, Labels: map[string]string{fmt.Sprint(Prefix, "small-", i): s.value(8)}}
}

// longSelectorClaim has a selector of nearly 4 KiB. 270 of them are more than a NATS message holds.
func (s *Sender) longSelectorClaim(i int) api.Claim {
	var padding []string
	for absent := range 61 {
		padding = append(padding, fmt.Sprintf("absent-%056d", absent))
	}
	return api.Claim{
		Node:   api.ClaimTarget{Selector: selector(append(padding, s.Crowded...))},
		Labels: map[string]string{fmt.Sprint(Prefix, "selected-", i): s.value(8)},
	}
}

// largeClaim is for a Node that never comes.
func (s *Sender) largeClaim(int) api.Claim {
	return api.Claim{Node: api.ClaimTarget{Name: "absent"}, Annotations: map[string]string{Prefix + "large": s.value(60_000)}}
}

// loopClaim sets a where b is missing, or b where a is there.
func (s *Sender) loopClaim(i int) api.Claim {
	const a, b = Prefix + "a", Prefix + "b"
	when, label := "!"+b, a
	if i > 0 {
		when, label = a, b
	}
	return api.Claim{Node: api.ClaimTarget{Selector: selector(s.Looping) + "," + when}, Labels: map[string]string{label: "true"}}
}
