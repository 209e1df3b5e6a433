package eventrule

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/claim"
)

func TestARuleMayHaveAsManyEntriesAsAClaim(t *testing.T) {
	for count, fits := range map[int]bool{claim.MaxEntries: true, claim.MaxEntries + 1: false} {
		labels := make([]string, count)
		for i := range labels {
			labels[i] = fmt.Sprintf("k%d: v", i)
		}
		if err := compiled(t, "{node: {name: data}, labels: {"+strings.Join(labels, ", ")+"}}", false).Err; (err == nil) != fits {
			t.Errorf("%d labels gave %v", count, err)
		}
	}
}

func TestAValuePastTheLimitFailsOnlyItsEntry(t *testing.T) {
	rule := compiled(t, `{node: {name: "'n'"}, labels: {a: b}, annotationsFrom: {c: data}}`, false)
	for size, fits := range map[int]bool{16 << 10: true, 16<<10 + 1: false} {
		item := evaluated(t, rule, strconv.Quote(strings.Repeat("x", size)))[0]
		if _, set := item.Set.Annotations["c"]; set != fits || (len(item.Faults) == 0) != fits || item.Set.Labels["a"] != "b" {
			t.Errorf("with %d bytes the annotation is set: %t, and the errors are %v", size, set, item.Faults)
		}
	}
}

func TestRulesPastTheLimitOfTheCopyAreLeftOutNewestFirst(t *testing.T) {
	const overhead = len(`{"name":"old","spec":},`)
	rule := func(name string, created int64, size int) *object {
		return &object{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0)},
			spec:       json.RawMessage(strconv.Quote(strings.Repeat("x", size-overhead-len(`""`)))),
		}
	}
	for over, wantLeftOut := range []error{nil, errNoRoom} {
		data, leftOut := encode(map[string]*object{"old": rule("old", 1, 1000<<10-100), "new": rule("new", 2, 100+over)})
		var stored snapshot
		if err := json.Unmarshal(data, &stored); err != nil || len(stored.Rules) != 2-over || leftOut["old"] != nil || !errors.Is(leftOut["new"], wantLeftOut) {
			t.Errorf("at %d bytes over, the copy has %d rules (%v), and leaves out %v", over, len(stored.Rules), err, leftOut)
		}
	}
}
