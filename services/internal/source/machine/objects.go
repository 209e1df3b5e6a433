package machine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// machine is what is kept of a Machine. Its ObjectMeta holds only the identity.
type machine struct {
	metav1.ObjectMeta
	// cluster is NAMESPACE/NAME.
	cluster    string
	providerID string
	nodeName   string
	paused     bool
	// entries are the labels and annotations for the Node, in order.
	entries []plan.Entry
	taints  []machineTaint

	machineSet, deployment string
	infrastructureKind     schema.GroupKind
	infrastructureName     string

	json packedJSON
	// malformed is set if a field has a type that Cluster API's schema does not allow.
	malformed error
}

type machineTaint struct {
	Key         string             `json:"key"`
	Value       string             `json:"value"`
	Effect      corev1.TaintEffect `json:"effect"`
	Propagation string             `json:"propagation"`
}

// machineBody fits v1beta1 and v1beta2, which differ here only in how a reference names its group.
type machineBody struct {
	Spec struct {
		ClusterName       string         `json:"clusterName"`
		Taints            []machineTaint `json:"taints"`
		InfrastructureRef struct {
			APIGroup   string `json:"apiGroup"`
			APIVersion string `json:"apiVersion"`
			Kind       string `json:"kind"`
			Name       string `json:"name"`
		} `json:"infrastructureRef"`
	} `json:"spec"`
	Status struct {
		NodeRef struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
	} `json:"status"`
}

func (m *machine) id() plan.SourceID {
	return plan.SourceID{Kind: plan.Machine, Name: qualified(m.Namespace, m.Name)}
}

func qualified(namespace, name string) string { return namespace + "/" + name }

func trimMachine(raw *unstructured.Unstructured, f keyFilter, texts *packer) *machine {
	raw.SetManagedFields(nil)
	var body machineBody
	m := &machine{ObjectMeta: kube.Identity(raw)}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &body); err != nil {
		m.malformed = fmt.Errorf("the Machine does not fit Cluster API's schema: %w", err)
	}
	text, _ := json.Marshal(raw.Object) // it was decoded from JSON
	m.json = texts.pack(text)
	m.providerID, _, _ = unstructured.NestedString(raw.Object, "spec", "providerID")
	m.cluster = qualified(m.Namespace, body.Spec.ClusterName)
	m.nodeName, m.taints = body.Status.NodeRef.Name, body.Spec.Taints

	ref := body.Spec.InfrastructureRef
	m.infrastructureKind = schema.GroupKind{Group: cmp.Or(ref.APIGroup, domainOf(ref.APIVersion)), Kind: ref.Kind}
	m.infrastructureName = ref.Name

	labels, annotations := raw.GetLabels(), raw.GetAnnotations()
	_, m.paused = annotations[pausedAnnotation]
	m.deployment = labels[deploymentNameLabel]
	// The set-name label may be a hash, so the owner reference names the MachineSet.
	for _, owner := range raw.GetOwnerReferences() {
		if owner.Kind == "MachineSet" && domainOf(owner.APIVersion) == group {
			m.machineSet = owner.Name
		}
	}
	m.entries = slices.Concat(identityOf(raw, body.Spec.ClusterName),
		copied(labels, f.copiesLabel, plan.LabelKey), copied(annotations, f.copiesAnnotation, plan.AnnotationKey))
	slices.SortFunc(m.entries, func(a, b plan.Entry) int { return a.Key.Compare(b.Key) })
	return m
}

func identityOf(object metav1.Object, clusterName string) []plan.Entry {
	entries := []plan.Entry{
		{Key: plan.AnnotationKey(clusterNameAnnotation), Value: clusterName},
		{Key: plan.AnnotationKey(clusterNamespaceAnnotation), Value: object.GetNamespace()},
		{Key: plan.AnnotationKey(machineAnnotation), Value: object.GetName()},
	}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		entries = append(entries,
			plan.Entry{Key: plan.AnnotationKey(ownerKindAnnotation), Value: owner.Kind},
			plan.Entry{Key: plan.AnnotationKey(ownerNameAnnotation), Value: owner.Name})
	}
	return entries
}

func copied(texts map[string]string, copies func(string) bool, keyOf func(string) plan.Key) []plan.Entry {
	var entries []plan.Entry
	for name, value := range texts {
		if copies(name) {
			entries = append(entries, plan.Entry{Key: keyOf(name), Value: value})
		}
	}
	return entries
}

// The indexes of the Machine cache.
const (
	byProviderID     = "providerID"
	byCluster        = "cluster"
	byMachineSet     = "machineSet"
	byDeployment     = "deployment"
	byInfrastructure = "infrastructure"
)

var machineIndexes = map[string]func(*machine) []string{
	byProviderID:     func(m *machine) []string { return []string{strings.ToLower(m.providerID)} },
	byCluster:        func(m *machine) []string { return []string{m.cluster} },
	byMachineSet:     func(m *machine) []string { return []string{qualified(m.Namespace, m.machineSet)} },
	byDeployment:     func(m *machine) []string { return []string{qualified(m.Namespace, m.deployment)} },
	byInfrastructure: func(m *machine) []string { return []string{qualified(m.Namespace, m.infrastructureName)} },
}

// related is a Cluster, MachineSet, MachineDeployment or infrastructure machine.
type related struct {
	metav1.ObjectMeta
	relatedFields
}

// relatedFields are all that matters of a related object. Each kind has some of them.
type relatedFields struct {
	paused, interruptible bool
	revision, deployment  string
}

func trimRelated(raw *unstructured.Unstructured) *related {
	object := &related{ObjectMeta: kube.Identity(raw)}
	object.paused, _, _ = unstructured.NestedBool(raw.Object, "spec", "paused")
	object.interruptible, _, _ = unstructured.NestedBool(raw.Object, "status", "interruptible")
	object.revision, object.deployment = raw.GetAnnotations()[revisionAnnotation], raw.GetLabels()[deploymentNameLabel]
	return object
}
