package check

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/expr"
	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/source/rule/informers"
)

// A quarter of the record.
const maxJobBytes = 16 << 10

// JobSucceeded holds once such a Job has completed for the Node.
type JobSucceeded struct {
	workloads
	// nodeLabel is the Job's label that names the Node, if any.
	nodeLabel string
}

func compileJobSucceeded(c *Compiler, path *field.Path, stated v1alpha1.BasicCheck) Check {
	if stated.JobSucceeded == nil {
		return nil
	}
	if c.job != nil {
		c.Invalid(path, "at most one check may be jobSucceeded")
	}
	c.job = &JobSucceeded{c.workloads(path, stated.JobSucceeded.Namespace, stated.JobSucceeded.Selector), stated.JobSucceeded.NodeLabel}
	if c.job.nodeLabel != "" {
		c.Validate(path.Child("nodeLabel"), c.job.nodeLabel, validation.IsQualifiedName)
	}
	return *c.job
}

func (j JobSucceeded) String() string              { return "a Job " + j.describe() + " has succeeded" }
func (j JobSucceeded) Informers() []informers.Spec { return []informers.Spec{j} }
func (JobSucceeded) KubeletInputs() []string       { return []string{"the status of its Pods"} }
func (j JobSucceeded) Warnings() []string          { return j.warnings(j) }

// Evaluate has only to read what findJob found, before any check ran, for expressions too.
func (JobSucceeded) Evaluate(in *Input) Result {
	return Result{Holds: in.Memo.Job != nil, Err: in.jobErr}
}

// Success places a Job's completion among others.
type Success struct {
	Completed time.Time `json:"completed"`
	Created   time.Time `json:"created"`
	Name      string    `json:"name"`
}

// compare orders successes from earliest to latest. Times have whole seconds, so ties are common.
func (s Success) compare(other Success) int {
	return cmp.Or(s.Completed.Compare(other.Completed), s.Created.Compare(other.Created), cmp.Compare(s.Name, other.Name))
}

// JobResult is the latest success, as the record keeps it.
type JobResult struct {
	Success
	// Object is the parts of the Job that are always kept, and those that the rule reads.
	Object json.RawMessage `json:"object"`
}

// findJob brings the memo's result up to date. A remembered success stands
// while Jobs cannot be read, and only then is the error returned.
func (in *Input) findJob(rule *Compiled) error {
	if rule.job == nil || in.Memo.Job != nil && !rule.job.matches(in.Memo.Job, in.Node.Name) {
		in.Memo.Job = nil
	}
	if rule.job == nil {
		return nil
	}
	jobs, err := informers.Get[indexed[*Job]](in.Informers, *rule.job)
	if err != nil && in.Memo.Job == nil {
		in.jobErr = err
		return nil
	}
	if err != nil {
		return err
	}
	var latest *Job
	for _, job := range jobs.ByIndex(byNode, in.Node.Name) {
		if !job.success.Created.Before(in.NamedSince) && (latest == nil || job.success.compare(latest.success) > 0) {
			latest = job
		}
	}
	if latest == nil || in.Memo.Job != nil && in.Memo.Job.compare(latest.success) > 0 {
		return nil
	}
	var object json.RawMessage
	if object, in.jobErr = latest.excerpt(rule.Programs); in.jobErr == nil {
		in.Memo.Job = &JobResult{Success: latest.success, Object: object}
	}
	return nil
}

// matches reports whether a remembered Job still counts, after any edit to the rule.
func (j JobSucceeded) matches(result *JobResult, node string) bool {
	var job metav1.PartialObjectMetadata
	selector, err := labels.Parse(j.selector)
	return err == nil && json.Unmarshal(result.Object, &job) == nil &&
		(j.namespace == "" || j.namespace == job.Namespace) && selector.Matches(labels.Set(job.Labels)) &&
		(j.nodeLabel == "" || job.Labels[j.nodeLabel] == node)
}

var alwaysKept = []expr.Path{
	{VarJob, "metadata", "name"}, {VarJob, "metadata", "namespace"}, {VarJob, "metadata", "labels"},
	{VarJob, "status", "completionTime"},
}

