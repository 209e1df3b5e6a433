//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"strings"
)

// ip runs one ip command for each line.
func ip(ctx context.Context, lines ...string) error {
	for _, line := range lines {
		if err := run(ctx, "ip", strings.Fields(line)...); err != nil {
			return err
		}
	}
	return nil
}

// routesToPods has the routes to the Pods of each Node but the one at ownIP.
func routesToPods(ownIP string) (lines []string) {
	for _, n := range nodes {
		if n.IP != ownIP {
			lines = append(lines, "route add "+n.PodCIDR+" via "+n.IP)
		}
	}
	return lines
}

// connectControlPlane makes the bridge that joins the Nodes. It has no link to the machine.
func connectControlPlane(ctx context.Context) error {
	return ip(ctx, append([]string{
		"link set lo up",
		// A bridge with no address of its own takes a port's, and changes it when that Node loses power.
		"link add " + bridge + " address 02:00:00:00:00:01 type bridge",
		"address add " + controlPlaneIP + prefixLength + " dev " + bridge,
		"link set " + bridge + " up",
	}, routesToPods(controlPlaneIP)...)...)
}

// plugIn gives the process of a Node a link to the bridge, with the same hardware address each time.
func plugIn(ctx context.Context, n node, pid int) error {
	host := n.IP[strings.LastIndex(n.IP, ".")+1:]
	return ip(ctx,
		fmt.Sprintf("link add %s type veth peer name eth0 address 02:00:00:00:00:%s netns %d", n.Name, host, pid),
		"link set "+n.Name+" master "+bridge+" up",
	)
}

func unplug(ctx context.Context, n node) error { return ip(ctx, "link delete "+n.Name) }

// connectNode runs in the Node's network namespace, to which both sysctls belong.
func connectNode(ctx context.Context, n node) error {
	for _, name := range []string{"ipv4/ip_forward", "bridge/bridge-nf-call-iptables"} {
		if err := os.WriteFile("/proc/sys/net/"+name, []byte("1"), 0); err != nil {
			return fmt.Errorf("%w (Services need the kernel module br_netfilter)", err)
		}
	}
	return ip(ctx, append([]string{
		"link set lo up",
		"address add " + n.IP + prefixLength + " dev eth0",
		"link set eth0 up",
		"route add default via " + controlPlaneIP,
	}, routesToPods(n.IP)...)...)
}
