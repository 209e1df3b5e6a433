package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/plan"
)

type ruleList struct {
	metav1.TypeMeta `json:",inline"`
	Items           []v1alpha1.NodeRule `json:"items"`
}

func exportCommand(s *session) *cobra.Command {
	var prefixes []string
	command := &cobra.Command{
		Use: "export --prefix PREFIX", GroupID: setUpGroup, Args: arguments(0, 0),
		Short: "Print today's hand-set labels and taints as NodeRules",
		Long: `Print the labels and taints whose keys begin with a prefix, and that no source wants yet,
as NodeRules that adopt them. Applying the rules changes no value, and deleting them removes none.`,
		Example: `  labelsync export --prefix example.com/ > rules.yaml
  labelsync plan -f rules.yaml
  kubectl apply -f rules.yaml`,
		RunE: s.run(func(ctx context.Context, _ []string) error { return s.export(ctx, prefixes) }),
	}
	command.Flags().StringSliceVar(&prefixes, "prefix", nil, "export the keys that begin with this `PREFIX`; may be repeated")
	return command
}

func (s *session) export(ctx context.Context, prefixes []string) error {
	if len(prefixes) == 0 || slices.Contains(prefixes, "") {
		return errors.New("--prefix is needed, such as --prefix example.com/: labels that the kubelet or a cloud sets should not become rules")
	}
	server, err := s.nodeServer(ctx)
	if err != nil {
		return err
	}
	progress := s.notices.Progress("Reading Nodes", 0)
	nodes, err := server.Nodes(ctx)
	progress.Stop()
	if err != nil {
		return err
	}
	gated, err := s.gatedTaints(ctx, prefixes)
	if err != nil {
		return err
	}
	rules := exportRules(nodes, keyFilter{prefixes, gated})
	for i := range rules {
		if err := s.placeRule(&rules[i], s.found.Instance, server); err != nil {
			return err
		}
	}
	if len(rules) == 0 {
		s.warnf("none of %s has a hand-set label or taint that begins with %s", phrase.Count(len(nodes), "Node"), strings.Join(prefixes, " or "))
	}
	if s.wantsJSON() {
		return s.out.JSON(ruleList{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, rules})
	}
	for _, rule := range rules {
		text, err := yaml.Marshal(rule)
		if err != nil {
			return err
		}
		s.out.Text("---\n" + string(text))
	}
	return nil
}

// gatedTaints are left out, because a rule that wanted one would keep its gate shut for ever.
func (s *session) gatedTaints(ctx context.Context, prefixes []string) ([]plan.Key, error) {
	text, err := s.home.Client.CoreV1().RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String(), "nodegates").
		SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	var gates struct {
		Items []v1alpha1.NodeGate `json:"items"`
	}
	if err == nil {
		err = json.Unmarshal(text, &gates)
	}
	if err != nil {
		return nil, s.home.Failed("listing NodeGates", err)
	}
	var taints []plan.Key
	for _, gate := range gates.Items {
		if taint := plan.TaintKey(gate.Spec.Taint.Key, gate.Spec.Taint.Effect); (keyFilter{prefixes, taints}).includes(taint) {
			taints = append(taints, taint)
			s.warnf("the taint %s is left out, because gate/%s lifts it", taint.Name, gate.Name)
		}
	}
	return taints, nil
}

// placeRule gives the rule to this installation and, in a fleet, to this Cluster alone.
func (s *session) placeRule(rule *v1alpha1.NodeRule, instance string, server *inspect.APIServer) error {
	if instance != settings.DefaultInstance {
		rule.Labels = map[string]string{v1alpha1.InstanceLabel: instance}
	}
	if s.cluster == "" {
		return nil
	}
	identity := strings.ReplaceAll(s.cluster, "/", ".")
	if server.ClusterLabels[exportClusterLabel] != identity {
		namespace, name, _ := strings.Cut(s.cluster, "/")
		return fmt.Errorf("rules pick Clusters by label, so first give this one a label of its own:\nkubectl label cluster --namespace %s %s %s=%s --overwrite", namespace, name, exportClusterLabel, identity)
	}
	rule.Name += "." + identity
	rule.Spec.ClusterSelector = &v1alpha1.Selector{MatchLabels: map[string]v1alpha1.LabelValue{exportClusterLabel: v1alpha1.LabelValue(identity)}}
	return nil
}

const exportClusterLabel = "labelsync.io/cluster"
