package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/inspect/pending"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// checkPods says what keeps the chart's Pods from running. It needs no service, as none may be left.
func (d *doctor) checkPods(ctx context.Context) {
	list, err := d.home.Client.CoreV1().Pods(d.chartNamespace()).List(ctx, chartObjects(d.found.Instance, ""))
	if err != nil {
		d.addf(levelWarning, "run doctor as a user who may list Pods", "not checked: %v", d.home.Failed("listing Pods", err))
		return
	}
	pods := list.Items
	waiting := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodPending || pod.DeletionTimestamp != nil
	})
	switch {
	case len(pods) == 0:
		d.addf(levelOK, "", "the chart has none here")
		return
	case len(waiting) == 0:
		d.addf(levelOK, "", "none of %s is Pending", phrase.Count(len(pods), "Pod"))
		return
	}
	nodes, err := d.home.Nodes(ctx)
	if err != nil {
		d.addf(levelWarning, "run doctor as a user who may list Nodes", "the taints are not checked: %s", phrase.FirstLine(err))
	}
	gates := d.appliedRules(ctx)
	// Pods that wait for the same cause share a finding.
	var causes []podCause
	names, stopped := map[podCause][]string{}, map[podCause]bool{}
	for _, pod := range waiting {
		cause := d.causeOf(ctx, &pod, nodes, gates)
		if names[cause] == nil {
			causes = append(causes, cause)
		}
		names[cause] = append(names[cause], pod.Name)
		stopped[cause] = stopped[cause] || componentIsDown(pods, pod.Labels[componentLabel], d.found.State.Installation.NATS.Replicas)
	}
	for _, cause := range causes {
		level, lead := levelWarning, ""
		if stopped[cause] {
			level = levelProblem
		}
		if stopped[cause] && cause.own {
			lead = "labelsync has shut itself out, and until it runs no ttl ends and no release lands: "
		}
		d.addf(level, cause.fix, "%sPending: %s: %s", lead, phrase.Names(names[cause]), cause.text)
	}
}

// componentIsDown reports whether too few Pods are Ready for the component to work: a majority for NATS, and else one.
func componentIsDown(pods []corev1.Pod, component string, natsReplicas int) bool {
	ready, all := 0, 0
	for _, pod := range pods {
		if pod.Labels[componentLabel] != component {
			continue
		}
		if all++; podIsReady(pod) {
			ready++
		}
	}
	return ready == 0 || component == natsComponent && 2*ready <= max(all, natsReplicas)
}

// podCause is why a Pod is Pending.
type podCause struct {
	text, fix string
	// own means that one of labelsync's sources set what keeps the Pod off.
	own bool
}

func (d *doctor) causeOf(ctx context.Context, pod *corev1.Pod, nodes []*corev1.Node, gates []*spec.Rule) podCause {
	describe := podCause{text: pending.Reason(pod), fix: d.kubectl("describe", "pod", pod.Name, "--namespace", pod.Namespace)}
	if pod.Spec.NodeName != "" {
		return describe
	}
	block, blocked := pending.FindBlock(pod, d.boundVolumes(ctx, pod), nodes, d.found.Instance)
	if !blocked {
		return describe
	}
	var cause podCause
	var texts, overrides, fixes, gateTaints []string
	for _, obstacle := range block.Obstacles {
		key, text := obstacle.Key, obstacle.Key.String()
		gate := slices.IndexFunc(gates, func(rule *spec.Rule) bool { return rule.IsGate() && rule.Lifts.Covers(key) })
		switch {
		case gate >= 0:
			text, gateTaints = text+", which "+gates[gate].ID.String()+" lifts only once labelsync runs", append(gateTaints, key.Name)
		case obstacle.Owner != plan.SourceID{} && key.Kind == plan.Cordon:
			text, overrides = text+" of "+obstacle.Owner.Describe(), append(overrides, "--cordon")
		case obstacle.Owner != plan.SourceID{}:
			text, overrides = text+" of "+obstacle.Owner.Describe(), append(overrides, "--taint", key.Name+":"+string(key.Effect))
		case key.Kind == plan.Cordon:
			fixes = append(fixes, d.kubectl("uncordon", block.Node))
		case strings.HasPrefix(key.Name, "node.kubernetes.io/"):
			// Kubernetes's own taints say that the Node is unwell, so tolerating them is no fix.
			fixes = append(fixes, d.kubectl("describe", "node", block.Node))
		default:
			gateTaints = append(gateTaints, key.Name)
		}
		texts = append(texts, text)
	}
	if cause.own = len(overrides) > 0; cause.own {
		fixes = append(fixes, d.nextIn("", slices.Concat([]string{"override", block.Node}, overrides, []string{"--reason", "let labelsync run"})...))
	}
	if len(gateTaints) > 0 {
		fixes = append(fixes, d.tolerate(ctx, pod, gateTaints))
	}
	where := "every Node is closed to it; " + block.Node
	if block.Pinned {
		where = "its volume is on " + block.Node + ", which"
	}
	cause.text, cause.fix = fmt.Sprintf("%s has the %s", where, strings.Join(texts, ", and the ")), strings.Join(slices.Compact(fixes), " && ")
	return cause
}

// boundVolumes leaves out those that cannot be read, which only widens the Pod's choice of Nodes.
func (d *doctor) boundVolumes(ctx context.Context, pod *corev1.Pod) (volumes []*corev1.PersistentVolume) {
	core := d.home.Client.CoreV1()
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := core.PersistentVolumeClaims(pod.Namespace).Get(ctx, volume.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
		if err != nil || claim.Spec.VolumeName == "" {
			continue
		}
		if bound, err := core.PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{}); err == nil {
			volumes = append(volumes, bound)
		}
	}
	return volumes
}

// tolerate is the upgrade that adds keys to gateTaints. Helm replaces a list whole, so it repeats those that the Pod has.
func (d *doctor) tolerate(ctx context.Context, pod *corev1.Pod, keys []string) string {
	for _, toleration := range pod.Spec.Tolerations {
		if toleration.Operator == corev1.TolerationOpExists && toleration.Effect == "" && toleration.Key != "CriticalAddonsOnly" {
			keys = append(keys, toleration.Key)
		}
	}
	slices.Sort(keys)
	release := ""
	if accounts, err := d.home.Client.CoreV1().ServiceAccounts(pod.Namespace).List(ctx, chartObjects(d.found.Instance, "")); err == nil && len(accounts.Items) > 0 {
		release = accounts.Items[0].Annotations["meta.helm.sh/release-name"]
	}
	return d.helm("upgrade", cmp.Or(release, "labelsync"), "deploy/chart", "--namespace", pod.Namespace, "--reuse-values",
		"--set", "gateTaints={"+strings.Join(slices.Compact(keys), ",")+"}")
}
