package address

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestNormalize(t *testing.T) {
	for want, texts := range map[string][]string{
		"192.0.2.1":        {"192.0.2.1", " 192.0.2.1:9100 ", "::ffff:192.0.2.1", "[::ffff:c000:201]:80"},
		"2001:db8::1":      {"2001:DB8:0:0:0:0:0:1", "[2001:db8::1]", "[2001:db8::1]:9100"},
		"2001:db8::1:9100": {"2001:db8::1:9100"},
		"fe80::1":          {"fe80::1%eth0", "[fe80::1%eth0]:9100"},
		"web.example.com":  {"Web.Example.COM", "web.example.com.:443"},
		"http://web":       {"http://web"},
		"":                 {"", ":9100"},
	} {
		for _, text := range texts {
			if got := Normalize(text); got != want {
				t.Errorf("%q gave %q, want %q", text, got, want)
			}
		}
	}
}

func nodeWith(addresses ...string) *corev1.Node {
	node := &corev1.Node{}
	for _, text := range addresses {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: text})
	}
	return node
}

func TestOfHasTheFirstPartOfNamesOnly(t *testing.T) {
	got := Of(nodeWith("192.0.2.1", "Web.example.com", "web.internal", "2001:DB8::1", ""))
	if want := []string{"192.0.2.1", "2001:db8::1", "web", "web.example.com", "web.internal"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOfStopsAtTheLimit(t *testing.T) {
	var addresses []string
	for i := range maxPerNode + 1 {
		addresses = append(addresses, fmt.Sprint("host-", i))
	}
	if got := Of(nodeWith(addresses...)); len(got) != maxPerNode || slices.Contains(got, addresses[maxPerNode]) {
		t.Errorf("got %d keys, want the first %d", len(got), maxPerNode)
	}
}
