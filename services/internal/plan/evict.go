package plan

import corev1 "k8s.io/api/core/v1"

// Evicts reports whether the entry makes Kubernetes remove Pods from a Node. On
// the out-of-service key it force-deletes them, whatever the taint's effect.
func (k Key) Evicts() bool {
	return k.Kind == Taint && (k.Effect == corev1.TaintEffectNoExecute || k.Name == corev1.TaintNodeOutOfService)
}
