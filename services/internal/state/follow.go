package state

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/labelsync/labelsync/services/internal/kube"
)

// Follower is the watcher's live view of the ConfigMap.
type Follower struct {
	*Store
	cache *kube.Cache[*corev1.ConfigMap]
}

// Follow returns a Follower that run keeps current. changed is called when Controls or KnownBudgets may have a new answer.
func (s *Store) Follow(changed func()) (f *Follower, run func(context.Context)) {
	byName := fields.OneTermEqualSelector("metadata.name", Name(s.instance)).String()
	list, watch := kube.ListWatch(s.client, metav1.ListOptions{FieldSelector: byName})
	f = &Follower{Store: s}
	f.cache, run = kube.NewCache(kube.CacheOptions[*corev1.ConfigMap, *corev1.ConfigMap]{
		What: "the state ConfigMap's pauses", Example: &corev1.ConfigMap{}, List: list, Watch: watch,
		Trim: func(stored *corev1.ConfigMap) *corev1.ConfigMap { return stored },
		OnChange: func(before, after *corev1.ConfigMap, _ bool) {
			if was, is := dataOf(before), dataOf(after); was[controlsKey] != is[controlsKey] || was[nodeBudgetsKey] != is[nodeBudgetsKey] {
				changed()
			}
		},
		OnHealth: changed,
	})
	return f, run
}

func dataOf(stored *corev1.ConfigMap) map[string]string {
	if stored == nil {
		return nil
	}
	return stored.Data
}

func (f *Follower) data() map[string]string {
	stored, _ := f.cache.Get(f.namespace, Name(f.instance))
	return dataOf(stored)
}

// HasSynced reports whether the first read has succeeded or failed.
func (f *Follower) HasSynced() bool { return f.cache.HasSynced() }

// Controls returns an error while it cannot be told what is paused.
func (f *Follower) Controls() (Controls, error) {
	if err := f.cache.Err(); err != nil {
		return Controls{}, err
	}
	return decode[Controls](f.data(), controlsKey)
}

// Summary is the stored summary, or zero if there is none that can be read.
func (f *Follower) Summary() Summary {
	summary, _ := decode[Summary](f.data(), summaryKey)
	return summary
}

// ReadSummary is Summary, from the API server while the cache cannot be trusted.
func (f *Follower) ReadSummary(ctx context.Context) (Summary, error) {
	if f.cache.Err() == nil {
		return f.Summary(), nil
	}
	stored, err := f.get(ctx)
	if err != nil {
		return Summary{}, err
	}
	summary, _ := decode[Summary](stored.Data, summaryKey)
	return summary, nil
}

// Publish stores the two documents if they differ from those stored.
func (f *Follower) Publish(ctx context.Context, installation Installation, summary Summary) error {
	installationText, err := encode(installation)
	if err != nil {
		return err
	}
	summaryText, err := encode(summary)
	if stored := f.data(); err != nil || installationText == stored[installationKey] && summaryText == stored[summaryKey] {
		return err
	}
	return f.publish(ctx, map[string]*string{installationKey: &installationText, summaryKey: &summaryText})
}
