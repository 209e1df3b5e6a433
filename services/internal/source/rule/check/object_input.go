package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
	"github.com/labelsync/labelsync/services/internal/source/rule/objects"
)

// maxRemembered bounds the objects that a Memo lists.
const maxRemembered = 16

// findObjects looks up what points to the Node, and brings the memo up to date.
func (in *Input) findObjects(check *Object) {
	in.matches, in.objectErr = nil, nil
	if check == nil {
		in.Memo.Objects = ""
		return
	}
	finder, err := informers.Get[objects.Finder](in.Informers, check.Query)
	var found objects.Found
	if err == nil {
		found, err = finder.Find(in.Node, strings.Fields(in.Memo.Objects))
	}
	in.matches, in.objectErr = found.Matches, err
	switch distinct := firstOfEachObject(found.Matches); {
	case err != nil:
	case found.Failure != nil && (len(distinct) == 0 || check.isRead()):
		in.objectErr = found.Failure
	case found.Failure != nil:
		// The check holds whatever the failing object would say, and the memo goes on naming that.
	case found.Doubt != nil && check.Negated:
		in.objectErr = found.Doubt // or the rule would apply to every Node
	case len(distinct) > 1 && (check.readsObject || check.readsItem):
		in.objectErr = objects.ConflictError{Message: fmt.Sprintf("the %s objects %s and %s both point to the Node: narrow the check, or read `objects`",
			check.Query.Kind.Kind, distinct[0].Name, distinct[1].Name)}
	case len(found.Matches) > 1 && check.readsItem:
		in.objectErr = objects.ConflictError{Message: fmt.Sprintf("several items of the %s %s point to the Node, so `item` cannot be read",
			check.Query.Kind.Kind, distinct[0].Name)}
	default:
		digests := make([]string, min(len(distinct), maxRemembered))
		for i := range digests {
			digests[i] = objects.Digest(distinct[i].Name)
		}
		in.Memo.Objects = strings.Join(digests, " ")
	}
}

func firstOfEachObject(matches []*objects.Match) []*objects.Match {
	return slices.CompactFunc(slices.Clone(matches), func(a, b *objects.Match) bool { return a.Name == b.Name })
}

// ObjectErr says why the present rule's expressions cannot read its objects, if any does.
func (in *Input) ObjectErr() error {
	if in.rule.object == nil || !in.rule.object.isRead() {
		return nil
	}
	return in.objectErr
}

func (in *Input) object() (expr.Value, error) {
	if len(in.matches) == 0 {
		return nil, in.objectErr
	}
	return in.matches[0].Object, in.objectErr
}

func (in *Input) item() (expr.Value, error) {
	if len(in.matches) == 0 {
		return nil, in.objectErr
	}
	return in.matches[0].Item, in.objectErr
}

func (in *Input) objects() (expr.Value, error) {
	list := []any{}
	for _, match := range firstOfEachObject(in.matches) {
		list = append(list, match.Object)
	}
	return list, in.objectErr
}

func (in *Input) cluster() (expr.Value, error) {
	cluster, err := informers.Get[objects.Cluster](in.Informers, in.rule.cluster)
	if err != nil {
		return nil, err
	}
	return cluster.Get(in.Node.Name)
}

func (in *Input) infraMachine() (expr.Value, error) {
	if in.Machine.Infrastructure == nil {
		return in.machine() // null or unknown, as the Machine is
	}
	scope, err := in.Machine.Infrastructure()
	if err != nil || scope.Name == "" {
		return nil, err
	}
	machines, err := informers.Get[*objects.InfraMachines](in.Informers, in.rule.infraMachine)
	if err != nil {
		return nil, err
	}
	return machines.Get(scope, in.Node.Name)
}
