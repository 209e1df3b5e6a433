package plan_test

import (
	"testing"

	"github.com/labelsync/labelsync/services/internal/plan"
)

func TestWhoMayNameWhat(t *testing.T) {
	for text, allowed := range map[string]struct{ machine, rule bool }{
		"label:node-restriction.kubernetes.io/pool":                   {true, true},
		"label:node.kubernetes.io/exclude":                            {true, true},
		"annotation:Example.COM/Ticket":                               {true, true},
		"taint:node.kubernetes.io/out-of-service:NoExecute":           {true, true},
		"taint:node.cluster.x-k8s.io/outdated-revision:NoSchedule":    {true, false},
		"annotation:cluster.x-k8s.io/machine":                         {true, false},
		"taint:node.cluster.x-k8s.io/uninitialized:NoSchedule":        {},
		"taint:node.kubernetes.io/unreachable:NoExecute":              {},
		"taint:node.cloudprovider.kubernetes.io/shutdown:NoSchedule":  {},
		"taint:example.com/a":                                         {},
		"taint:example.com/a:noschedule":                              {},
		"label:kubernetes.io/hostname":                                {},
		"label:kubernetes.io/os":                                      {},
		"label:kubernetes.io/arch":                                    {},
		"label:labelsync.node-restriction.kubernetes.io/seal.another": {},
		"annotation:labelsync.io/record.another":                      {},
		"annotation:cluster.x-k8s.io/labels-from-machine":             {},
		"label:a/b/c": {},
		"label":       {},
	} {
		var key plan.Key
		if err := key.UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
		for kind, want := range map[plan.SourceKind]bool{plan.Machine: allowed.machine, plan.Rule: allowed.rule, plan.Sender: allowed.rule} {
			if err := plan.ValidateEntry(kind, plan.Entry{Key: key}); (err == nil) != want {
				t.Errorf("%s naming %s: got %v, want allowed=%v", kind, text, err, want)
			}
		}
	}
}
