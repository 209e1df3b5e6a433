package chart

import (
	"errors"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var routePing = regexp.MustCompile(`(?m)\bping_(interval|max): .*$`)

// RoutePings returns the members of the chart's cluster block with which NATS servers find dead routes.
func RoutePings() (string, error) {
	objects, err := Standard.Objects()
	if err != nil {
		return "", err
	}
	configs, err := Named[corev1.ConfigMap](objects, "ConfigMap", "nats")
	if err != nil {
		return "", err
	}
	for _, config := range configs {
		if members := routePing.FindAllString(config.Data["nats.conf"], -1); len(members) > 0 {
			return strings.Join(members, ", "), nil
		}
	}
	return "", errors.New("the chart leaves NATS to find a dead route after 60 to 90 s")
}
