package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/services/internal/kube/remote"
)

const (
	// natsUser is the chart's user for commands, and its key in the chart's Secret.
	natsUser = "cli"
	// passwordVariable, in the chart's NATS container, refers to that key.
	passwordVariable = "SECRET_CLI"
	// EmbeddedURLCommand prints the address of the embedded NATS beside it.
	EmbeddedURLCommand = "nats-url"

	forwardTimeout = 5 * time.Second
)

// podRoute is a way to a NATS in the cluster's Pods, through the API server.
type podRoute struct {
	// urls have Pods' names for hosts, and hold the credentials.
	urls []string
	// needs are the rights that the route takes, as far as they are known.
	needs []permission
}

// isChartNATS reports whether the watcher's servers are those of the chart's StatefulSet.
func isChartNATS(instance string, urls []string) bool {
	name := chartName(instance, natsComponent)
	return len(urls) > 0 && urls[0] == "nats://"+name+"-0."+name+":4222"
}

// routeToChartNATS reads the password from the Secret that the servers themselves use.
func (s *session) routeToChartNATS(ctx context.Context) (route podRoute, err error) {
	namespace, secretName := s.found.Namespace, chartName(s.found.Instance, natsComponent)
	pods, err := s.runningPods(ctx, natsComponent)
	for _, pod := range pods {
		for _, container := range pod.Spec.Containers {
			for _, variable := range container.Env {
				if variable.Name == passwordVariable && variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
					secretName = variable.ValueFrom.SecretKeyRef.Name
				}
			}
		}
	}
	route.needs = append(forwardingRights(namespace), permission{resource: "secrets", verbs: []string{"get"}, namespace: namespace, name: secretName})
	if err != nil {
		return route, err
	}
	secret, err := s.home.Client.CoreV1().Secrets(namespace).Get(ctx, secretName, metav1.GetOptions{})
	if err != nil {
		return route, s.home.Failed("reading the Secret "+namespace+"/"+secretName, err)
	}
	password := string(secret.Data[natsUser])
	if password == "" {
		return route, fmt.Errorf("the Secret %s/%s has no key %s", namespace, secretName, natsUser)
	}
	for _, pod := range pods {
		address := url.URL{Scheme: "nats", User: url.UserPassword(natsUser, password), Host: pod.Name + ":4222"}
		// A comma would end the URL in a list.
		route.urls = append(route.urls, strings.ReplaceAll(address.String(), ",", "%2C"))
	}
	return route, nil
}

// routeToEmbeddedNATS asks the Pod for the port and token, which it chooses at each start.
func (s *session) routeToEmbeddedNATS(ctx context.Context) (route podRoute, err error) {
	route.needs = append(forwardingRights(s.found.Namespace), permission{resource: "pods/exec", verbs: []string{"create"}, namespace: s.found.Namespace})
	pods, err := s.runningPods(ctx, allComponent)
	if err != nil {
		return route, err
	}
	name := pods[0].Name
	printed, err := s.remotePod(name).Output(ctx, "labelsync", "labelsync", EmbeddedURLCommand)
	if err != nil {
		return route, s.home.Failed("asking the Pod "+name+" for the address", err)
	}
	address, err := url.Parse(strings.TrimSpace(printed))
	if err != nil || address.Port() == "" {
		// What it printed is not shown, as it may hold the token.
		return route, fmt.Errorf("the Pod %s gave no address", name)
	}
	address.Host = net.JoinHostPort(name, address.Port())
	route.urls = []string{address.String()}
	return route, nil
}

func forwardingRights(namespace string) []permission {
	return []permission{
		{resource: "pods", verbs: []string{"list"}, namespace: namespace},
		{resource: "pods/portforward", verbs: []string{"create"}, namespace: namespace},
	}
}

var errNoPodRuns = errors.New("none of its Pods is running")

// runningPods leaves out those that are not Ready if any is, as a forward to a dead Node only times out.
func (s *session) runningPods(ctx context.Context, component string) ([]corev1.Pod, error) {
	list, err := s.home.Client.CoreV1().Pods(s.found.Namespace).List(ctx, chartObjects(s.found.Instance, component))
	if err != nil {
		return nil, s.home.Failed("listing Pods", err)
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
	if slices.ContainsFunc(pods, podIsReady) {
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !podIsReady(pod) })
	}
	if len(pods) == 0 {
		return nil, errNoPodRuns
	}
	return pods, nil
}

func (s *session) remotePod(name string) remote.Pod {
	return remote.Pod{Config: s.home.Config, Client: s.home.Client, Namespace: s.found.Namespace, Name: name}
}

// podDialer dials POD:PORT until ctx ends.
func (s *session) podDialer(ctx context.Context) func(address string) (net.Conn, error) {
	return func(address string) (net.Conn, error) {
		name, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
		defer cancel()
		conn, err := s.remotePod(name).Dial(ctx, port)
		if err != nil {
			return nil, fmt.Errorf("forwarding a port of the Pod %s: %w", name, err)
		}
		return conn, nil
	}
}

// routeErr names all the rights that are missing, so that one request to an administrator is enough.
func (s *session) routeErr(ctx context.Context, route podRoute, cause error) error {
	var lacks, grants []string
	user := ""
	for _, needed := range route.needs {
		if missing, _ := s.missingVerbs(ctx, "", needed); len(missing) > 0 {
			if user == "" {
				user = s.operator(ctx)
			}
			lacks = append(lacks, strings.TrimSpace(strings.Join(missing, ", ")+" "+needed.resource+" "+needed.name))
			grants = append(grants, grantCommands(user, needed, missing))
		}
	}
	failure := "NATS cannot be reached in the namespace " + s.found.Namespace
	switch {
	case len(lacks) > 0:
		return fmt.Errorf("%s: %s may not %s there\n%s", failure, user, strings.Join(lacks, ", nor "), strings.Join(grants, " && "))
	case errors.Is(cause, errNoPodRuns):
		return fmt.Errorf("%s: %w\nsee why with: kubectl describe pods --namespace %s --selector %s", failure, cause, s.found.Namespace, chartObjects(s.found.Instance, "").LabelSelector)
	default:
		return fmt.Errorf("%s: %w\n%s", failure, cause, natsAdvice)
	}
}
