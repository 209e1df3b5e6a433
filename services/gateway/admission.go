package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	strict "sigs.k8s.io/json"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/gateway/intake"
	"github.com/labelsync/labelsync/services/gateway/refusal"
	"github.com/labelsync/labelsync/services/internal/claim"
	"github.com/labelsync/labelsync/services/internal/claim/sender"
)

// admission decides whether claims are valid and within one caller's scope. Its errors are refusals.
type admission struct {
	caller sender.Caller
	fleet  bool
}

func (a admission) admitSet(set claim.Set) error {
	if err := claim.Validate(set.Claim); err != nil {
		return refusalOf(err)
	}
	return a.permitSet(set)
}

func (a admission) permitSet(set claim.Set) error {
	if err := a.admitCluster(set.Cluster); err != nil {
		return err
	}
	return refusalOf(a.caller.MaySet(set))
}

func (a admission) admitRelease(release api.ClaimRelease) error {
	if err := claim.ValidateRelease(release); err != nil {
		return refusalOf(err)
	}
	return a.admitCluster(release.Cluster)
}

func (a admission) admitCluster(cluster string) error {
	switch {
	case a.fleet && cluster == "":
		return refusal.Malformed("cluster", "is required in a fleet, as NAMESPACE/NAME")
	case !a.fleet && cluster != "":
		return refusal.Malformed("cluster", "is only for a fleet, and this installation serves one cluster")
	}
	return refusalOf(a.caller.MayTouch(cluster))
}

func (a admission) admitReplace(inventory api.ClaimsReplace) error {
	if inventory.Claims == nil {
		return refusal.Malformed("claims", "is required; to end all claims under the prefix, give []")
	}
	if err := claim.ValidateReplace(inventory); err != nil {
		return refusalOf(err)
	}
	if inventory.Cluster != "" || a.fleet && len(a.caller.Scope.Clusters) == 0 {
		if err := a.admitCluster(inventory.Cluster); err != nil {
			return err
		}
	}
	for i, listed := range inventory.Claims {
		listed.Cluster = cmp.Or(listed.Cluster, inventory.Cluster)
		if err := a.permitSet(claim.Set{Claim: listed}); err != nil {
			return refusal.Under(fmt.Sprintf("claims[%d]", i), err)
		}
	}
	return nil
}

func (a admission) readSet(e intake.Event) ([]claim.Set, error) {
	data, err := readData(e, func(data api.Claim) error { return a.admitSet(claim.Set{Claim: data}) })
	return []claim.Set{{Claim: data}}, err
}

func (a admission) readRelease(e intake.Event) ([]claim.Release, error) {
	data, err := readData(e, a.admitRelease)
	return []claim.Release{{ClaimRelease: data}}, err
}

func (a admission) readReplace(e intake.Event) (*api.ClaimsReplace, error) {
	// Counting takes no memory, while a claim of two bytes would decode into hundreds.
	var counted struct {
		Claims []struct{} `json:"claims"`
	}
	if _ = json.Unmarshal(e.Data(), &counted); len(counted.Claims) > maxClaims {
		return nil, refusal.Under("data.claims", errTooManyClaims)
	}
	data, err := readData(e, a.admitReplace)
	return &data, err
}

// readData takes no unknown or repeated field: to skip a misspelt ttl would keep a taint for ever.
func readData[T any](e intake.Event, admit func(T) error) (data T, err error) {
	if !e.JSON || e.Data()[0] != '{' {
		return data, refusal.Malformed("data", "an event of this type needs a JSON object")
	}
	faults, err := strict.UnmarshalStrict(e.Data(), &data)
	switch {
	case err != nil:
		err = wrongType(err)
	case len(faults) > 0:
		err = refusal.Malformed("", "%v", faults[0])
		if placed, is := errors.AsType[strict.FieldError](faults[0]); is {
			err = refusal.Malformed(placed.FieldPath(), "%s", strings.TrimSuffix(placed.Error(), " "+strconv.Quote(placed.FieldPath())))
		}
	default:
		err = admit(data)
	}
	if err != nil {
		return data, refusal.Under("data", err)
	}
	return data, nil
}

func wrongType(err error) error {
	wrong, is := errors.AsType[*json.UnmarshalTypeError](err)
	if !is {
		return refusal.Malformed("", "%v", err)
	}
	expected := map[reflect.Kind]string{
		reflect.String: "text in quotes", reflect.Bool: "true or false", reflect.Int32: "a whole number of 32 bits", reflect.Slice: "a list",
	}[wrong.Type.Kind()]
	return refusal.Malformed(wrong.Field, "expected %s, got %.50s", cmp.Or(expected, "an object"), wrong.Value)
}
