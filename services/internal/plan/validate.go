package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Names that Cluster API defines and that only the Machine source may use.
const (
	UninitializedTaint    = "node.cluster.x-k8s.io/uninitialized"
	OutdatedRevisionTaint = "node.cluster.x-k8s.io/outdated-revision"
)

// TaintsInitialized tells Cluster API's controller that the Node has had its
// OnInitialization taints. It is the one want of a reserved key that is valid.
var TaintsInitialized = Want{Entry: Entry{Key: AnnotationKey("cluster.x-k8s.io/taints-from-machine")}, Mode: Once}

var identityAnnotations = []string{
	"cluster.x-k8s.io/cluster-name",
	"cluster.x-k8s.io/cluster-namespace",
	"cluster.x-k8s.io/machine",
	"cluster.x-k8s.io/owner-kind",
	"cluster.x-k8s.io/owner-name",
}

// CheckEntry says why a source of that kind may not want the entry, or returns nil.
func CheckEntry(source SourceKind, entry Entry) error {
	if err := CheckKey(source, entry.Key); err != nil {
		return err
	}
	switch {
	case entry.Key.Kind == Taint && entry.Key.Effect == "":
		return errors.New("the taint needs an effect: NoSchedule, PreferNoSchedule or NoExecute")
	case entry.Key.Kind == Taint && entry.Key.Name == UninitializedTaint:
		return errors.New("labelsync lifts this taint and never adds it")
	case entry.Key.Kind == Cordon && entry.Value != "":
		return errors.New("a cordon has no value")
	case entry.Key.Kind == Annotation && !utf8.ValidString(entry.Value):
		return errors.New("the value is not valid UTF-8")
	case entry.Key.Kind != Annotation && len(validation.IsValidLabelValue(entry.Value)) > 0:
		return fmt.Errorf("%.100q is not a valid value: use at most 63 letters, digits, '-', '_' or '.', beginning and ending with a letter or digit", entry.Value)
	}
	return nil
}

// CheckKey says why a source, gate or override of that kind may not name the
// key, or returns nil. It allows a taint without an effect.
func CheckKey(source SourceKind, key Key) error {
	if key == CordonKey() {
		return nil
	}
	name := key.Name
	switch key.Kind {
	case Label, Taint:
	case Annotation:
		name = strings.ToLower(name) // as the API server does
	default:
		return fmt.Errorf("unknown kind of entry %q", key.Kind)
	}
	if len(validation.IsQualifiedName(name)) > 0 {
		return fmt.Errorf("%.400q is not a valid key: use an optional DNS name and '/', then at most 63 letters, digits, '-', '_' or '.'", key.Name)
	}
	switch key.Effect {
	case "", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
	default:
		return fmt.Errorf("%.100q is not an effect: use NoSchedule, PreferNoSchedule or NoExecute", key.Effect)
	}
	if owner := reservedFor(source, key); owner != "" {
		return fmt.Errorf("%q is reserved for %s", key.Name, owner)
	}
	return nil
}

func reservedFor(source SourceKind, key Key) string {
	domain, _, _ := strings.Cut(key.Name, "/")
	clusterAPIOnly := key.Kind == Taint && (key.Name == UninitializedTaint || key.Name == OutdatedRevisionTaint) ||
		key.Kind == Annotation && slices.Contains(identityAnnotations, key.Name)
	switch {
	case domain == protectedDomain, strings.HasPrefix(key.Name, recordPrefix):
		return "labelsync"
	case domain == "cluster.x-k8s.io" && strings.HasSuffix(key.Name, "-from-machine"):
		return "Cluster API"
	case clusterAPIOnly && source != Machine && source != Operator:
		return "Machines"
	case key.Kind == Taint && domain == "node.kubernetes.io" && key.Name != corev1.TaintNodeOutOfService:
		return "Kubernetes"
	case key.Kind == Taint && domain == "node.cloudprovider.kubernetes.io":
		return "the cloud controller"
	case key.Kind == Label && (key.Name == corev1.LabelHostname || key.Name == corev1.LabelOSStable || key.Name == corev1.LabelArchStable):
		return "the kubelet"
	}
	return ""
}

// checkedWants returns the source's wants by key, with the bad ones made Invalid.
func checkedWants(source *Source) map[Key]Want {
	wants := make(map[Key]Want, len(source.Wants))
	for _, want := range source.Wants {
		_, twice := wants[want.Key]
		switch {
		case twice:
			want = Want{Entry: Entry{Key: want.Key}, Mode: Invalid, Reason: "the source names it twice"}
		case source.ID.Kind == Machine && want == TaintsInitialized:
		case want.Mode == Enforce || want.Mode == Once || want.Mode == Held:
			if err := CheckEntry(source.ID.Kind, want.Entry); err != nil {
				want.Mode, want.Reason = Invalid, err.Error()
			}
		}
		wants[want.Key] = want
	}
	return wants
}
