package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/claim/claimstore"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// candidates lists what may be typed next. args are the command's so far.
type candidates func(ctx context.Context, command *cobra.Command, args []string) ([]string, error)

// completeEach completes a flag, or any of several arguments.
func (s *session) completeEach(list candidates) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if s.begin(command) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer s.end()
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		names, _ := list(ctx, command, args) // a shell has no place to show an error
		slices.Sort(names)
		return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
			return name == "" || !strings.HasPrefix(name, typed) || output.Safe(name) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// addCompletions goes by the names of the command's flags, which mean the same in every command.
func (s *session) addCompletions(command *cobra.Command) {
	byFlag := map[string]candidates{"context": s.contextNames, "cluster": s.clusterNames, "node": s.nodeNames, "sender": s.senderNames, "source": s.sourceNames}
	switch command.Name() {
	case "override":
		for _, kind := range []plan.Kind{plan.Taint, plan.Label, plan.Annotation} {
			byFlag[string(kind)] = s.overridableKeys(kind)
		}
	case "release":
		command.ValidArgsFunction = s.completeEach(s.claimNames)
	case "set":
		command.ValidArgsFunction = s.completion(func(ctx context.Context) ([]string, error) { return s.claimNames(ctx, command, nil) })
	}
	for name, list := range byFlag {
		_ = command.RegisterFlagCompletionFunc(name, s.completeEach(list)) // it fails for a flag that the command lacks or inherits
	}
}

func (s *session) contextNames(context.Context, *cobra.Command, []string) ([]string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.kubeconfig
	config, err := rules.Load()
	if err != nil {
		return nil, err
	}
	return slices.Collect(maps.Keys(config.Contexts)), nil
}

func (s *session) clusterNames(ctx context.Context, _ *cobra.Command, _ []string) (names []string, err error) {
	found, err := s.installation(ctx)
	if err != nil {
		return nil, err
	}
	for _, cluster := range found.State.Summary.Clusters {
		names = append(names, cluster.Name)
	}
	return names, nil
}

func (s *session) nodeNames(ctx context.Context, _ *cobra.Command, _ []string) ([]string, error) {
	server, err := s.nodeServer(ctx)
	if err != nil {
		return nil, err
	}
	return server.Names(ctx, corev1.SchemeGroupVersion.WithResource("nodes"))
}

func (s *session) sourceNames(ctx context.Context, _ *cobra.Command, _ []string) ([]string, error) {
	found, err := s.installation(ctx)
	if err != nil {
		return nil, err
	}
	return s.allSources(ctx, found), nil
}

// knownClaims are those in NATS or, without it, those on Nodes.
func (s *session) knownClaims(ctx context.Context) (claims []plan.SourceID, err error) {
	found, err := s.installation(ctx)
	if err != nil {
		return nil, err
	}
	if conn, err := s.optionalNATS(ctx); err == nil {
		stored, err := claimstore.NewReader(conn).List(ctx, claimstore.Query{Cluster: s.cluster})
		for _, status := range stored {
			claims = append(claims, plan.SourceID{Kind: plan.Sender, Name: status.Sender, Claim: status.Name})
		}
		return claims, err
	}
	records, err := s.inspector.Records(ctx, found.Instance)
	for _, record := range records {
		for _, source := range record.Sources {
			if source.Kind == plan.Sender {
				claims = append(claims, source.SourceID)
			}
		}
	}
	return claims, err
}

func (s *session) senderNames(ctx context.Context, _ *cobra.Command, _ []string) (names []string, err error) {
	claims, err := s.knownClaims(ctx)
	for _, id := range claims {
		names = append(names, id.Name)
	}
	return names, err
}

func (s *session) claimNames(ctx context.Context, command *cobra.Command, args []string) (names []string, err error) {
	claims, err := s.knownClaims(ctx)
	for _, id := range claims {
		if id.Name == command.Flag("sender").Value.String() && !slices.Contains(args, id.Claim) {
			names = append(names, id.Claim)
		}
	}
	return names, err
}

// overridableKeys are those on the named Node, and those that an override keeps off it.
func (s *session) overridableKeys(kind plan.Kind) candidates {
	return func(ctx context.Context, _ *cobra.Command, args []string) (names []string, err error) {
		server, err := s.nodeServer(ctx)
		if err != nil || len(args) == 0 {
			return nil, err
		}
		name, err := nodeArgument(args[0])
		if err != nil {
			return nil, err
		}
		node, err := server.Node(ctx, name)
		if err != nil {
			return nil, err
		}
		var keys []plan.Key
		for _, entry := range plan.Entries(node) {
			keys = append(keys, entry.Key)
		}
		for name := range node.Annotations {
			keys = append(keys, plan.AnnotationKey(name))
		}
		for _, override := range plan.ReadRecord(node, s.found.Instance, "").Overrides {
			keys = append(keys, override.Key)
		}
		for _, key := range keys {
			if key.Kind == kind && plan.ValidateKey(plan.Operator, key) == nil {
				names = append(names, strings.TrimSuffix(key.Name+":"+string(key.Effect), ":"))
			}
		}
		return names, nil
	}
}
