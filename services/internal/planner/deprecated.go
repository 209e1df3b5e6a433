package planner

import corev1 "k8s.io/api/core/v1"

// Deprecated: use AllPlanned.
func (c *Cluster) Swept() bool { return c.AllPlanned() }

// Deprecated: use Assume.
func (c *Cluster) Suppose(node *corev1.Node) { c.Assume(node) }
