package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// reservedFor names who the key belongs to, if a source of that kind may not use it.
func reservedFor(source SourceKind, key Key) string {
	domain, _, _ := strings.Cut(key.Name, "/")
	switch {
	case domain == protectedDomain, strings.HasPrefix(key.Name, recordPrefix):
		return "labelsync"
	case key.Kind == Taint && domain == "node.kubernetes.io" && key.Name != corev1.TaintNodeOutOfService:
		return "Kubernetes"
	case key.Kind == Taint && domain == "node.cloudprovider.kubernetes.io":
		return "the cloud controller"
	case key.Kind == Label && (key.Name == corev1.LabelHostname || key.Name == corev1.LabelOSStable || key.Name == corev1.LabelArchStable):
		return "the kubelet"
	}
	for i := range traitsTable {
		t := &traitsTable[i]
		if domain == t.upstream.domain && t.upstream.name != "" && strings.HasSuffix(key.Name, t.upstream.suffix) {
			return t.upstream.name
		}
		if t.kind != source && slices.ContainsFunc(t.reserved, func(k Key) bool { return k.Covers(key) }) && !source.Traits().usesReserved {
			return t.reservedFor
		}
	}
	return ""
}
