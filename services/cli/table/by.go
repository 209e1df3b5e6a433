package table

import (
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/plan/address"
)

// By is the field of a claim's node that a table gives. It is a flag's value.
type By string

// The values of By.
const (
	ByName       By = "name"
	ByAddress    By = "address"
	ByProviderID By = "providerID"
	ByInstanceID By = "instanceID"
)

// ByValues lists them.
var ByValues = []string{string(ByName), string(ByAddress), string(ByProviderID), string(ByInstanceID)}

// Set implements pflag.Value.
func (b *By) Set(text string) error {
	for _, value := range ByValues {
		if strings.EqualFold(text, value) {
			*b = By(value)
			return nil
		}
	}
	return errors.New("expected one of " + strings.Join(ByValues, ", "))
}

// String implements pflag.Value.
func (b *By) String() string { return string(*b) }

// Type implements pflag.Value.
func (*By) Type() string { return "string" }

// target also returns a key that is the same for every spelling of the cell.
func (b *By) target(cell string) (target api.ClaimTarget, key string) {
	switch key = strings.ToLower(cell); *b {
	case ByAddress:
		return api.ClaimTarget{Address: cell}, address.Normalize(cell)
	case ByProviderID:
		return api.ClaimTarget{ProviderID: cell}, key
	case ByInstanceID:
		return api.ClaimTarget{InstanceID: cell}, key
	default:
		return api.ClaimTarget{Name: key}, key
	}
}

// Keys lists each Row.Key that means the Node.
func (b *By) Keys(node *corev1.Node) []string {
	switch id := strings.ToLower(node.Spec.ProviderID); *b {
	case ByAddress:
		return address.Of(node)
	case ByProviderID:
		return []string{id}
	case ByInstanceID:
		return []string{plan.InstanceID(id)}
	default:
		return []string{node.Name}
	}
}
