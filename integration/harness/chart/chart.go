// Package chart reads permissions from the chart's committed renderings, so that
// the tests and the Compose stack run with exactly what users install.
package chart

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/labelsync/labelsync/deploy/manifests"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// What the manifests were rendered with.
const (
	Instance       = "labelsync"
	Namespace      = "labelsync-system"
	FleetNamespace = "clusters"
)

// Variant is a folder of deploy/manifests.
type Variant string

// The variants.
const (
	Standard Variant = "standard"
	Single   Variant = "single"
	Fleet    Variant = "fleet"
)

// Manifests is the folder deploy/manifests of one version of labelsync.
type Manifests struct{ Files fs.FS }

// Current is this checkout's.
var Current = Manifests{manifests.Files}

// Objects returns all that the variant of the Current manifests installs.
func (v Variant) Objects() ([]kube.Object, error) { return Current.Objects(v) }

// Objects returns all that a variant installs.
func (m Manifests) Objects(v Variant) ([]kube.Object, error) {
	manifest, err := fs.ReadFile(m.Files, string(v)+"/labelsync.yaml")
	if err != nil {
		return nil, err
	}
	return kube.Decode(bytes.NewReader(manifest))
}

// Named returns the objects of one kind that belong to a component, such as "watcher".
func Named[T any](objects []kube.Object, kind, component string) ([]*T, error) {
	var found []*T
	for _, obj := range objects {
		if obj.GetObjectKind().GroupVersionKind().Kind != kind || obj.GetName() != Instance+"-"+component {
			continue
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			return nil, err
		}
		typed := new(T)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed); err != nil {
			return nil, fmt.Errorf("reading %s %s: %w", kind, obj.GetName(), err)
		}
		found = append(found, typed)
	}
	return found, nil
}

// ServiceAccount returns the identity of a service's Pods.
func ServiceAccount(command string) kube.User {
	return kube.User{Name: "system:serviceaccount:" + Namespace + ":" + Instance + "-" + command}
}

// Permissions are the subjects that a NATS user may use.
type Permissions struct {
	Publish   []string `json:"publish"`
	Subscribe []string `json:"subscribe"`
}

// NATSUsers returns the permissions of each user of the chart's NATS, for an instance.
func (m Manifests) NATSUsers(instance string) (map[string]Permissions, error) {
	objects, err := m.Objects(Standard)
	if err != nil {
		return nil, err
	}
	configs, err := Named[corev1.ConfigMap](objects, "ConfigMap", "nats")
	if err != nil {
		return nil, err
	}
	users := map[string]Permissions{}
	for _, config := range configs {
		for file, text := range config.Data {
			user, isUser := strings.CutSuffix(file, ".json")
			if !isUser {
				continue
			}
			var permissions Permissions
			if err := json.Unmarshal([]byte(strings.ReplaceAll(text, Instance, instance)), &permissions); err != nil {
				return nil, fmt.Errorf("reading %s: %w", file, err)
			}
			users[user] = permissions
		}
	}
	return users, nil
}

// Authorization is that block of a NATS server's configuration.
type Authorization struct {
	Users []NATSUser `json:"users"`
}

// NATSUser signs in with a name and password, or with an NKey. With no
// Permissions it may do anything.
type NATSUser struct {
	Name        string       `json:"user,omitempty"`
	Password    string       `json:"password,omitempty"`
	NKey        string       `json:"nkey,omitempty"`
	Permissions *Permissions `json:"permissions,omitempty"`
}

// Config returns the block as lines of a configuration file.
func (a Authorization) Config() (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // NATS does not read \u003e as the wildcard.
	encoder.SetIndent("", "  ")
	err := encoder.Encode(a)
	return "authorization: " + text.String(), err
}
