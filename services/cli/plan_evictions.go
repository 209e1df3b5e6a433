package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/cli/output"
)

const (
	// Up to this many Nodes, asking for the Pods of each is cheaper than listing all.
	fewNodes  = 20
	podsShown = 50
	// The chart puts these labels on labelsync's Pods.
	nameLabel, componentLabel = "app.kubernetes.io/name", "app.kubernetes.io/component"
)

type eviction struct {
	Node      string `json:"node"`
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// Controller is KIND/NAME, or empty for a Pod that nothing would create again.
	Controller string `json:"controller,omitempty"`
	// AfterSeconds is how long the Pod tolerates the taint.
	AfterSeconds int64 `json:"afterSeconds"`
	// Own marks a Pod of labelsync itself.
	Own bool `json:"own,omitempty"`
	// Forced means that the Pod is deleted, and its volumes detached, without waiting for the kubelet.
	Forced bool `json:"forced,omitempty"`
}

// evictions lists the Pods that the planned taints would evict, labelsync's own first.
func (s *session) evictions(ctx context.Context, v *survey, outlooks []outlook) ([]eviction, error) {
	nodes := map[string]evictingNode{}
	var selectors []string
	for _, o := range outlooks {
		if node := evictingNodeOf(o); node.force || len(node.taints) > 0 {
			nodes[o.in.Node.Name], selectors = node, append(selectors, "spec.nodeName="+o.in.Node.Name)
		}
	}
	if len(selectors) > fewNodes {
		selectors = []string{""}
	}
	progress := s.notices.Progress("Reading Pods", 0)
	defer progress.Stop()
	found := []eviction{}
	for _, selector := range selectors {
		err := v.server.eachPod(ctx, selector, func(pod *corev1.Pod) {
			node := nodes[pod.Spec.NodeName]
			if after, evicted := node.evictsAfter(pod); evicted {
				found = append(found, eviction{pod.Spec.NodeName, pod.Namespace, pod.Name, controllerOf(pod), after, v.site.owns(pod), node.force})
			}
		})
		if err != nil {
			return []eviction{}, err
		}
	}
	slices.SortFunc(found, func(a, b eviction) int {
		return cmp.Or(trueFirst(a.Own, b.Own), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod))
	})
	return found, nil
}

func (a *apiServer) eachPod(ctx context.Context, fieldSelector string, visit func(*corev1.Pod)) error {
	for options := (metav1.ListOptions{Limit: 2 * pageSize, FieldSelector: fieldSelector}); ; {
		page, err := a.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return a.failed("listing Pods", err)
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return nil
		}
	}
}

func controllerOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOf(pod); owner != nil {
		return owner.Kind + "/" + owner.Name
	}
	return ""
}

// owns also knows the leading watcher by its name, which begins its identity in the Lease.
func (i *installation) owns(pod *corev1.Pod) bool {
	return strings.HasPrefix(pod.Labels[nameLabel], "labelsync") || pod.Namespace == i.namespace && strings.HasPrefix(i.watcher, pod.Name+"_")
}

func (s *session) printEvictions(evictions []eviction) {
	if len(evictions) == 0 {
		return
	}
	heading := "NoExecute would evict"
	if slices.ContainsFunc(evictions, func(e eviction) bool { return e.Forced }) {
		heading = "NoExecute and out-of-service would evict"
	}
	s.section(heading)
	table := indented("NODE", "POD", "WHEN", "CONTROLLER", "")
	for _, e := range evictions[:min(len(evictions), podsShown)] {
		style, when, remark := output.Plain, "at once", ""
		if e.AfterSeconds > 0 {
			when = fmt.Sprintf("after %ds", e.AfterSeconds)
		}
		if e.Forced {
			style, when = output.Bad, when+", by force"
		}
		if e.Own {
			style, remark = output.Bad, "labelsync's own"
		}
		table.Row(style, e.Node, e.Namespace+"/"+e.Pod, when, cmp.Or(e.Controller, "none"), remark)
	}
	s.out.Table(table)
	if len(evictions) > podsShown {
		s.out.Linef(output.Faint, "  and %d more, see -o json", len(evictions)-podsShown)
	}
}
