package cli

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/claim/sender"
)

// tokenPrefix lets people and secret scanners tell what a stray token is.
const tokenPrefix = "lsync_"

type newToken struct {
	Name        string `json:"name"`
	Token       string `json:"token"`
	TokenSHA256 string `json:"tokenSHA256"`
}

func tokenCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "token [SENDER]", GroupID: setUpGroup, Args: arguments(0, 1),
		Short: "Make a token, and print its entry for the senders file",
		Long: "Make a random token, and print it with its entry for the senders file.\n" +
			"It needs no cluster, and stores nothing: the token is shown only this once.",
		RunE: s.run(func(_ context.Context, args []string) error {
			made := newToken{Name: "my-sender", Token: tokenPrefix + rand.Text()}
			if len(args) > 0 {
				made.Name = args[0]
			}
			if err := sender.ValidateNewName(made.Name); err != nil {
				return err
			}
			made.TokenSHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(made.Token)))
			return s.show(made, func() { made.print(s.out) })
		}),
	}
}

func (t newToken) print(out *output.Printer) {
	for _, line := range []string{
		"Give this token to the sender. It is not shown again.",
		"",
		"  " + t.Token,
		"",
		"Add this entry to the senders file, and list the keys that it may set.",
		"",
		"senders:",
		"  - name: " + t.Name,
		"    tokenSHA256: " + t.TokenSHA256,
		`    labels: []   # such as ["example.com/*"]`,
		"    annotations: []",
		"    taints: []",
	} {
		out.Linef(output.Plain, "%s", line)
	}
}
