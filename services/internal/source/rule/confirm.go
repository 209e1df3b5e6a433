package rule

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source"
	"github.com/labelsync/labelsync/services/internal/source/rule/catalog"
)

// ConfirmDrain implements source.DrainConfirmer.
func (p *provider) ConfirmDrain(ctx context.Context, id source.PlannedDrain) (never time.Time, mine bool, err error) {
	if id.Kind != plan.Rule {
		return never, false, nil
	}
	stored, err := p.factory.client.Resource(catalog.NodeRules.Resource).Get(ctx, id.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return never, true, source.ErrChanged
	}
	if err != nil {
		return never, true, kube.WithoutURL(err)
	}
	v := p.currentView()
	i, listed := v.index[id.SourceID]
	if !listed {
		return never, true, source.ErrChanged
	}
	if cached := v.entries[i]; cached.UID != stored.GetUID() || cached.Generation != stored.GetGeneration() ||
		!cached.Runs() || cached.DryRun || !cached.Names(plan.DrainKey()) {
		return never, true, source.ErrChanged
	}
	return never, true, nil
}
