package machine

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// Names that Cluster API defines.
const (
	group      = "cluster.x-k8s.io"
	nodeDomain = "node.cluster.x-k8s.io"

	clusterNameAnnotation      = "cluster.x-k8s.io/cluster-name"
	clusterNamespaceAnnotation = "cluster.x-k8s.io/cluster-namespace"
	machineAnnotation          = "cluster.x-k8s.io/machine"
	ownerKindAnnotation        = "cluster.x-k8s.io/owner-kind"
	ownerNameAnnotation        = "cluster.x-k8s.io/owner-name"
	pausedAnnotation           = "cluster.x-k8s.io/paused"
	revisionAnnotation         = "machinedeployment.clusters.x-k8s.io/revision"
	deploymentNameLabel        = "cluster.x-k8s.io/deployment-name"
)

var (
	uninitializedKey = plan.TaintKey(plan.UninitializedTaint, corev1.TaintEffectNoSchedule)
	outdatedKey      = plan.TaintKey(plan.OutdatedRevisionTaint, corev1.TaintEffectPreferNoSchedule)
	interruptibleKey = plan.LabelKey("cluster.x-k8s.io/interruptible")
)

// keyFilter says which of a Machine's labels and annotations are copied.
type keyFilter struct {
	labels, annotations []*regexp.Regexp
}

func newKeyFilter(s state.MachineSettings) (f keyFilter, err error) {
	f.labels, f.annotations, err = s.CompilePatterns()
	return f, err
}

func (f keyFilter) copiesLabel(key string) bool {
	return domainOf(key) == "node-role.kubernetes.io" ||
		within(key, corev1.LabelNamespaceNodeRestriction) || within(key, nodeDomain) || matchesAny(f.labels, key)
}

func (f keyFilter) copiesAnnotation(key string) bool {
	switch key {
	case clusterNameAnnotation, clusterNamespaceAnnotation, machineAnnotation, ownerKindAnnotation, ownerNameAnnotation:
		return false // computed
	}
	return within(key, nodeDomain) || matchesAny(f.annotations, key)
}

func domainOf(key string) string {
	domain, _, _ := strings.Cut(key, "/")
	return domain
}

// within reports whether the key's domain is parent or a subdomain of it.
func within(key, parent string) bool {
	domain := domainOf(key)
	return domain == parent || strings.HasSuffix(domain, "."+parent)
}

func matchesAny(patterns []*regexp.Regexp, key string) bool {
	return slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(key) })
}
