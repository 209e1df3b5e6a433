package evidence

import (
	"context"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/services/internal/kube"
)

// CSINode is what a csiDriver check reads.
type CSINode struct {
	metav1.ObjectMeta
	Drivers []string
	// Owner is the Node object that the kubelet made it for, if it says.
	Owner types.UID
}

func trimCSINode(raw *storagev1.CSINode) *CSINode {
	trimmed := &CSINode{ObjectMeta: kube.Identity(raw)}
	trimmed.CreationTimestamp = raw.CreationTimestamp
	for _, driver := range raw.Spec.Drivers {
		trimmed.Drivers = append(trimmed.Drivers, driver.Name)
	}
	for _, owner := range raw.OwnerReferences {
		if owner.Kind == "Node" {
			trimmed.Owner = owner.UID
		}
	}
	return trimmed
}

func (w *Watches) watchCSINodes(ctx context.Context, _ struct{}, rules *readers) *kube.Cache[*CSINode] {
	replan := w.replanner(rules)
	return startCache(ctx, w.clients.storage.CSINodes(), "", kube.CacheOptions[*storagev1.CSINode, *CSINode]{
		What: "CSINodes", Example: &storagev1.CSINode{}, Trim: trimCSINode,
		OnHealth: w.cluster.Replan.All,
		OnChange: func(before, after *CSINode, initial bool) {
			if after == nil {
				after = before
			}
			replan(initial, after.Name)
		},
	})
}

// CSINode returns the one of that name, or nil.
func (w *Watches) CSINode(node string) (*CSINode, error) {
	if w.unusable != nil {
		return nil, w.unusable
	}
	cache := w.drivers[struct{}{}].cache
	if err := cache.Err(); err != nil {
		return nil, err
	}
	found, _ := cache.Get("", node)
	return found, nil
}
