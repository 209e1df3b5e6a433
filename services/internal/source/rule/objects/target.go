package objects

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/address"
	"github.com/labelsync/labelsync/services/internal/source"
)

// Target is the field of a v1alpha1.ComputedTarget by which objects point to Nodes.
type Target string

// The targets.
const (
	EveryNode    Target = ""
	ByName       Target = "name"
	ByProviderID Target = "providerID"
	ByInstanceID Target = "instanceID"
	ByAddress    Target = "address"
	BySelector   Target = "selector"
)

// anyNode is the key of the matches that every Node must look at.
const anyNode = ""

// pointer is where one item points.
type pointer struct {
	// key is among the keysOf each Node that is meant.
	key string
	// selector narrows those down. It is nil but for BySelector.
	selector labels.Selector
}

// parse takes what the expression yields.
func (t Target) parse(text string) (pointer, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return pointer{}, errors.New("the result is empty: skip such items with match")
	}
	switch t {
	case ByName:
		name := strings.ToLower(text)
		return pointer{key: name}, claim.ValidateTarget(api.ClaimTarget{Name: name})
	case ByProviderID:
		return pointer{key: strings.ToLower(text)}, claim.ValidateTarget(api.ClaimTarget{ProviderID: text})
	case ByInstanceID:
		return pointer{key: strings.ToLower(text)}, claim.ValidateTarget(api.ClaimTarget{InstanceID: text})
	case ByAddress:
		return pointer{key: address.Normalize(text)}, claim.ValidateTarget(api.ClaimTarget{Address: text})
	default:
		if err := claim.ValidateTarget(api.ClaimTarget{Selector: text}); err != nil {
			return pointer{}, err
		}
		selector, err := labels.Parse(text)
		if err != nil {
			return pointer{}, err
		}
		return pointer{key: requiredLabel(selector), selector: selector}, nil
	}
}

// requiredLabel spares each Node from trying the selectors of all the objects.
func requiredLabel(selector labels.Selector) string {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		wanted := slices.Contains([]selection.Operator{selection.Equals, selection.DoubleEquals, selection.In}, r.Operator())
		if values := r.ValuesUnsorted(); wanted && len(values) == 1 {
			return r.Key() + "=" + values[0]
		}
	}
	return anyNode
}

func (p pointer) selects(node *corev1.Node) bool {
	return p.selector == nil || p.selector.Matches(labels.Set(node.Labels))
}

func (t Target) keysOf(node *corev1.Node) []string {
	switch t {
	case ByName:
		return []string{node.Name}
	case ByProviderID:
		return []string{strings.ToLower(node.Spec.ProviderID)}
	case ByInstanceID:
		return []string{strings.ToLower(plan.InstanceID(node.Spec.ProviderID))}
	case ByAddress:
		return address.Of(node)
	case BySelector:
		keys := []string{anyNode}
		for name, value := range node.Labels {
			keys = append(keys, name+"="+value)
		}
		return keys
	default:
		return []string{anyNode}
	}
}

// namesOne reports whether a key is meant for a single Node, and can be looked up with nodesWith.
func (t Target) namesOne() bool { return t != EveryNode && t != BySelector }

func (t Target) nodesWith(nodes source.Nodes, key string) []*corev1.Node {
	switch t {
	case ByName:
		if node, found := nodes.Get(key); found {
			return []*corev1.Node{node}
		}
	case ByProviderID:
		return nodes.WithProviderID(key)
	case ByInstanceID:
		return nodes.WithInstanceID(key)
	case ByAddress:
		return nodes.WithAddress(key)
	}
	return nil
}
