package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/planner"
)

const completionTimeout = 5 * time.Second

// nodeArgument also takes node/NAME, as kubectl prints it.
func nodeArgument(text string) (string, error) {
	name := strings.TrimPrefix(strings.TrimPrefix(text, "nodes/"), "node/")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("%q is not a Node's name: expected lower-case letters, digits, '-' and '.'", text)
	}
	return name, nil
}

// completeNode completes a command's one argument with the names of Nodes.
func (s *session) completeNode() cobra.CompletionFunc {
	return s.completion(func(ctx context.Context) ([]string, error) {
		server, err := s.nodeServer(ctx)
		if err != nil {
			return nil, err
		}
		return server.Names(ctx, corev1.SchemeGroupVersion.WithResource("nodes"))
	})
}

func (s *session) completion(list func(context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 || s.begin(command) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer s.end()
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		names, _ := list(ctx) // a shell has no place to show an error
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || output.Safe(name) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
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
		sources := list(ctx, found)
		slices.Sort(sources)
		return slices.Compact(sources), nil
	})
}

func (s *session) allSources(ctx context.Context, found *inspect.Installation) []string {
	rules, _ := s.sourceObjects(ctx, plan.Rule)
	gates, _ := s.sourceObjects(ctx, plan.NodeGate)
	return slices.Concat(rules, gates, s.sourcesOnNodes(ctx, found))
}
