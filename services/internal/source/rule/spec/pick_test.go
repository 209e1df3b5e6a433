package spec

import "testing"

func TestWarningsOfPicks(t *testing.T) {
	const (
		protected = "nodeSelector: {matchLabels: {node-restriction.kubernetes.io/pool: a}}, "
		ordinary  = "nodeSelector: {matchLabels: {pool: a}}, "
		role      = ", labels: {node-role.kubernetes.io/gateway: ''}"
		seats     = "it gives the seats of its pick on inputs that a kubelet can write: "
	)
	checkWarnings(t, map[string]string{
		protected + "pick: {count: 2, topologyKey: node-restriction.kubernetes.io/rack}" + role:  "",
		protected + "pick: {count: 2, topologyKey: topology.kubernetes.io/zone}, labels: {a: b}": seats + "label topology.kubernetes.io/zone",
		protected + "pick: {count: 2, topologyKey: rack}, cordon: true":                          "it sets and lifts cordon on inputs that a kubelet can write: label rack",
		protected + "pick: {count: 2}, when: [{condition: {type: Ready}}]" + role:                seats + "condition Ready",
		ordinary + "pick: {count: 10%}" + role:                                                   seats + "label pool",
		ordinary + "pick: {count: 10%}, labels: {a: b}":                                          "",
		protected + "pick: {count: 0, topologyKey: node-role.kubernetes.io/gateway}" + role:      "feeds its own pick.topologyKey",
	})
}
