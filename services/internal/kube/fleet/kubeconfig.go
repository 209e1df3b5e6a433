package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/labelsync/labelsync/services/internal/kube"
)

// ErrNoCredentials means that a Cluster's Secret is missing or cannot be used,
// as opposed to one that cannot be read just now.
var ErrNoCredentials = errors.New("no usable kubeconfig")

// Config reaches the workload cluster NAMESPACE/NAME through its Secret in the management cluster.
func Config(ctx context.Context, management *rest.Config, cluster string) (*rest.Config, error) {
	secrets, err := corev1client.NewForConfig(kube.Protobuf(management))
	if err != nil {
		return nil, err
	}
	text, err := readKubeconfig(ctx, secrets, cluster)
	if err != nil {
		return nil, err
	}
	return parseKubeconfig(cluster, text)
}

// readKubeconfig looks only in the Cluster's own namespace, so one tenant cannot supply another's credentials.
func readKubeconfig(ctx context.Context, secrets corev1client.SecretsGetter, cluster string) ([]byte, error) {
	namespace, name, _ := strings.Cut(cluster, "/")
	if namespace == "" || name == "" {
		return nil, fmt.Errorf("%q is not a Cluster's NAMESPACE/NAME", cluster)
	}
	secret, err := secrets.Secrets(namespace).Get(ctx, name+"-kubeconfig", metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, unusable(cluster, "it does not exist")
	case err != nil:
		return nil, fmt.Errorf("reading the Secret %s-kubeconfig: %w", cluster, kube.WithoutURL(err))
	case len(secret.Data["value"]) == 0:
		return nil, unusable(cluster, `it has no key "value"`)
	}
	return secret.Data["value"], nil
}

func unusable(cluster, why string) error {
	return fmt.Errorf("%w in the Secret %s-kubeconfig: %s", ErrNoCredentials, cluster, why)
}

func parseKubeconfig(cluster string, text []byte) (*rest.Config, error) {
	loaded, err := clientcmd.Load(text)
	if err != nil {
		// The parser's message may quote a credential.
		return nil, unusable(cluster, "it is not a kubeconfig in YAML or JSON")
	}
	if field := unsafeField(loaded); field != "" {
		return nil, unusable(cluster, "it has "+field+", which would run a program or read a file where labelsync runs; put the credentials inline")
	}
	config, err := clientcmd.NewDefaultClientConfig(*loaded, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return nil, unusable(cluster, err.Error())
	}
	return kube.Tune(config), nil
}

// unsafeField looks at unused users and clusters too, so that no choice of context matters.
func unsafeField(config *clientcmdapi.Config) string {
	for _, user := range config.AuthInfos {
		switch {
		case user.Exec != nil:
			return "exec"
		case user.AuthProvider != nil:
			return "auth-provider"
		case user.TokenFile != "":
			return "the file path tokenFile"
		case user.ClientCertificate != "":
			return "the file path client-certificate"
		case user.ClientKey != "":
			return "the file path client-key"
		}
	}
	for _, cluster := range config.Clusters {
		if cluster.CertificateAuthority != "" {
			return "the file path certificate-authority"
		}
	}
	return ""
}
