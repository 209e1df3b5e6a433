//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// cluster is what every step needs to know.
type cluster struct {
	// Dir is empty on the machine, and a tmpfs inside the cluster.
	Dir string
	// Self is this program's file, and Programs holds those of the pinned programs by name.
	Self     string
	Programs map[string]string
	Cgroups  []hierarchy
}

const clusterFile = "cluster.json"

func readCluster(dir string) (*cluster, error) {
	content, err := os.ReadFile(filepath.Join(dir, clusterFile))
	if err != nil {
		return nil, fmt.Errorf("this step runs only inside the cluster: %w", err)
	}
	c := &cluster{}
	return c, json.Unmarshal(content, c)
}

func (c *cluster) path(elements ...string) string {
	return filepath.Join(append([]string{c.Dir}, elements...)...)
}

// None of these addresses is seen outside the cluster's network namespaces.
const (
	bridge         = "cluster0"
	controlPlaneIP = "10.200.0.1"
	apiServerURL   = "https://" + controlPlaneIP + ":6443"
	serviceRange   = "10.96.0.0/16"
	apiServiceIP   = "10.96.0.1"
	dnsServiceIP   = "10.96.0.10"
	prefixLength   = "/24"
)

type node struct{ Name, IP, PodCIDR string }

var nodes = []node{
	{"node-a", "10.200.0.11", "10.244.1.0/24"},
	{"node-b", "10.200.0.12", "10.244.2.0/24"},
	{"node-c", "10.200.0.13", "10.244.3.0/24"},
}

func findNode(name string) (node, error) {
	for _, n := range nodes {
		if n.Name == name {
			return n, nil
		}
	}
	return node{}, fmt.Errorf("the cluster has no Node %q", name)
}
