// Package objects holds the informers behind the object check and the variables cluster and infraMachine.
package objects

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/kube/dynamiccache"
	"github.com/labelsync/labelsync/services/internal/source"
)

// The variables of a Query's expressions.
const (
	VarObject  = "object"
	VarItem    = "item"
	VarCluster = "cluster"
)

// These run once for each change to an object, and forEach may have a row for each Node.
const (
	runCostLimit    = 1_000_000
	objectCostLimit = 2_000_000
)

// ForEachEnv compiles forEach, and ItemEnv the expressions that run for each item.
var (
	ForEachEnv = sync.OnceValue(func() *expr.Env { return expr.NewEnv(runCostLimit, VarObject, VarCluster) })
	ItemEnv    = sync.OnceValue(func() *expr.Env { return expr.NewEnv(runCostLimit, VarObject, VarItem, VarCluster) })
)

// Fields lists the parts of a variable that are read, in a form that can be compared. It is empty if none is.
type Fields string

// FieldsOf finds what the paths read of these variables.
func FieldsOf(reads []expr.Path, variables ...string) Fields {
	var paths [][]string
	for _, variable := range variables {
		for _, read := range reads {
			if read.Within(variable) {
				paths = append(paths, read[1:])
			}
		}
	}
	if len(paths) == 0 {
		return ""
	}
	text, _ := json.Marshal(dynamiccache.FieldsOf(paths...).Paths()) // strings always encode
	return Fields(text)
}

func (f Fields) paths() (paths [][]string) {
	_ = json.Unmarshal([]byte(f), &paths) // only the empty one does not decode
	return paths
}

// Query is the informers.Spec of a Join. It holds text, not programs, so that
// a Join outlasts an edit to the rest of its rule, and equal checks share one.
type Query struct {
	dynamiccache.Scope
	// Selector is in the syntax of `kubectl -l`.
	Selector   string
	Management bool
	// ForEach, Match and Node are CEL, or empty. By says what Node yields.
	ForEach, Match, Node string
	By                   Target
	// Fields are those that any expression of the rule reads, and ClusterFields those that the Query's own do.
	Fields, ClusterFields Fields
}

var errNoManagement = errors.New("the management cluster is unknown while LABELSYNC_MACHINES is ignore: set that to observe, or read from Workload")

// locate says where one cluster reads the Query's objects.
func (q Query) locate(cluster source.Cluster) (*dynamiccache.Factory, dynamiccache.Query, error) {
	selector, err := labels.Parse(q.Selector)
	query := dynamiccache.Query{Scope: q.Scope, Selector: selector, Paths: q.Fields.paths()}
	switch {
	case err != nil || !q.Management:
		return cluster.Workload, query, err
	case cluster.Management == nil:
		return nil, query, errNoManagement
	}
	// The other namespaces of a fleet are other tenants'.
	if namespace, _, inFleet := strings.Cut(cluster.Name, "/"); inFleet {
		if q.Namespace != "" && q.Namespace != namespace {
			return nil, query, fmt.Errorf("the Cluster %s can read only its own namespace from Management, not %s", cluster.Name, q.Namespace)
		}
		query.Namespace = namespace
	}
	return cluster.Management, query, nil
}

// clusterQuery reads a fleet's Cluster, which has the name NAMESPACE/NAME.
func clusterQuery(cluster string, fields Fields) dynamiccache.Query {
	scope := dynamiccache.Scope{Kind: schema.GroupVersionKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}}
	scope.Namespace, scope.Name, _ = strings.Cut(cluster, "/")
	return dynamiccache.Query{Scope: scope, Selector: labels.Everything(), Paths: fields.paths()}
}

func errClusterGone(cluster string) error {
	return fmt.Errorf("the Cluster %s does not exist", cluster)
}
