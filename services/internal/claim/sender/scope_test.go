package sender

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
)

func TestWhoMayDrain(t *testing.T) {
	noExecute := []corev1.TaintEffect{corev1.TaintEffectNoExecute}
	for _, c := range []struct {
		scope      Scope
		forceAfter string
		says       string
	}{
		{Scope{Cordon: true, Effects: noExecute}, "", "drain: "},
		{Scope{Drain: true}, "", "<nil>"},
		{Scope{Drain: true}, "1h", "drain.forceAfter: "},
		{Scope{Drain: true, Effects: noExecute}, "1h", "<nil>"},
	} {
		err := Caller{Sender: &Sender{Scope: c.scope}}.MaySet(claim.Set{Claim: api.Claim{Cordon: true, Drain: &api.Drain{ForceAfter: c.forceAfter}}})
		if !strings.HasPrefix(fmt.Sprint(err), c.says) {
			t.Errorf("%+v with forceAfter %q gets %v, want %q", c.scope, c.forceAfter, err, c.says)
		}
	}
}
