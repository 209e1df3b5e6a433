package check

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

const byNode = "node"

// workloads picks Pods or Jobs, for podReady and jobSucceeded.
type workloads struct {
	// namespace is empty for all. selector is in the syntax of `kubectl -l`.
	namespace, selector string
}

func (c *Compiler) workloads(path *field.Path, namespace string, selector *v1alpha1.Selector) workloads {
	if namespace != "" {
		c.Validate(path.Child("namespace"), namespace, validation.IsDNS1123Label)
	}
	return workloads{namespace: namespace, selector: c.Selector(path.Child("selector"), selector).String()}
}

func (w workloads) describe() string {
	text := "in " + cmp.Or(w.namespace, "any namespace")
	if w.selector != "" {
		text += " with " + w.selector
	}
	return text
}

func (w workloads) warnings(check Check) []string {
	if w.namespace != "" {
		return nil
	}
	return []string{fmt.Sprintf("anyone who can run a workload can satisfy %q: name a namespace", check)}
}

// indexed is an informer of workloads, with the index byNode.
type indexed[T any] interface {
	informers.Informer
	ByIndex(index, value string) []T
}

func nodeIndex(node string) []string {
	if node == "" {
		return nil
	}
	return []string{node}
}
