package workload

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/integration/faults/checker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
)

// operator keeps up to one pause of a source, one paused Node and one override in force.
type operator struct {
	turn, confirmed int
	// pausing means that a pause may be stored, and paused are the sources that it is known to cover.
	pausing    bool
	paused     []*checker.Source
	pausedNode string
	// overriddenNode has an override, which ends by itself if it expires.
	overriddenNode, overriddenKey string
	expires                       bool
}

func (w *Workload) operate(ctx context.Context, dice *rand.Rand) error {
	w.operator.turn++
	switch w.operator.turn % 3 {
	case 1:
		return w.pauseSource(ctx, dice)
	case 2:
		return w.pauseNode(ctx, dice)
	default:
		return w.override(ctx, dice)
	}
}

// standDown ends all that the operator has in force.
func (w *Workload) standDown(ctx context.Context) error {
	for _, end := range []func(context.Context) error{w.resumeNode, w.endOverride, w.resumeSource} {
		if err := end(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workload) command(ctx context.Context, args ...string) ([]byte, error) {
	if w.cluster != "" {
		args = append(args, "--cluster", w.cluster)
	}
	return w.fleet.options.Command(ctx, append(args, "-o", "json")...)
}

// insistOn repeats a command until it works. What a failed one left under way cannot
// land later, as each write of a command has a resourceVersion.
func (w *Workload) insistOn(ctx context.Context, args ...string) (output []byte, err error) {
	err = insist(ctx, "labelsync "+strings.Join(args, " "), func() (err error) {
		output, err = w.command(ctx, args...)
		return err
	})
	return output, err
}

// confirmed reads the answer of pause or resume.
func confirmed(output []byte) bool {
	var answer struct{ Confirmed bool }
	return json.Unmarshal(output, &answer) == nil && answer.Confirmed
}

// pauseSource moves the pause to the sender, a rule or a Machine, and then changes that source.
func (w *Workload) pauseSource(ctx context.Context, dice *rand.Rand) error {
	if err := w.resumeSource(ctx); err != nil {
		return err
	}
	node, r := pick(dice, w.names), pick(dice, w.rules)
	name, sources, change := "rule/"+w.ruleName(r.name), []*checker.Source{r.source}, func() error { return w.moveRule(ctx, dice, r) }
	switch w.operator.turn / 3 % 4 {
	case 1:
		name, sources, change = "sender/"+mainSender, nil, func() error { return w.changeClaim(ctx, dice) }
		for _, c := range w.claims {
			sources = append(sources, c.source)
		}
	case 2:
		name, sources = "machine/"+fixture.Namespace+"/"+w.machineObject(node).Name, []*checker.Source{w.machines[node].source}
		change = func() error { return w.editMachine(ctx, node, true) }
	}
	w.operator.pausing = true
	output, err := w.insistOn(ctx, "pause", name, "--force")
	if err != nil || !confirmed(output) {
		return err
	}
	w.operator.paused = sources
	w.operator.confirmed++
	for _, source := range sources {
		source.Pause()
	}
	return change()
}

func (w *Workload) resumeSource(ctx context.Context) error {
	if !w.operator.pausing {
		return nil
	}
	for _, source := range w.operator.paused {
		source.Resume()
	}
	w.operator.pausing, w.operator.paused = false, nil
	_, err := w.insistOn(ctx, "resume", "--all")
	return err
}

// pauseNode moves the pause to another Node, and then changes its Machine.
func (w *Workload) pauseNode(ctx context.Context, dice *rand.Rand) error {
	if err := w.resumeNode(ctx); err != nil {
		return err
	}
	names := someOf(dice, w.names, len(w.names))
	return w.pauseAndChange(ctx, names[slices.IndexFunc(names, w.exists)], dice.IntN(2) == 0)
}

func (w *Workload) pauseAndChange(ctx context.Context, name string, full bool) error {
	w.operator.pausedNode = name
	if err := w.editIfExists(ctx, name, func(node *corev1.Node) { node.Labels[checker.PausedLabel] = "" }); err != nil {
		return err
	}
	return w.editMachine(ctx, name, full)
}

// ChangeWhilePaused pauses a Node until Converge, and changes its Machine. Call it before the actors first run.
func (w *Workload) ChangeWhilePaused(ctx context.Context) error {
	if err := w.pauseAndChange(ctx, w.names[0], true); err != nil {
		return err
	}
	return w.outlastWrites(ctx)
}

func (w *Workload) resumeNode(ctx context.Context) error {
	name := w.operator.pausedNode
	if w.operator.pausedNode = ""; name == "" {
		return nil
	}
	return w.editIfExists(ctx, name, func(node *corev1.Node) { delete(node.Labels, checker.PausedLabel) })
}

// overridable leaves out the taints that a lock keeps on, and the label that gates are judged by.
var overridable = []string{standing.Shared, checker.Cordon, "label:" + ownClaimKey, "label:example.com/rule-first"}

// findOverridable prefers an entry that is on a Node now.
func (w *Workload) findOverridable(dice *rand.Rand) (name, key string) {
	names := someOf(dice, w.names, len(w.names))
	for _, key = range someOf(dice, overridable, len(overridable)) {
		for _, name = range names {
			if w.exists(name) && w.Checker.Has(name, key) {
				return name, key
			}
		}
	}
	return name, key
}

// override moves the override to another entry.
func (w *Workload) override(ctx context.Context, dice *rand.Rand) error {
	if err := w.endOverride(ctx); err != nil {
		return err
	}
	name, key := w.findOverridable(dice)
	length := pick(dice, []time.Duration{3 * time.Second, time.Hour})
	defer w.lockNode(name)()
	if !w.exists(name) {
		return nil
	}
	w.operator.overriddenNode, w.operator.overriddenKey, w.operator.expires = name, key, length < time.Hour
	if err := w.markOverride(ctx, name, key, time.Time{}); err != nil {
		return err
	}
	until := time.Now().Add(length)
	if _, err := w.insistOn(ctx, "override", name, "--"+strings.Replace(key, ":", "=", 1), "--for", length.String()); err != nil {
		return err
	}
	return w.markOverride(ctx, name, key, until)
}

func (w *Workload) markOverride(ctx context.Context, name, key string, until time.Time) error {
	return w.editNode(ctx, name, func(node *corev1.Node) { checker.MarkOverride(node, key, until) })
}

func (w *Workload) endOverride(ctx context.Context) error {
	name := w.operator.overriddenNode
	if w.operator.overriddenNode = ""; name == "" {
		return nil
	}
	defer w.lockNode(name)()
	if !w.exists(name) {
		return nil
	}
	if !w.operator.expires {
		if err := w.markOverride(ctx, name, w.operator.overriddenKey, time.Time{}); err != nil {
			return err
		}
		if _, err := w.insistOn(ctx, "override", name, "--end"); err != nil {
			return err
		}
	}
	return w.markOverride(ctx, name, "", time.Time{})
}
