package integration

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/broker"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/is"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// One cluster serves all the recipes, since one with other CRDs cannot be lent again.
func TestObjectRecipes(t *testing.T) {
	t.Parallel()
	const gpuGate, vendor, row, rack = "example.com/gpu-not-ready:NoSchedule", "example.com/vendor", "topology.example.com/row", "example.com/rack"
	const instanceType, tier = "example.com/instance-type", "pool.example.com/tier"
	crds := append(harness.CRDs(t, "v1beta2"), objectCRD(t, "MachinePool"), objectCRD(t, "AWSMachine"))
	env := harness.NewEnv(harness.NewPrivateCluster(t, crds...), harness.StartNATS(t, broker.Config{}))
	cli := terminal{t, env}
	recipes := map[string]kube.Object{}
	for _, name := range []string{"metal3", "instance-type", "machine-pool", "rack-table", "dra-driver"} {
		recipes[name] = env.Apply(ruleRecipe(t, name))[0]
	}
	rights := withAggregated(t, env, install.Rights(install.Watcher))
	for i, rule := range rights.Cluster {
		if rule.Resources[0] == "testmachines" {
			rights.Cluster[i].Resources = []string{"testmachines", "awsmachines"}
		}
	}
	env.Grant(install.Watcher, rights)

	metal, machine := fixture.Node("metal"), fixture.Machine("cloud", nil)
	metal.Spec.ProviderID, machine.Spec.InfrastructureRef.Kind = "metal3://default/host-0/workers-abc", "AWSMachine"
	infra := decodeObject(t, "{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachine, metadata: {namespace: default, name: cloud}, spec: {instanceType: m7i.large}}")
	pool := poolObject(t, "default", "spot", fixture.ClusterName, "gold", "a", "b")
	racks := configMap("kube-system", "racks", nil, map[string]string{"a": "Hall B, rack 7", "b": "r2", "Not_A_Node": "r3"})
	env.Create(fixture.Cluster(fixture.ClusterName), metal, machine, infra, pool, racks, fixture.Node("cloud"), fixture.Node("a", gpuGate), fixture.Node("b", gpuGate))

	t.Log("plan reads the objects with no watcher")
	cli.pipe(2, ruleYAML("other", "nodeSelector: {}, labels: {x: z}"), "plan", "-f", "-").shows(instanceType+"=m7i.large", tier+"=gold", rack+"=r2", "has no kind BareMetalHost")
	watcher, _ := env.StartSync()

	t.Log("an infrastructure machine")
	env.WaitNode("cloud", is.Labelled(instanceType, "m7i.large"))
	setField(t, env, infra, "m7i.xlarge", "spec", "instanceType")
	env.WaitNode("cloud", is.Labelled(instanceType, "m7i.xlarge"))

	t.Log("a MachinePool")
	env.WaitNode("b", is.Labelled(tier, "gold"), is.Labelled("example.com/machine-pool", "spot"), is.NotLabelled("other"), is.NotLabelled(instanceType))
	setField(t, env, pool, []any{fixture.ProviderID("a")}, "spec", "providerIDList")
	env.WaitNode("b", is.NotLabelled(tier), is.NotLabelled("example.com/machine-pool"))
	env.WaitNode("a", is.Labelled(tier, "gold"))

	t.Log("a table of racks, whose bad row spoils no other")
	env.WaitNode("a", is.Labelled(rack, "Hall-B-rack-7"))
	waitRuleStatus(t, env, recipes["rack-table"], "EvaluationFailed", `on ConfigMap kube-system/racks: item 0: node.name`, "not_a_node")
	env.Edit(racks, func() { racks.Data = map[string]string{"a": "r1"} })
	env.WaitNode("a", is.Labelled(rack, "r1"))
	env.WaitNode("b", is.NotLabelled(rack))

	t.Log("a ResourceSlice, which a kubelet can publish for its own Node only")
	publish := func(kubelet, node, driver string) error {
		_, err := env.ClientFor(kube.Kubelet(kubelet)).ResourceV1().ResourceSlices().Create(t.Context(), &resourcev1.ResourceSlice{
			ObjectMeta: metav1.ObjectMeta{GenerateName: node + "-"},
			Spec: resourcev1.ResourceSliceSpec{
				Driver: driver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}, Devices: []resourcev1.Device{{Name: "gpu-0"}},
			},
		}, metav1.CreateOptions{})
		return err
	}
	if err := publish("a", "b", "gpu.example.com"); !apierrors.IsForbidden(err) {
		t.Errorf("a slice for another Node gave %v, want Forbidden", err)
	}
	harness.Must(t, publish("b", "b", "nic.example.com"))
	harness.Must(t, publish("a", "a", "gpu.example.com"))
	env.WaitNode("a", is.NotTainted(gpuGate))
	env.WaitReport("b", "GateWaiting", "an object of kind ResourceSlice where", "points to the Node")
	env.CheckNode("b", is.Tainted(gpuGate))

	t.Log("a BareMetalHost, whose CRD comes late")
	env.WaitReport("metal", "SourceUnknown", "has no kind BareMetalHost in metal3.io/v1alpha1")
	hostCRD := objectCRD(t, "BareMetalHost")
	harness.Must(t, env.Plane.InstallCRDs(t.Context(), hostCRD))
	host := decodeObject(t, `{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {namespace: default, name: host-0, labels: {rack.example.com/row: "4", other: x}},
  spec: {online: true, consumerRef: {kind: Metal3Machine, namespace: default, name: workers-abc}}}`)
	env.Create(host, decodeObject(t, "{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {namespace: default, name: spare}, spec: {online: false}}"))
	env.WaitNode("metal", is.Labelled(row, "4"), is.NotLabelled(vendor), is.NotLabelled("other"))
	env.EditStatus(host, func() {
		host.Object["status"] = map[string]any{"hardware": map[string]any{"systemVendor": map[string]any{"manufacturer": "Müller Inc."}}}
	})
	inspected := env.WaitNode("metal", is.Labelled(vendor, "Muller-Inc"))

	t.Log("a Node can write none of these objects, nor take or leave one by its providerID")
	asKubelet := env.ClientFor(kube.Kubelet("metal")).CoreV1()
	for _, path := range []string{
		"/apis/metal3.io/v1alpha1/namespaces/default/baremetalhosts/host-0", "/apis/cluster.x-k8s.io/v1beta2/namespaces/default/machinepools/spot",
		"/apis/infrastructure.cluster.x-k8s.io/v1beta2/namespaces/default/awsmachines/cloud", "/api/v1/namespaces/kube-system/configmaps/racks",
		"/apis/cluster.x-k8s.io/v1beta2/namespaces/default/clusters/main",
	} {
		if err := asKubelet.RESTClient().Patch(types.MergePatchType).AbsPath(path).Body([]byte(`{"metadata":{"labels":{"a":"b"}}}`)).Do(t.Context()).Error(); !apierrors.IsForbidden(err) {
			t.Errorf("a kubelet's patch of %s gave %v, want Forbidden", path, err)
		}
	}
	if _, err := asKubelet.Nodes().Patch(t.Context(), "metal", types.MergePatchType, []byte(`{"spec":{"providerID":"x://y"}}`), metav1.PatchOptions{}); !apierrors.IsInvalid(err) {
		t.Errorf("a kubelet's change of its providerID gave %v, want Invalid", err)
	}
	twins := map[string]string{"twin-of-metal": strings.ToUpper(metal.Spec.ProviderID), "twin-of-cloud": fixture.ProviderID("cloud")}
	for name, id := range twins {
		twin := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: id}}
		_, err := env.ClientFor(kube.Kubelet(name)).CoreV1().Nodes().Create(t.Context(), twin, metav1.CreateOptions{})
		harness.Must(t, err)
	}
	env.WaitReport("twin-of-metal", "Conflict", "the Node metal also has the providerID")
	env.WaitReport("twin-of-cloud", "SourceUnknown", "rule/instance-type", "the Node cloud also has the providerID")
	env.Settle()
	for name := range twins {
		env.CheckNode(name, is.NotLabelled(vendor), is.NotLabelled(instanceType))
		env.Delete(env.Node(name))
	}
	env.CheckNode("cloud", is.Labelled(instanceType, "m7i.xlarge"))
	if warnings := waitRuleStatus(t, env, recipes["dra-driver"], "Ready=True").Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "a kubelet can write: ResourceSlice objects") {
		t.Errorf("the gate's warnings are %q", warnings)
	}
	for _, name := range []string{"metal3", "instance-type", "machine-pool", "rack-table"} {
		if warnings := waitRuleStatus(t, env, recipes[name], "Ready=True").Warnings; len(warnings) > 0 {
			t.Errorf("%s has the warnings %q", name, warnings)
		}
	}

	t.Log("objects that go with their CRD are unknown, not deleted")
	setField(t, env, host, []any{"example.com/hold"}, "metadata", "finalizers")
	harness.Must(t, env.Plane.Dynamic.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")).Delete(t.Context(), hostCRD.Name, metav1.DeleteOptions{}))
	env.WaitReport("metal", "SourceUnknown", "the CRD "+hostCRD.Name+" was deleted")
	env.Edit(host, func() { host.SetFinalizers(nil) })
	waitRuleStatus(t, env, recipes["metal3"], "has no kind BareMetalHost")

	t.Log("a deletion while labelsync was stopped counts")
	watcher.Stop()
	env.Delete(pool, infra, racks)
	env.Start(install.Watcher)
	env.WaitNode("a", is.NotLabelled(tier), is.NotLabelled(rack))
	env.WaitNode("cloud", is.NotLabelled(instanceType))
	env.Settle()
	env.CheckUnchanged(inspected)
}
