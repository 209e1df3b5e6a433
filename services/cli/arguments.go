package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner"
)

const completionTimeout = 5 * time.Second

// nodeArgument also takes node/NAME, as kubectl prints it.
func nodeArgument(text string) (string, error) {
	name := strings.TrimPrefix(strings.TrimPrefix(text, "nodes/"), "node/")
	return name, inspect.CheckNodeName(name)
}

// completeNode completes a command's one argument with the names of Nodes.
func (s *session) completeNode() cobra.CompletionFunc {
	return s.completion(func(ctx context.Context) ([]string, error) { return s.nodeNames(ctx, nil, nil) })
}

// completion completes a command's one argument.
func (s *session) completion(list func(context.Context) ([]string, error)) cobra.CompletionFunc {
	return s.completeEach(func(ctx context.Context, _ *cobra.Command, args []string) ([]string, error) {
		if len(args) > 0 {
			return nil, nil
		}
		return list(ctx)
	})
}

// sourceResources has the objects behind a kind of source, if it has any.
var sourceResources = map[plan.SourceKind][]schema.GroupVersionResource{
	plan.Rule:     {v1alpha1.GroupVersion.WithResource("noderules")},
	plan.NodeGate: {v1alpha1.GroupVersion.WithResource("nodegates")},
	plan.Machine:  inspect.ClusterAPIVersions("machines"),
}

// sourceArgument returns the zero source, which stands for all, if there is no argument.
func sourceArgument(args []string) (plan.SourceID, error) {
	if len(args) == 0 {
		return plan.SourceID{}, nil
	}
	kind, name, _ := strings.Cut(args[0], "/")
	// kubectl prints noderule.labelsync.io/NAME.
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	id := plan.SourceID{Kind: plan.SourceKind(strings.TrimPrefix(kind, "node")), Name: name}
	parts, expected := strings.Split(name, "/"), 1
	if id.Kind == plan.Machine {
		expected = 2
	}
	if !planner.Serves(id.Kind) || len(parts) != expected || slices.Contains(parts, "") || strings.ContainsAny(name, " \t") {
		return id, fmt.Errorf("%q is not a source: expected rule/NAME, gate/NAME, sender/NAME or machine/NAMESPACE/NAME", args[0])
	}
	return id, nil
}

// sourceObjects lists the sources of one kind that exist as objects.
func (s *session) sourceObjects(ctx context.Context, kind plan.SourceKind) (sources []string, err error) {
	for _, resource := range sourceResources[kind] {
		var names []string
		if names, err = s.home.Names(ctx, resource); apierrors.IsNotFound(err) {
			continue
		}
		for _, name := range names {
			sources = append(sources, plan.SourceID{Kind: kind, Name: name}.String())
		}
		return sources, err
	}
	return nil, nil
}

// sourcesOnNodes lists the sources that the Nodes' records or the watcher's summary name.
func (s *session) sourcesOnNodes(ctx context.Context, found *inspect.Installation) []string {
	var sources []string
	records, _ := s.inspector.Records(ctx, found.Instance) // in a fleet without --cluster, the summary must do
	for _, record := range records {
		for _, source := range record.Sources {
			sources = append(sources, source.String())
		}
	}
	for _, cluster := range found.State.Summary.Clusters {
		for _, report := range cluster.Reports {
			sources = append(sources, report.Source.String())
		}
	}
	slices.Sort(sources)
	return slices.DeleteFunc(slices.Compact(sources), func(source string) bool { return !strings.Contains(source, "/") })
}

// completeSource completes with what list makes of the installation.
func (s *session) completeSource(list func(context.Context, *inspect.Installation) []string) cobra.CompletionFunc {
	return s.completion(func(ctx context.Context) ([]string, error) {
		found, err := s.installation(ctx)
		if err != nil {
			return nil, err
		}
		return list(ctx, found), nil
	})
}

func (s *session) allSources(ctx context.Context, found *inspect.Installation) []string {
	rules, _ := s.sourceObjects(ctx, plan.Rule)
	gates, _ := s.sourceObjects(ctx, plan.NodeGate)
	return slices.Concat(rules, gates, s.sourcesOnNodes(ctx, found))
}
