package autoscaler

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/services/internal/plan"
)

// The beginnings of taint keys that cluster-autoscaler knows without a flag.
const (
	StartupPrefix = "startup-taint.cluster-autoscaler.kubernetes.io/"
	StatusPrefix  = "status-taint.cluster-autoscaler.kubernetes.io/"
	ignorePrefix  = "ignore-taint.cluster-autoscaler.kubernetes.io/"
)

// Flags are cluster-autoscaler's, each with its values. One that is only named has the value "true".
type Flags map[string][]string

// ParseFlags takes --NAME=VALUE and --NAME VALUE, also inside a shell's command line.
func ParseFlags(words []string) Flags {
	flags := Flags{}
	words = strings.Fields(strings.Join(words, " "))
	for i, word := range words {
		if !strings.HasPrefix(word, "-") {
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
		switch {
		case hasValue:
		case i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") && words[i+1] != `\`:
			value = words[i+1]
		default:
			value = "true"
		}
		flags[name] = append(flags[name], strings.Trim(value, `"'`))
	}
	return flags
}

// FlagsOf returns those of a container that runs cluster-autoscaler for the cluster that it is in.
func FlagsOf(container corev1.Container) (_ Flags, found bool) {
	if !strings.HasPrefix(path.Base(container.Image), "cluster-autoscaler") {
		return nil, false
	}
	flags := ParseFlags(slices.Concat(container.Command, container.Args))
	return flags, len(flags["kubeconfig"]) == 0
}

func (f Flags) isStartupTaint(key string) bool {
	return strings.HasPrefix(key, StartupPrefix) || strings.HasPrefix(key, ignorePrefix) ||
		slices.Contains(f["startup-taint"], key) || slices.Contains(f["ignore-taint"], key)
}

func (f Flags) isStatusTaint(key string) bool {
	return strings.HasPrefix(key, StatusPrefix) || slices.Contains(f["status-taint"], key)
}

func (f Flags) comparesLabel(key string) bool {
	return slices.Contains(f["balance-similar-node-groups"], "true") && len(f["balancing-label"]) == 0 && !slices.Contains(f["balancing-ignore-label"], key)
}

// Gaps are the keys that cluster-autoscaler misreads, in order.
type Gaps struct {
	// Startup taints are lifted by gates, and it takes them for permanent.
	Startup []string
	// Status taints come and go, and it copies them into its model of a group.
	Status []string
	// Unready taints are put on working Nodes, which it then counts as not started.
	Unready []string
	// Labels differ from Node to Node, so that it no longer sees groups as similar.
	Labels []string
}

// Gaps compares the flags with what the sources set and lift.
func (f Flags) Gaps(sources Sources) (gaps Gaps) {
	for _, key := range sources.temporary() {
		switch {
		case key.Kind == plan.Label && f.comparesLabel(key.Name):
			gaps.Labels = append(gaps.Labels, key.Name)
		case key.Kind != plan.Taint:
		case f.isStartupTaint(key.Name):
			gaps.Unready = append(gaps.Unready, key.Name)
		case key.Effect != corev1.TaintEffectPreferNoSchedule && !f.isStatusTaint(key.Name):
			gaps.Status = append(gaps.Status, key.Name)
		}
	}
	for _, gate := range sources.gates() {
		key := gate.Lifts.Name
		if gate.Lifts.Effect != corev1.TaintEffectPreferNoSchedule && !f.isStartupTaint(key) && !f.isStatusTaint(key) && !slices.Contains(gaps.Status, key) {
			gaps.Startup = append(gaps.Startup, key)
		}
	}
	for _, keys := range []*[]string{&gaps.Startup, &gaps.Status, &gaps.Unready, &gaps.Labels} {
		slices.Sort(*keys)
		*keys = slices.Compact(*keys)
	}
	return gaps
}