func (j *Job) excerpt(programs []*expr.Program) (json.RawMessage, error) {
	whole, err := expr.FromJSON(j.JSON)
	if err != nil {
		return nil, err
	}
	from, to := map[string]any{VarJob: whole}, map[string]any{}
	for _, path := range alwaysKept {
		copyPath(from, to, path)
	}
	for _, program := range programs {
		for _, path := range program.Reads() {
			copyPath(from, to, path)
		}
	}
	object, err := json.Marshal(to[VarJob])
	if len(object) > maxJobBytes {
		return nil, fmt.Errorf("the parts of the Job %s/%s that the rule reads are over %d KiB: read less of `job`", j.Namespace, j.Name, maxJobBytes>>10)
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

func (j JobSucceeded) Start(ctx context.Context, cluster *informers.Cluster) (informers.Informer, error) {
	client, err := batchclient.NewForConfig(kube.Protobuf(cluster.Config))
	if err != nil {
		return nil, err
	}
	jobs := &jobInformer{latest: map[string]*Job{}}
	list, watch := kube.ListWatch(client.Jobs(j.namespace), metav1.ListOptions{LabelSelector: j.selector})
	jobs.Cache = kube.StartCache(ctx, kube.CacheOptions[*batchv1.Job, *Job]{
		What: "Jobs " + j.describe(), Example: &batchv1.Job{}, List: list, Watch: watch, Trim: j.trim,
		Indexes:  map[string]func(*Job) []string{byNode: func(job *Job) []string { return nodeIndex(job.succeededOn) }},
		OnHealth: cluster.Replan.All,
		OnChange: func(before, after *Job, initial bool) {
			job := cmp.Or(after, before)
			if _, exists := cluster.Nodes.Get(job.succeededOn); exists {
				jobs.keep(job)
			}
			cluster.Changed(job.succeededOn, initial)
		},
	})
	return jobs, nil
}

// Job is what jobSucceeded reads. One that has not succeeded has only its identity.
type Job struct {
	metav1.ObjectMeta
	// JSON is the object, for expressions.
	JSON    []byte
	success Success
	// succeededOn is the Node that the Job counts for, or empty.
	succeededOn string
}

func (j JobSucceeded) trim(raw *batchv1.Job) *Job {
	job := &Job{ObjectMeta: kube.Identity(raw)}
	complete := slices.IndexFunc(raw.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
	})
	if complete < 0 {
		return job
	}
	completed := cmp.Or(raw.Status.CompletionTime, &raw.Status.Conditions[complete].LastTransitionTime)
	job.success = Success{Completed: completed.UTC(), Created: raw.CreationTimestamp.UTC(), Name: raw.Name}
	job.succeededOn = raw.Spec.Template.Spec.NodeName
	if j.nodeLabel != "" {
		job.succeededOn = raw.Labels[j.nodeLabel]
	}
	raw.ManagedFields, raw.ResourceVersion = nil, ""
	delete(raw.Annotations, corev1.LastAppliedConfigAnnotation)
	job.JSON, _ = json.Marshal(raw) // a Job always encodes
	raw.ResourceVersion = job.ResourceVersion
	return job
}

// jobInformer also holds each Node's latest success past the Job's deletion,
// which may come before a worker has put the result in the Node's record.
type jobInformer struct {
	*kube.Cache[*Job]

	mu     sync.Mutex
	latest map[string]*Job
}

func (i *jobInformer) keep(job *Job) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if kept := i.latest[job.succeededOn]; kept == nil || kept.success.compare(job.success) <= 0 {
		i.latest[job.succeededOn] = job
	}
}

func (i *jobInformer) ByIndex(index, node string) []*Job {
	jobs := i.Cache.ByIndex(index, node)
	i.mu.Lock()
	defer i.mu.Unlock()
	if kept := i.latest[node]; kept != nil {
		jobs = append(jobs, kept)
	}
	return jobs
}

// Forget implements informers.Forgetter.
func (i *jobInformer) Forget(node string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.latest, node)
}
