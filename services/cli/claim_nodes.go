package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/address"
)

// lookupTimeout bounds what a claim command reads from the API server, which it must work without.
const lookupTimeout = 5 * time.Second

// claimLoss is a Node that loses a claim, or a part of it, to the claim that replaces it.
type claimLoss struct {
	Node string `json:"node"`
	// Whole means that the claim no longer picks the Node.
	Whole bool `json:"whole"`
	// Entries come off the Node, as no other source wants them.
	Entries []string `json:"entries"`
}

// mayRemove reports whether next lacks an entry of former, or picks its Nodes in another way.
func mayRemove(former, next api.Claim) bool {
	return former.Node != next.Node || slices.ContainsFunc(claim.Entries(former), func(entry plan.Entry) bool { return !wantsKey(next, entry.Key) })
}

func sameAddress(a, b api.ClaimTarget) bool {
	return a.Address != "" && address.Normalize(a.Address) == address.Normalize(b.Address)
}

func wantsKey(c api.Claim, key plan.Key) bool {
	return slices.ContainsFunc(claim.Entries(c), func(entry plan.Entry) bool { return entry.Key == key })
}

// losses must be read before the new claim is stored, while the Nodes' records still show the former.
func (r *claimSet) losses(ctx context.Context, former api.Claim) ([]claimLoss, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, err := r.requiredInstallation(ctx)
	if err != nil {
		return nil, err
	}
	server, err := r.nodeServer(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := server.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	id, picked, picks := claim.ID{Sender: r.sender, Name: former.Name}.Source(), matcher(former.Node), matcher(r.claim.Node)
	renewsAddress := sameAddress(former.Node, r.claim.Node)
	var losses []claimLoss
	for _, node := range nodes {
		record := plan.ReadRecord(node, found.Instance, "").Record
		recorded, isRecorded := record.Source(id)
		loss := claimLoss{Node: node.Name, Whole: !renewsAddress && (isRecorded || picked(node)) && !picks(node), Entries: []string{}}
		for _, entry := range recorded.Entries {
			shared := slices.ContainsFunc(record.Sources, func(other plan.RecordedSource) bool {
				theirs, wanted := other.Entry(entry.Key)
				return wanted && !theirs.Leaving && other.SourceID != id
			})
			if entry.Owned && !shared && (loss.Whole || !wantsKey(r.claim, entry.Key)) {
				loss.Entries = append(loss.Entries, entry.Key.String())
			}
		}
		if loss.Whole || len(loss.Entries) > 0 {
			losses = append(losses, loss)
		}
	}
	return losses, nil
}

func matcher(target api.ClaimTarget) func(*corev1.Node) bool {
	selector, err := labels.Parse(target.Selector)
	key := address.Normalize(target.Address)
	return func(node *corev1.Node) bool {
		switch id := node.Spec.ProviderID; {
		case target.Name != "":
			return node.Name == target.Name
		case target.ProviderID != "":
			return strings.EqualFold(id, target.ProviderID)
		case target.InstanceID != "":
			return strings.EqualFold(plan.InstanceID(id), target.InstanceID)
		case target.Address != "":
			return slices.Contains(address.Of(node), key)
		default:
			return err == nil && selector.Matches(labels.Set(node.Labels))
		}
	}
}

// printLosses has one line for the Nodes that lose the same.
func (r *claimSet) printLosses(losses []claimLoss) {
	var lines []string
	nodes := map[string][]string{}
	for _, loss := range losses {
		line := "claim " + r.claim.Name + " no longer wants " + phrase.Names(loss.Entries) + " on"
		switch {
		case loss.Whole && len(loss.Entries) > 0:
			line = "the former claim " + r.claim.Name + ", with its " + phrase.Names(loss.Entries) + ", comes off"
		case loss.Whole:
			line = "the former claim " + r.claim.Name + " comes off"
		}
		if nodes[line] == nil {
			lines = append(lines, line)
		}
		nodes[line] = append(nodes[line], loss.Node)
	}
	for _, line := range lines {
		r.out.Linef(output.Warning, "%s %s: %s", line, phrase.Count(len(nodes[line]), "Node"), phrase.Names(nodes[line]))
	}
}

// warnIfUnmatched keeps a typo from passing for a claim that waits for its Node.
func (r *claimSet) warnIfUnmatched(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if found, err := r.installation(ctx); err != nil || found.Lease == nil {
		return // the kubeconfig, if there is one, is not for this NATS
	}
	switch matched, err := r.matchesANode(ctx); {
	case err != nil:
		r.warn("it is unknown whether a Node matches the claim: %s", phrase.FirstLine(err))
	case !matched:
		r.warn("no Node matches %s, so the claim waits for one", targetText(r.claim.Node))
	}
}

func (r *claimSet) matchesANode(ctx context.Context) (bool, error) {
	server, err := r.nodeServer(ctx)
	if err != nil {
		return false, err
	}
	target := r.claim.Node
	options := metav1.ListOptions{Limit: 1, LabelSelector: target.Selector}
	switch {
	case target.Name != "":
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, target.Name).String()
	case target.Selector == "":
		nodes, err := server.Nodes(ctx)
		return slices.ContainsFunc(nodes, matcher(target)), err
	}
	page, err := server.Client.CoreV1().Nodes().List(ctx, options)
	if err != nil {
		return false, server.Failed("listing Nodes", err)
	}
	return len(page.Items) > 0 || page.Continue != "", nil
}

// targetText is the target as the flag that gives it.
func targetText(target api.ClaimTarget) string {
	flag, value := "selector", target.Selector
	switch {
	case target.Name != "":
		flag, value = "node", target.Name
	case target.ProviderID != "":
		flag, value = "provider-id", target.ProviderID
	case target.InstanceID != "":
		flag, value = "instance-id", target.InstanceID
	case target.Address != "":
		flag, value = "address", target.Address
	}
	return fmt.Sprintf("--%s %s", flag, shellWord(value))
}
