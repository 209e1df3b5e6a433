package eventrule

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/kube/blank"
	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/nats/kv"
	"github.com/labelsync/labelsync/services/internal/plan/versioned"
)

// format is the version of the copy that this build writes and reads.
const format = 1

// snapshot is all of an installation's rules under one key, so that a gateway
// never sees half a change, and can tell "no rules" from "not copied yet".
type snapshot struct {
	Format int          `json:"v"`
	Rules  []storedRule `json:"rules"`
}

type storedRule struct {
	Name string          `json:"name"`
	Spec json.RawMessage `json:"spec"`
}

// ErrNotLoaded means that NATS holds no copy of the rules.
var ErrNotLoaded = errors.New("EventRules are not loaded yet: no watcher has copied them to NATS")

var errNotLeading = errors.New("no longer leading")

// bucket has one key. Its stream's leader answers each read, so
// a rule that is Ready is in force on every gateway.
type bucket struct{ *kv.Bucket }

const bucketKey = "rules"

func newBucket(conn *bus.Conn) bucket {
	b := kv.New(conn, "eventrules", "labelsync: the EventRules, for gateways")
	b.NoAutoCreate = true
	return bucket{b}
}

// read also returns the revision, which is zero if the key was never written.
func (b bucket) read(ctx context.Context) (data []byte, revision uint64, err error) {
	entry, err := b.Get(ctx, bucketKey)
	if err == nil && len(entry.Value) == 0 {
		err = ErrNotLoaded
	}
	return entry.Value, entry.Revision, err
}

// ensure writes data unless the bucket has it. It reads, asks leading, and then writes over the
// revision that it read, so a leader that loses the Lease at any point cannot undo its successor's write.
func (b bucket) ensure(ctx context.Context, data []byte, leading func() bool) error {
	stored, revision, err := b.read(ctx)
	if errors.Is(err, ErrNotLoaded) && leading() {
		_, err = b.Create(ctx)
	}
	switch {
	case !leading():
		return errNotLeading
	case err == nil && !bytes.Equal(stored, data):
		_, err = b.Update(ctx, bucketKey, data, revision)
	}
	return err
}

// Loader gives a gateway the rules that are in force. It compiles each spec once.
type Loader struct {
	bucket bucket
	fleet  bool

	mu       sync.Mutex
	data     []byte
	rules    []*Rule
	compiled map[ruleText]*Rule
}

type ruleText struct{ name, spec string }

// NewLoader does not contact NATS.
func NewLoader(conn *bus.Conn, fleet bool) *Loader {
	return &Loader{bucket: newBucket(conn), fleet: fleet}
}

// Load returns the rules in the order of their creation.
func (l *Loader) Load(ctx context.Context) ([]*Rule, error) {
	data, _, err := l.bucket.read(ctx)
	if err != nil {
		return nil, err
	}
	return l.decode(data)
}

func (l *Loader) decode(data []byte) ([]*Rule, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if bytes.Equal(data, l.data) {
		return l.rules, nil
	}
	var stored snapshot
	if versioned.Decode(data, &stored, &stored.Format, format) != nil {
		return nil, fmt.Errorf("the EventRules in NATS are not in format %d: the watcher may be newer than this gateway", format)
	}
	rules, compiled := make([]*Rule, len(stored.Rules)), make(map[ruleText]*Rule, len(stored.Rules))
	for i, rule := range stored.Rules {
		text := ruleText{rule.Name, string(rule.Spec)}
		if rules[i] = l.compiled[text]; rules[i] == nil {
			rules[i] = compileStored(rule, l.fleet)
		}
		compiled[text] = rules[i]
	}
	l.data, l.rules, l.compiled = data, rules, compiled
	return rules, nil
}

// compileStored breaks a rule with a field that this build does not know, since that field may narrow it.
func compileStored(stored storedRule, fleet bool) *Rule {
	var spec v1alpha1.EventRuleSpec
	decoder := json.NewDecoder(bytes.NewReader(stored.Spec))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&spec)
	rule := Compile(stored.Name, spec, fleet)
	if err != nil {
		rule.Err = fmt.Errorf("spec: %w", err)
	}
	var tree blank.Spec
	_ = json.Unmarshal(stored.Spec, &tree) // the decoder has reported any mistake
	if blanks := blank.Errors(tree); len(blanks) > 0 {
		rule.Err = blanks.ToAggregate()
	}
	return rule
}
