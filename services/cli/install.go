package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/labelsync/labelsync/deploy/crds"
	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/kube"
)

type installedCRD struct {
	Name string `json:"name"`
	// Result is created, configured or unchanged.
	Result string `json:"result"`
}

type installAnswer struct {
	CRDs []installedCRD `json:"crds"`
}

func installCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use: "install", GroupID: setUpGroup, Args: arguments(0, 0),
		Short:   "Apply labelsync's CRDs, or bring them up to date",
		Long:    "Apply the CRDs of this version, and wait until they can be used. It starts no service, and changes no Node.",
		Example: "  labelsync install\n  labelsync doctor",
		RunE:    s.run(func(ctx context.Context, _ []string) error { return s.install(ctx) }),
	}
}

func (s *session) install(ctx context.Context) error {
	client, wanted, err := s.ownCRDs()
	if err != nil {
		return err
	}
	var answer installAnswer
	for _, crd := range wanted {
		result, err := applyCRD(ctx, client, crd)
		if err != nil {
			return s.home.Failed("applying the CRD "+crd.GetName(), err)
		}
		answer.CRDs = append(answer.CRDs, installedCRD{crd.GetName(), result})
	}
	return s.show(answer, func() {
		table := output.NewTable("CRD", "RESULT")
		for _, crd := range answer.CRDs {
			table.Row(output.Plain, crd.Name, crd.Result)
		}
		s.out.Table(table)
	})
}

// ownCRDs returns the CRDs in this binary, and a client for those in the cluster.
func (s *session) ownCRDs() (dynamic.ResourceInterface, []*unstructured.Unstructured, error) {
	home, err := s.homeServer()
	if err != nil {
		return nil, nil, err
	}
	client, err := dynamic.NewForConfig(home.Bounded())
	if err != nil {
		return nil, nil, err
	}
	names, _ := fs.Glob(crds.Files, "*.yaml")
	wanted := make([]*unstructured.Unstructured, len(names))
	for i, name := range names {
		text, err := crds.Files.ReadFile(name)
		if err == nil {
			err = yaml.Unmarshal(text, &wanted[i])
		}
		if err != nil {
			return nil, nil, fmt.Errorf("reading the built-in %s: %w", name, err)
		}
	}
	return client.Resource(kube.CRDResource), wanted, nil
}

func applyCRD(ctx context.Context, client dynamic.ResourceInterface, crd *unstructured.Unstructured) (result string, err error) {
	before, err := client.Get(ctx, crd.GetName(), metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	if err == nil && before.GetDeletionTimestamp() != nil {
		return "", errors.New("it is being deleted: wait until it is gone, then try again")
	}
	after, err := client.Apply(ctx, crd.GetName(), crd, metav1.ApplyOptions{FieldManager: "labelsync-install", Force: true})
	switch {
	case err != nil:
		return "", err
	case before == nil:
		result = "created"
	case before.GetGeneration() == after.GetGeneration():
		result = "unchanged"
	default:
		result = "configured"
	}
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, inspect.RequestTimeout, true, func(ctx context.Context) (bool, error) {
		current, err := client.Get(ctx, crd.GetName(), metav1.GetOptions{})
		return err == nil && kube.IsEstablished(current), err
	})
	if err != nil {
		return "", fmt.Errorf("waiting for it to be established: %w", err)
	}
	return result, nil
}
