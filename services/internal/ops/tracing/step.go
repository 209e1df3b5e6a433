package tracing

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/labelsync/labelsync/services/internal/plan"
)

const header = "traceparent"

// Step is one piece of work, such as a write. It may serve several events, and
// has a span in the trace of each.
type Step struct {
	tracer     trace.Tracer
	name       string
	kind       trace.SpanKind
	began      time.Time
	attributes []attribute.KeyValue
	spans      []trace.Span
}

// Receive begins the gateway's step.
func (t Tracer) Receive(sender string) *Step {
	return t.begin("receive event", trace.SpanKindServer, attribute.String("labelsync.sender", sender))
}

// Queue begins the watcher's step.
func (t Tracer) Queue(cluster, node string) *Step {
	return t.begin("queue Node", trace.SpanKindProducer, nodeAttributes(cluster, node)...)
}

// Write begins the worker's step.
func (t Tracer) Write(cluster, node string) *Step {
	return t.begin("write Node", trace.SpanKindConsumer, nodeAttributes(cluster, node)...)
}

func (t Tracer) begin(name string, kind trace.SpanKind, attributes ...attribute.KeyValue) *Step {
	return &Step{tracer: t.tracer, name: name, kind: kind, began: time.Now(), attributes: attributes}
}

func nodeAttributes(cluster, node string) []attribute.KeyValue {
	attributes := []attribute.KeyValue{attribute.String("k8s.node.name", node)}
	if cluster != "" {
		attributes = append(attributes, attribute.String("k8s.cluster.name", cluster))
	}
	return attributes
}

// Join adds the step to the cause's trace, or to a new one, and returns the cause
// with this step as the parent of later ones.
func (s *Step) Join(cause plan.Cause) plan.Cause {
	if s.tracer == nil {
		return cause
	}
	carrier := propagation.MapCarrier{header: cause.TraceParent}
	ctx, span := s.tracer.Start(propagation.TraceContext{}.Extract(context.Background(), carrier), s.name,
		trace.WithTimestamp(s.began), trace.WithSpanKind(s.kind), trace.WithAttributes(s.attributes...),
		trace.WithAttributes(attribute.String("cloudevents.event_source", cause.Source), attribute.String("cloudevents.event_id", cause.ID)))
	s.spans = append(s.spans, span)
	propagation.TraceContext{}.Inject(ctx, carrier)
	cause.TraceParent = carrier[header]
	return cause
}

// EndFor joins the trace behind each change once, and ends the step. changes is
// called only if traces are on. A restore is left out: its cause is drift, perhaps
// days after the event.
func (s *Step) EndFor(changes func() []plan.Change, err error) {
	if s.tracer == nil {
		return
	}
	joined := map[string]bool{"": true}
	for _, change := range changes() {
		if change.Action != plan.Restore && !joined[change.Cause.TraceParent] {
			joined[change.Cause.TraceParent] = true
			s.Join(change.Cause)
		}
	}
	s.End(err)
}

// End ends every span of the step, as failed unless err is nil.
func (s *Step) End(err error) {
	for _, span := range s.spans {
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}
}
