package machine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/labelsync/labelsync/services/internal/ops/settings"
)

// Mode says what labelsync does with Machines.
type Mode string

// The modes.
const (
	Sync Mode = "sync"
	// Observe lets rules read Machines, and copies nothing.
	Observe Mode = "observe"
	Ignore  Mode = "ignore"
)

// Settings configure the Machine source.
type Settings struct {
	Mode       Mode   `env:"LABELSYNC_MACHINES, default=sync" json:"mode"`
	Kubeconfig string `env:"LABELSYNC_MACHINE_KUBECONFIG" json:"kubeconfig,omitempty"`
	// Cluster is NAMESPACE/NAME, or empty for the only one.
	Cluster     string   `env:"LABELSYNC_MACHINE_CLUSTER" json:"cluster,omitempty"`
	Labels      Patterns `env:"LABELSYNC_MACHINE_LABELS" json:"labels,omitempty"`
	Annotations Patterns `env:"LABELSYNC_MACHINE_ANNOTATIONS" json:"annotations,omitempty"`
}

// Validate names the first variable with a bad value.
func (s Settings) Validate() error {
	if !slices.Contains([]Mode{Sync, Observe, Ignore}, s.Mode) {
		return settings.Invalid("LABELSYNC_MACHINES", string(s.Mode), "sync, observe or ignore")
	}
	namespace, name, _ := strings.Cut(s.Cluster, "/")
	if s.Cluster != "" && len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return settings.Invalid("LABELSYNC_MACHINE_CLUSTER", s.Cluster, "a Cluster's NAMESPACE/NAME")
	}
	if _, err := s.keyFilter(); err != nil {
		return err
	}
	return settings.CheckFile("LABELSYNC_MACHINE_KUBECONFIG", s.Kubeconfig)
}

func (s Settings) keyFilter() (filter keyFilter, err error) {
	if filter.labels, err = s.Labels.compile("LABELSYNC_MACHINE_LABELS"); err != nil {
		return filter, err
	}
	filter.annotations, err = s.Annotations.compile("LABELSYNC_MACHINE_ANNOTATIONS")
	return filter, err
}

// Patterns are regular expressions that may match any part of a key.
type Patterns []string

// A comma in braces or brackets belongs to the expression, as in `a{1,3}`.
var patternInList = regexp.MustCompile(`(?:\\.|\{\d+,\d*\}|\[[^\]]*\]|[^,])+`)

// EnvDecode splits a comma-separated list. It drops empty items, which would match every key.
func (p *Patterns) EnvDecode(list string) error {
	*p = nil
	for _, pattern := range patternInList.FindAllString(list, -1) {
		if pattern = strings.TrimSpace(pattern); pattern != "" {
			*p = append(*p, pattern)
		}
	}
	return nil
}

func (p Patterns) compile(variable string) ([]*regexp.Regexp, error) {
	compiled := make([]*regexp.Regexp, len(p))
	for i, pattern := range p {
		var err error
		if compiled[i], err = regexp.Compile(pattern); err != nil {
			return nil, settings.Invalid(variable, strings.Join(p, ","), fmt.Sprintf("comma-separated regular expressions (%v)", err))
		}
	}
	return compiled, nil
}
