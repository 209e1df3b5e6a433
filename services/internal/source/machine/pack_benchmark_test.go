package machine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"runtime"
	"testing"

	"github.com/klauspost/compress/s2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/labelsync/labelsync/integration/harness/fixture"
)

// BenchmarkCachedMachines reports the heap that 5,000 trimmed Machines retain, with each way of keeping their JSON.
// Package unique is not among them, since no two texts are equal.
func BenchmarkCachedMachines(b *testing.B) {
	texts := make([][]byte, 5000)
	for i := range texts {
		var err error
		if texts[i], err = json.Marshal(runningMachine(i)); err != nil {
			b.Fatal(err)
		}
	}
	for _, way := range []struct {
		name   string
		repack func(m *machine, text []byte)
	}{
		{"plain", func(m *machine, text []byte) { m.json = packedJSON{data: bytes.Clone(text)} }},
		{"no-dictionary", func(m *machine, text []byte) { m.json = packedJSON{data: bytes.Clone(s2.Encode(nil, text))} }},
		{"packer", func(*machine, []byte) {}},
	} {
		b.Run(way.name, func(b *testing.B) {
			for b.Loop() {
				before, machines, p := liveHeap(), make([]*machine, len(texts)), &packer{}
				for i, text := range texts {
					var raw unstructured.Unstructured
					if err := json.Unmarshal(text, &raw.Object); err != nil {
						b.Fatal(err)
					}
					machines[i] = trimMachine(&raw, keyFilter{}, p)
					way.repack(machines[i], text)
				}
				b.ReportMetric((liveHeap()-before)/float64(len(machines)), "retained-B/machine")
				runtime.KeepAlive(machines)
			}
		})
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func runningMachine(i int) *clusterv1.Machine {
	node := fixture.KubeletSized(fixture.Node(fmt.Sprintf("node-%05d", i)))
	m := fixture.OwnedBy(fixture.Machine(node.Name, fixture.Labels{poolKey.Name: "general"}), fixture.MachineSet("workers-1", "workers", 1))
	at := metav1.Unix(1_800_000_000+int64(i)*97, 0)
	m.UID, m.CreationTimestamp = uuid.NewUUID(), at
	info := node.Status.NodeInfo
	info.MachineID, info.SystemUUID, info.BootID = string(uuid.NewUUID()), string(uuid.NewUUID()), string(uuid.NewUUID())
	m.Status = clusterv1.MachineStatus{Phase: "Running", NodeRef: clusterv1.MachineNodeReference{Name: node.Name}, NodeInfo: &info}
	for _, condition := range []string{"Available", "Ready", "UpToDate", "BootstrapConfigReady", "InfrastructureReady", "NodeHealthy", "NodeReady"} {
		m.Status.Conditions = append(m.Status.Conditions, metav1.Condition{
			Type: condition, Status: metav1.ConditionTrue, Reason: condition, LastTransitionTime: at, ObservedGeneration: 1,
		})
	}
	return m
}
