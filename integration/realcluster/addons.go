//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness/await"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// volumesPerNode allows that many installs, since a local volume is not used twice.
const volumesPerNode = 24

type volume struct{ Node, Name string }

// installAddons adds DNS and storage. It returns once DNS runs on each Node, which takes every other part to work.
func (c *cluster) installAddons(ctx context.Context, plane *kube.ControlPlane) error {
	var volumes []volume
	for _, n := range nodes {
		for i := range volumesPerNode {
			v := volume{Node: n.Name, Name: fmt.Sprint(n.Name, "-", i)}
			if err := os.MkdirAll(c.path(n.Name, "lib", "volumes", v.Name), 0o750); err != nil {
				return err
			}
			volumes = append(volumes, v)
		}
	}
	manifest, err := render("addons.yaml", struct {
		DNS, DNSImage string
		Volumes       []volume
	}{dnsServiceIP, dnsImage, volumes})
	if err != nil {
		return err
	}
	objects, err := kube.Decode(bytes.NewReader(manifest))
	if err != nil {
		return err
	}
	if err := plane.Create(ctx, objects...); err != nil {
		return err
	}
	return await.Until(ctx, "DNS on each Node", func() error {
		dns := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "coredns"}}
		if err := plane.Get(ctx, dns); err != nil {
			return err
		}
		if ready := int(dns.Status.NumberReady); ready < len(nodes) {
			return fmt.Errorf("%d of its Pods are ready", ready)
		}
		return nil
	})
}
