package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/labelsync/labelsync/services/cli/output"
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
