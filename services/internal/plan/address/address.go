// Package address finds a Node by an IP address or host name in its status.
package address

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// maxPerNode bounds what a kubelet can add to an index. A cloud lists each secondary IP, and allows under a thousand.
const maxPerNode = 1024

// Normalize returns the key under which Of lists a Node with that address. It drops a port and
// an IPv6 zone, folds letter case, and gives an IP address its one canonical form.
func Normalize(text string) string {
	host := strings.TrimSpace(text)
	// SplitHostPort alone would take the scheme of a URL for a host.
	if withoutPort, port, err := net.SplitHostPort(host); err == nil && strings.Trim(port, "0123456789") == "" {
		host = withoutPort
	}
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return ip.Unmap().WithZone("").String()
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

// Of returns the keys of the Node's addresses and of the first part of each host name, sorted and each once.
func Of(node *corev1.Node) []string {
	var keys []string
	for _, address := range node.Status.Addresses[:min(len(node.Status.Addresses), maxPerNode)] {
		key := Normalize(address.Address)
		keys = append(keys, key)
		// The type does not tell: a kubelet's host name may be its IP address.
		if _, err := netip.ParseAddr(key); err != nil {
			first, _, _ := strings.Cut(key, ".")
			keys = append(keys, first)
		}
	}
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return key == "" })
}
