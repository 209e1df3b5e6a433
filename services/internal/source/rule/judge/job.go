package judge

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/source/rule/evidence"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// A quarter of the record.
const maxJobBytes = 16 << 10

// jobResult is the latest success, as the record keeps it.
type jobResult struct {
	evidence.Success
	// Object is the parts of the Job that are always kept, and those that the rule reads.
	Object json.RawMessage `json:"object"`
}

var alwaysKept = []expr.Path{
	{spec.VarJob, "metadata", "name"}, {spec.VarJob, "metadata", "namespace"}, {spec.VarJob, "metadata", "labels"},
	{spec.VarJob, "status", "completionTime"},
}

// findJob brings the memo's result up to date. A remembered success stands while Jobs cannot be read.
func (h *hearing) findJob() {
	if h.rule.Job == nil || h.memo.Job != nil && !h.memo.Job.answers(*h.rule.Job, h.Node.Name) {
		h.memo.Job = nil
	}
	if h.rule.Job == nil {
		return
	}
	jobs, err := h.Evidence.SucceededJobs(*h.rule.Job, h.Node.Name)
	if err != nil && h.memo.Job == nil {
		h.jobErr = err
	} else if err != nil {
		h.report(err)
		h.fail(err)
	}
	var latest *evidence.Job
	for _, job := range jobs {
		if !job.Success.Created.Before(h.NamedSince) && (latest == nil || job.Success.Compare(latest.Success) > 0) {
			latest = job
		}
	}
	if latest == nil || h.memo.Job != nil && h.memo.Job.Compare(latest.Success) > 0 {
		return
	}
	object, err := excerpt(latest, h.rule)
	if h.jobErr = err; err == nil {
		h.memo.Job = &jobResult{Success: latest.Success, Object: object}
	}
}

// answers reports whether the Job still matches, after any edit to the rule.
func (r *jobResult) answers(query spec.Query, node string) bool {
	var job metav1.PartialObjectMetadata
	selector, err := labels.Parse(query.Selector)
	return err == nil && json.Unmarshal(r.Object, &job) == nil &&
		(query.Namespace == "" || query.Namespace == job.Namespace) && selector.Matches(labels.Set(job.Labels)) &&
		(query.NodeLabel == "" || job.Labels[query.NodeLabel] == node)
}

func excerpt(job *evidence.Job, rule *spec.Rule) (json.RawMessage, error) {
	whole, err := expr.FromJSON(job.JSON)
	if err != nil {
		return nil, err
	}
	from, to := map[string]any{spec.VarJob: whole}, map[string]any{}
	for _, path := range alwaysKept {
		copyPath(from, to, path)
	}
	for _, program := range rule.Programs() {
		for _, path := range program.Reads() {
			copyPath(from, to, path)
		}
	}
	object, err := json.Marshal(to[spec.VarJob])
	if len(object) > maxJobBytes {
		return nil, fmt.Errorf("the parts of the Job %s/%s that the rule reads are over %d KiB: read less of `job`", job.Namespace, job.Name, maxJobBytes>>10)
	}
	return object, err
}

func copyPath(from, to map[string]any, path expr.Path) {
	value, found := from[path[0]]
	if !found {
		return
	}
	inner, isObject := value.(map[string]any)
	if !isObject || len(path) == 1 {
		to[path[0]] = value
		return
	}
	innerCopy, started := to[path[0]].(map[string]any)
	if !started {
		innerCopy = map[string]any{}
		to[path[0]] = innerCopy
	}
	copyPath(inner, innerCopy, path[1:])
}
