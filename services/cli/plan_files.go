package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/cli/manifest"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/source/rule"
)

var ownKinds = []string{"NodeRule", "NodeGate", "EventRule"}

// ruleFiles are the rules and gates that plan takes as applied.
type ruleFiles struct {
	paths     []string
	recursive bool

	overlay  rule.Overlay
	warnings []string
	// places has the place of each KIND/NAME read so far.
	places map[string]string
}

// read reports every mistake, not just the first.
func (f *ruleFiles) read(stdin io.Reader) error {
	objects, err := manifest.Read(f.paths, f.recursive, stdin)
	problems, skipped := []error{err}, map[string]int{}
	f.places = map[string]string{}
	for _, object := range objects {
		ours, err := isOurs(object)
		switch {
		case err != nil:
		case !ours || object.Kind == "EventRule":
			skipped[cmp.Or(object.Kind, "without a kind")]++
		case object.Kind == "NodeRule":
			err = addObject(f, object, &f.overlay.Rules, rule.ValidateRule)
		default:
			err = addObject(f, object, &f.overlay.Gates, rule.ValidateGate)
		}
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	if len(f.paths) > 0 && len(f.places)+skipped["EventRule"] == 0 {
		var names []string
		for _, path := range f.paths {
			names = append(names, manifest.PathName(path))
		}
		return fmt.Errorf("there is no NodeRule or NodeGate in %s", strings.Join(names, ", "))
	}
	if f.recursive && len(f.paths) == 0 {
		f.warnings = append(f.warnings, "--recursive does nothing without -f, so no file was read")
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(skipped)) {
		counts = append(counts, fmt.Sprint(skipped[kind], " ", kind))
	}
	if len(counts) > 0 {
		f.warnings = append(f.warnings, "only NodeRules and NodeGates are planned; skipped "+strings.Join(counts, ", "))
	}
	return nil
}

// isOurs returns an error for a near miss, which would otherwise be skipped as someone else's kind.
func isOurs(object manifest.Object) (bool, error) {
	ourKind := slices.ContainsFunc(ownKinds, func(kind string) bool { return strings.EqualFold(kind, object.Kind) })
	ourGroup := strings.Contains(strings.ToLower(object.APIVersion), "labelsync")
	switch {
	case !ourGroup && (!ourKind || strings.Contains(object.APIVersion, ".")):
		return false, nil
	case object.APIVersion != v1alpha1.GroupVersion.String():
		return false, object.Errorf("apiVersion: got %q, expected %s", object.APIVersion, v1alpha1.GroupVersion)
	case !slices.Contains(ownKinds, object.Kind):
		return false, object.Errorf("kind: got %q, expected one of %s", object.Kind, strings.Join(ownKinds, ", "))
	}
	return true, nil
}

func addObject[T any, P interface {
	*T
	metav1.Object
}](f *ruleFiles, object manifest.Object, list *[]T, validate func(P) (field.ErrorList, []string)) error {
	decoded, err := manifest.Decode[T](object)
	if err != nil {
		return err
	}
	mistakes, warnings := validate(&decoded)
	var problems []error
	if len(validation.IsDNS1123Subdomain(object.Name)) > 0 {
		problems = append(problems, object.Errorf("metadata.name: got %q, expected lower-case letters, digits, '-' and '.'", object.Name))
	}
	for _, mistake := range mistakes {
		if mistake.Field != "metadata.name" || len(problems) == 0 {
			problems = append(problems, object.Errorf("%w", mistake))
		}
	}
	id := object.Kind + "/" + object.Name
	if earlier := f.places[id]; earlier != "" {
		warnings = append(warnings, "it replaces the one in "+earlier)
		*list = slices.DeleteFunc(*list, func(other T) bool { return P(&other).GetName() == object.Name })
	}
	for _, warning := range warnings {
		f.warnings = append(f.warnings, object.Describe()+": "+warning)
	}
	f.places[id], *list = object.Place, append(*list, decoded)
	return errors.Join(problems...)
}

// placeOf says where the files have the source, or is empty.
func (f *ruleFiles) placeOf(id plan.SourceID) string {
	switch id.Kind {
	case plan.Rule:
		return f.places["NodeRule/"+id.Name]
	case plan.NodeGate:
		return f.places["NodeGate/"+id.Name]
	default:
		return ""
	}
}

func instanceOf(meta metav1.ObjectMeta) string {
	return cmp.Or(meta.Labels[v1alpha1.InstanceLabel], settings.DefaultInstance)
}

// unread warns of the objects that this installation would pass over.
func (f *ruleFiles) unread(instance string, fleet bool) (warnings []string) {
	check := func(kind string, meta metav1.ObjectMeta, clusters *v1alpha1.Selector) {
		if owner := instanceOf(meta); owner != instance {
			warnings = append(warnings, fmt.Sprintf("%s %s is not planned: its label %s gives it to the installation %s, and this is %s", kind, meta.Name, v1alpha1.InstanceLabel, owner, instance))
		} else if fleet && clusters == nil {
			warnings = append(warnings, fmt.Sprintf("%s %s has no clusterSelector, so it picks no cluster of this fleet", kind, meta.Name))
		}
	}
	for _, r := range f.overlay.Rules {
		check("NodeRule", r.ObjectMeta, r.Spec.ClusterSelector)
	}
	for _, g := range f.overlay.Gates {
		check("NodeGate", g.ObjectMeta, g.Spec.ClusterSelector)
	}
	return warnings
}
