package checker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PausedLabel pauses the Node that has it.
const PausedLabel = "labelsync.node-restriction.kubernetes.io/paused"

// Pause must be called after the watcher has confirmed the pause. Writes that are
// under way may still land, so it only keeps back the steps proposed from now on.
func (s *Source) Pause() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pausedFrom = len(s.steps)
}

// Resume must be called before the pause is ended.
func (s *Source) Resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pausedFrom = 0
}

// checkPause lets only an override write to a paused Node.
func (n *nodeModel) checkPause(changed []string) error {
	if !n.entries.has("label:" + PausedLabel) {
		return nil
	}
	if n.override.key == "" || slices.ContainsFunc(changed, func(key string) bool { return key != n.override.key && !isBookkeeping(key) }) {
		return fmt.Errorf("%s: %.300s changed on a paused Node", Paused, strings.Join(changed, ", "))
	}
	return nil
}

// overrideMark is on the Node, so that the checker learns of an override in order with the writes.
const overrideMark = "example.com/override"

type override struct {
	key   string
	until time.Time
}

// MarkOverride says that the entry may be missing from this version of the Node on,
// and that it must be until that time, which may be zero. An empty key ends both.
func MarkOverride(node *corev1.Node, key string, until time.Time) {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, overrideMark, key+" "+until.UTC().Format(time.RFC3339))
}

func overrideOf(node *corev1.Node) override {
	key, text, _ := strings.Cut(node.Annotations[overrideMark], " ")
	until, _ := time.Parse(time.RFC3339, text)
	return override{key, until}
}

// checkOverride relies on a version being seen after it was written.
func (n *nodeModel) checkOverride() error {
	if n.entries.has(n.override.key) && time.Now().Before(n.override.until) {
		return fmt.Errorf("%s: %s is there, and should be off until %s", Overridden, n.override.key, n.override.until.Format(time.TimeOnly))
	}
	return nil
}
