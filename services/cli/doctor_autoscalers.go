package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/inspect/autoscaler"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// clusterAutoscaler is one that runs for the cluster.
type clusterAutoscaler struct {
	// namespace and name are its Deployment's, and empty where the provider runs it out of sight.
	namespace, name string
	container       int
	// list is "args" or "command", whichever takes further flags, or empty if a shell reads them.
	list  string
	flags autoscaler.Flags
}

func (d *doctor) checkAutoscalers(ctx context.Context) {
	if d.found.State.Installation.Fleet && d.cluster == "" {
		d.addf(levelOK, "", "not checked without --cluster")
		return
	}
	server, err := d.nodeServer(ctx)
	if err != nil {
		d.addf(levelWarning, "mend the faults above, then run doctor again", "not checked: %s", phrase.FirstLine(err))
		return
	}
	before := len(d.findings)
	scalers := d.findClusterAutoscalers(ctx, server)
	objects, err := listCustom(ctx, server, autoscaler.NodePools)
	if err != nil && servesGroup(server, autoscaler.NodePools.Group) {
		d.addf(levelWarning, "run doctor as a user who may list NodePools", "Karpenter is not checked: %v", err)
	}
	if len(scalers)+len(objects) == 0 {
		return
	}
	sources := d.autoscalerSources(ctx, server)
	for _, scaler := range scalers {
		d.checkClusterAutoscaler(scaler, scaler.flags.Gaps(sources))
	}
	for _, pool := range decodeAll[autoscaler.NodePool](objects) {
		d.checkNodePool(pool.Name, pool.Gap(sources))
	}
	if len(d.findings) == before {
		d.addf(levelOK, "", "they know of the taints that labelsync lifts and sets")
	}
}

// autoscalerSources leaves out what cannot be read, which other checks report.
func (d *doctor) autoscalerSources(ctx context.Context, server *inspect.APIServer) autoscaler.Sources {
	rules := slices.DeleteFunc(d.appliedRules(ctx), func(rule *spec.Rule) bool {
		return d.cluster != "" && !rule.Clusters.Matches(labels.Set(server.ClusterLabels))
	})
	eventRules, _ := d.applied(ctx, "eventrules")
	nodes, _ := server.Nodes(ctx)
	return autoscaler.Sources{Instance: d.found.Instance, Rules: rules, EventRules: decodeAll[v1alpha1.EventRule](eventRules), Nodes: nodes}
}

func (d *doctor) findClusterAutoscalers(ctx context.Context, server *inspect.APIServer) (found []clusterAutoscaler) {
	deployments, err := server.Client.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		d.addf(levelWarning, "run doctor as a user who may list Deployments", "cluster-autoscaler is not checked: %v", server.Failed("listing Deployments", err))
		return nil
	}
	for _, deployment := range deployments.Items {
		for i, container := range deployment.Spec.Template.Spec.Containers {
			if flags, runs := autoscaler.FlagsOf(container); runs {
				found = append(found, clusterAutoscaler{deployment.Namespace, deployment.Name, i, flagList(container), flags})
			}
		}
	}
	if len(found) > 0 {
		return found
	}
	if _, err := server.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "cluster-autoscaler-status", metav1.GetOptions{}); err == nil {
		return []clusterAutoscaler{{}}
	}
	return nil
}

func flagList(container corev1.Container) string {
	switch {
	case slices.Contains(slices.Concat(container.Command, container.Args), "-c"):
		return ""
	case len(container.Args) > 0:
		return "args"
	case len(container.Command) > 0:
		return "command"
	}
	return ""
}

func (d *doctor) checkClusterAutoscaler(scaler clusterAutoscaler, gaps autoscaler.Gaps) {
	who := "cluster-autoscaler"
	if scaler.name == "" {
		who += ", whose flags cannot be seen here,"
	}
	if keys := gaps.Startup; len(keys) > 0 {
		d.addf(levelWarning, d.flagsFix(scaler, "startup-taint", keys, autoscaler.StartupPrefix),
			"%s may take a gate's taint for permanent, and start more Nodes or none: %s", who, phrase.Names(keys))
	}
	if keys := gaps.Status; len(keys) > 0 {
		d.addf(levelWarning, d.flagsFix(scaler, "status-taint", keys, autoscaler.StatusPrefix),
			"%s may model a group on a fenced Node, and then stop growing it: %s", who, phrase.Names(keys))
	}
	if keys := gaps.Unready; len(keys) > 0 {
		d.addf(levelWarning, "in place of --startup-taint, --ignore-taint or their key prefixes, pass "+strings.Join(flagWords("status-taint", keys), " "),
			"%s counts a Node with a startup taint as unready, and halts above 45%% of those, but labelsync also sets these on working Nodes: %s", who, phrase.Names(keys))
	}
	if keys := gaps.Labels; len(keys) > 0 {
		d.addf(levelWarning, d.flagsFix(scaler, "balancing-ignore-label", keys, ""),
			"%s stops balancing groups whose Nodes differ in a label: %s", who, phrase.Names(keys))
	}
}

func flagWords(flag string, keys []string) (words []string) {
	for _, key := range keys {
		words = append(words, "--"+flag+"="+key)
	}
	return words
}

// patchOperation is one of a JSON patch.
type patchOperation[T string | []corev1.Taint] struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value T      `json:"value"`
}

func (d *doctor) flagsFix(scaler clusterAutoscaler, flag string, keys []string, prefix string) string {
	words := flagWords(flag, keys)
	switch {
	case scaler.name == "":
		return "pass it " + strings.Join(words, " ") + "; where you cannot set its flags, begin the keys with " + prefix
	case scaler.list == "":
		return "add to the flags of the Deployment " + scaler.namespace + "/" + scaler.name + ": " + strings.Join(words, " ")
	}
	var patch []patchOperation[string]
	for _, word := range words {
		patch = append(patch, patchOperation[string]{"add", "/spec/template/spec/containers/" + strconv.Itoa(scaler.container) + "/" + scaler.list + "/-", word})
	}
	return patchCommand(d, patch, "deployment", scaler.name, "--namespace", scaler.namespace)
}

func (d *doctor) checkNodePool(name string, gap autoscaler.PoolGap) {
	if len(gap.Gates) == 0 {
		return
	}
	var gates []string
	for _, gate := range gap.Gates {
		gates = append(gates, gate.String())
	}
	patch := []patchOperation[[]corev1.Taint]{{"add", "/spec/template/spec/startupTaints", gap.StartupTaints}}
	fault := "lacks the taint of %s in startupTaints, so its Nodes start ungated, or Karpenter starts more while they wait"
	if gap.Permanent {
		patch = append(patch, patchOperation[[]corev1.Taint]{"add", "/spec/template/spec/taints", gap.Taints})
		fault = "lists the taint of %s under taints, so it starts no Node for a Pod that does not tolerate it"
	}
	d.addf(levelWarning, patchCommand(d, patch, "nodepools.karpenter.sh", name),
		"the NodePool %s "+fault+"; Karpenter replaces the pool's Nodes after the fix", name, phrase.Names(gates))
}

func patchCommand[T string | []corev1.Taint](d *doctor, patch []patchOperation[T], object ...string) string {
	text, _ := json.Marshal(patch) // these types cannot fail
	words := slices.Concat([]string{"patch"}, object, []string{"--type", "json", "--patch", string(text)})
	if d.cluster != "" {
		return "in the cluster " + d.cluster + ": kubectl " + shellWords(words)
	}
	return d.kubectl(words...)
}
