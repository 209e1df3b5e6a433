package evidence

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/kube"
	"github.com/labelsync/labelsync/services/internal/source/rule/spec"
)

// Success places a Job's completion among others.
type Success struct {
	Completed time.Time `json:"completed"`
	Created   time.Time `json:"created"`
	Name      string    `json:"name"`
}

// Compare orders successes from earliest to latest. Times have whole seconds, so ties are common.
func (s Success) Compare(other Success) int {
	return cmp.Or(s.Completed.Compare(other.Completed), s.Created.Compare(other.Created), cmp.Compare(s.Name, other.Name))
}

// Job is what a jobSucceeded check reads. One that has not succeeded has only its identity.
type Job struct {
	metav1.ObjectMeta
	Success Success
	// JSON is the object, for expressions.
	JSON []byte
	// succeededOn is the Node that the Job vouches for, or empty.
	succeededOn string
}

func trimJob(raw *batchv1.Job, nodeLabel string) *Job {
	job := &Job{ObjectMeta: kube.Identity(raw)}
	complete := slices.IndexFunc(raw.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
	})
	if complete < 0 {
		return job
	}
	completed := cmp.Or(raw.Status.CompletionTime, &raw.Status.Conditions[complete].LastTransitionTime)
	job.Success = Success{Completed: completed.UTC(), Created: raw.CreationTimestamp.UTC(), Name: raw.Name}
	job.succeededOn = raw.Spec.Template.Spec.NodeName
	if nodeLabel != "" {
		job.succeededOn = raw.Labels[nodeLabel]
	}
	raw.ManagedFields, raw.ResourceVersion = nil, ""
	delete(raw.Annotations, corev1.LastAppliedConfigAnnotation)
	job.JSON, _ = json.Marshal(raw) // a Job always encodes
	raw.ResourceVersion = job.ResourceVersion
	return job
}

// jobWatch also holds each Node's latest success past the Job's deletion,
// which may come before a worker has put the result in the Node's record.
type jobWatch struct {
	*kube.Cache[*Job]

	mu     sync.Mutex
	latest map[string]*Job
}

func (j *jobWatch) keep(job *Job) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if kept := j.latest[job.succeededOn]; kept == nil || kept.Success.Compare(job.Success) <= 0 {
		j.latest[job.succeededOn] = job
	}
}

func (w *Watches) watchJobs(ctx context.Context, query spec.Query, rules *readers) *jobWatch {
	jobs, replan, nodes := &jobWatch{latest: map[string]*Job{}}, w.replanner(rules), w.cluster.Nodes
	jobs.Cache = startCache(ctx, w.clients.batch.Jobs(query.Namespace), query.Selector, kube.CacheOptions[*batchv1.Job, *Job]{
		What: "Jobs " + query.String(), Example: &batchv1.Job{},
		Trim:     func(raw *batchv1.Job) *Job { return trimJob(raw, query.NodeLabel) },
		Indexes:  map[string]func(*Job) []string{byNode: func(job *Job) []string { return indexed(job.succeededOn) }},
		OnHealth: w.cluster.Replan.All,
		OnChange: func(before, after *Job, initial bool) {
			job := cmp.Or(after, before)
			if _, exists := nodes.Get(job.succeededOn); exists {
				jobs.keep(job)
			}
			replan(initial, job.succeededOn)
		},
	})
	return jobs
}

// SucceededJobs returns matching Jobs that completed for a Node of that name, the latest among them.
func (w *Watches) SucceededJobs(query spec.Query, node string) ([]*Job, error) {
	if w.unusable != nil {
		return nil, w.unusable
	}
	watch := w.jobs[query].cache
	if err := watch.Err(); err != nil {
		return nil, err
	}
	jobs := watch.ByIndex(byNode, node)
	watch.mu.Lock()
	defer watch.mu.Unlock()
	if kept := watch.latest[node]; kept != nil {
		jobs = append(jobs, kept)
	}
	return jobs, nil
}

// Forget drops what is held for a Node that is long gone.
func (w *Watches) Forget(node string) {
	for _, watch := range w.jobs {
		watch.cache.mu.Lock()
		delete(watch.cache.latest, node)
		watch.cache.mu.Unlock()
	}
}
