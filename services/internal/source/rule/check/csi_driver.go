package check

import (
	"cmp"
	"context"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	storageclient "k8s.io/client-go/kubernetes/typed/storage/v1"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

// csiDriver holds while the Node's CSINode lists it.
type csiDriver string

func compileCSIDriver(c *Compiler, path *field.Path, stated v1alpha1.BasicCheck) Check {
	if stated.CSIDriver == "" {
		return nil
	}
	c.Validate(path, stated.CSIDriver, validation.IsValidLabelValue)
	return csiDriver(stated.CSIDriver)
}

func (d csiDriver) String() string            { return "CSI driver " + string(d) + " is registered" }
func (csiDriver) Informers() []informers.Spec { return []informers.Spec{csiNodes{}} }
func (csiDriver) KubeletInputs() []string     { return []string{"its CSINode"} }
func (csiDriver) Warnings() []string          { return nil }

func (d csiDriver) Evaluate(in *Input) Result {
	cache, err := informers.Get[*kube.Cache[*csiNode]](in.Informers, csiNodes{})
	if err != nil {
		return Result{Err: err}
	}
	object, found := cache.Get("", in.Node.Name)
	return Result{Holds: found && in.owns(object) && slices.Contains(object.drivers, string(d))}
}

// owns rules out the CSINode of an earlier machine of this name, however often this one has registered since.
func (in *Input) owns(object *csiNode) bool {
	return object.owner == "" || object.owner == in.Node.UID || in.Reregistered && !object.CreationTimestamp.Time.Before(in.NamedSince)
}

// csiNodes is the one informer that all drivers share.
type csiNodes struct{}

func (csiNodes) Start(ctx context.Context, cluster *informers.Cluster) (informers.Informer, error) {
	client, err := storageclient.NewForConfig(kube.Protobuf(cluster.Config))
	if err != nil {
		return nil, err
	}
	list, watch := kube.ListWatch(client.CSINodes(), metav1.ListOptions{})
	return kube.StartCache(ctx, kube.CacheOptions[*storagev1.CSINode, *csiNode]{
		What: "CSINodes", Example: &storagev1.CSINode{}, List: list, Watch: watch, Trim: trimCSINode,
		OnHealth: cluster.Replan.All,
		OnChange: func(before, after *csiNode, initial bool) { cluster.Changed(cmp.Or(after, before).Name, initial) },
	}), nil
}

type csiNode struct {
	metav1.ObjectMeta
	drivers []string
	// owner is the Node object that the kubelet made it for, if it says.
	owner types.UID
}

func trimCSINode(raw *storagev1.CSINode) *csiNode {
	trimmed := &csiNode{ObjectMeta: kube.Identity(raw)}
	trimmed.CreationTimestamp = raw.CreationTimestamp
	for _, driver := range raw.Spec.Drivers {
		trimmed.drivers = append(trimmed.drivers, driver.Name)
	}
	for _, owner := range raw.OwnerReferences {
		if owner.Kind == "Node" {
			trimmed.owner = owner.UID
		}
	}
	return trimmed
}
