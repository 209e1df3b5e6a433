package cli

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// These keep each exported rule within what the NodeRule schema allows.
const (
	entriesPerRule   = 64
	nameBytesPerRule = 7000
)

// keyFilter is the keys to export.
type keyFilter struct {
	prefixes []string
	except   []plan.Key
}

func (c keyFilter) includes(key plan.Key) bool {
	return slices.ContainsFunc(c.prefixes, func(prefix string) bool { return strings.HasPrefix(key.Name, strings.TrimSuffix(prefix, "*")) }) &&
		!slices.ContainsFunc(c.except, func(left plan.Key) bool { return left.Covers(key) })
}

// exportRules makes one rule of all the entries that are on the same Nodes. nodes are in order of name.
func exportRules(nodes []*corev1.Node, chosen keyFilter) []v1alpha1.NodeRule {
	holders := map[plan.Entry][]string{}
	for _, node := range nodes {
		for _, entry := range unmanagedEntries(node, chosen) {
			holders[entry] = append(holders[entry], node.Name)
		}
	}
	together := map[string][]plan.Entry{}
	for entry, names := range holders {
		together[strings.Join(names, " ")] = append(together[strings.Join(names, " ")], entry)
	}
	ambiguous := ambiguousHostnames(nodes)
	rules := []v1alpha1.NodeRule{}
	for entries := range maps.Values(together) {
		slices.SortFunc(entries, func(a, b plan.Entry) int { return a.Key.Compare(b.Key) })
		for some := range slices.Chunk(entries, entriesPerRule) {
			rules = append(rules, rulesFor(some, holders[some[0]], ambiguous)...)
		}
	}
	slices.SortFunc(rules, func(a, b v1alpha1.NodeRule) int { return cmp.Compare(a.Name, b.Name) })
	return rules
}

func unmanagedEntries(node *corev1.Node, chosen keyFilter) []plan.Entry {
	// Cluster API's own controller would go on writing these.
	wanted := plan.SyncedByClusterAPI(node)
	for _, instance := range plan.Instances(node) {
		for _, source := range plan.ReadRecord(node, instance, "").Sources {
			for _, entry := range source.Entries {
				wanted[entry.Key] = true
			}
		}
	}
	return slices.DeleteFunc(plan.Entries(node), func(entry plan.Entry) bool {
		return !chosen.includes(entry.Key) || entry.Key.Kind == plan.Cordon || wanted[entry.Key] || plan.ValidateEntry(plan.Rule, entry) != nil
	})
}

// ambiguousHostnames are the names that the hostname label does not pick alone.
func ambiguousHostnames(nodes []*corev1.Node) map[string]bool {
	ambiguous := map[string]bool{}
	for _, node := range nodes {
		if hostname := node.Labels[corev1.LabelHostname]; hostname != node.Name {
			ambiguous[node.Name], ambiguous[hostname] = true, true
		}
	}
	return ambiguous
}

// rulesFor picks Nodes by their hostname label where that is sound. A Node can
// change that label, so taints and protected labels go by the Node's name.
func rulesFor(entries []plan.Entry, names []string, ambiguous map[string]bool) (rules []v1alpha1.NodeRule) {
	guarded := slices.ContainsFunc(entries, func(entry plan.Entry) bool {
		domain, _, _ := strings.Cut(entry.Key.Name, "/")
		return entry.Key.Kind == plan.Taint || strings.HasSuffix("."+domain, "."+corev1.LabelNamespaceNodeRestriction)
	})
	if !guarded && !slices.ContainsFunc(names, func(name string) bool { return ambiguous[name] }) {
		rule := adoptingRule(entries, names)
		hostnames := v1alpha1.Requirement{Key: corev1.LabelHostname, Operator: metav1.LabelSelectorOpIn}
		for _, name := range names {
			hostnames.Values = append(hostnames.Values, v1alpha1.LabelValue(name))
		}
		rule.Spec.NodeSelector.MatchExpressions = []v1alpha1.Requirement{hostnames}
		return []v1alpha1.NodeRule{rule}
	}
	longest := len(slices.MaxFunc(names, func(a, b string) int { return len(a) - len(b) }))
	for some := range slices.Chunk(names, nameBytesPerRule/(longest+len(`'', `))) {
		rule := adoptingRule(entries, some)
		rule.Spec.When = make([]v1alpha1.Check, 1)
		rule.Spec.When[0].Expression = v1alpha1.Expression("node.metadata.name in ['" + strings.Join(some, "', '") + "']")
		rules = append(rules, rule)
	}
	return rules
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// adoptingRule's name depends on its Nodes, so a later export never replaces an earlier rule.
func adoptingRule(entries []plan.Entry, names []string) v1alpha1.NodeRule {
	first := entries[0]
	topic := notInNames.ReplaceAllString(strings.ToLower(first.Key.Name[strings.IndexByte(first.Key.Name, '/')+1:]+"-"+first.Value), "-")
	digest := sha256.Sum256(fmt.Append(nil, entries, names))
	rule := v1alpha1.NodeRule{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "NodeRule"},
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%x", strings.Trim(fmt.Sprintf("%.40s", topic), "-"), digest[:4])},
		Spec:       v1alpha1.NodeRuleSpec{NodeSelector: &v1alpha1.Selector{}, Adopt: true, DeletionPolicy: v1alpha1.DeletionPolicyKeep, Labels: v1alpha1.Labels{}},
	}
	for _, entry := range entries {
		if entry.Key.Kind == plan.Label {
			rule.Spec.Labels[entry.Key.Name] = v1alpha1.LabelValue(entry.Value)
			continue
		}
		rule.Spec.Taints = append(rule.Spec.Taints, v1alpha1.Taint{Key: entry.Key.Name, Value: entry.Value, Effect: entry.Key.Effect})
		// Room for exactly the Nodes that have the taint already.
		if entry.Key.Effect == corev1.TaintEffectNoExecute {
			rule.Spec.Budget.Evict = new(intstr.Parse(strconv.Itoa(len(names))))
		}
	}
	return rule
}
