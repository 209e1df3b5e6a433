package bench

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/labelsync/labelsync/integration/harness/browser"
	"github.com/labelsync/labelsync/integration/harness/install"
	"github.com/labelsync/labelsync/integration/harness/kube"
)

// BenchmarkView times `labelsync nodes`, and `labelsync ui` from its start to the last byte of its first page,
// beside a bare list in protobuf. It then times a cordon until an open page shows it.
func BenchmarkView(b *testing.B) {
	const rounds, changes = 5, 10
	tab, c := browser.Open(b), largeCluster(b)
	r := c.start(b)
	defer r.stop()
	r.awaitIdle()
	config, err := c.Config(kube.Admin)
	must(b, err)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf
	var list, table, page, change latencies
	timed := func(into *latencies, work func()) {
		began := time.Now()
		work()
		*into = append(*into, time.Since(began))
	}
	var url string
	stop := func() {}
	defer func() { stop() }()
	for range rounds {
		stop()
		timed(&list, func() {
			_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().List(b.Context(), metav1.ListOptions{})
			must(b, err)
		})
		timed(&table, func() {
			result, err := r.installation.Run(b.Context(), install.Invocation{Args: []string{"nodes"}})
			must(b, err)
			checkNames(b, result.Stdout+result.Stderr, "\nnode-", c.nodes)
		})
		timed(&page, func() {
			url, stop, err = r.installation.StartUI(b.Context())
			must(b, err)
			checkNames(b, fetch(b, url), `title="node-`, c.nodes)
		})
	}

	tab.Go(url)
	for i := range changes {
		cordoned := i%2 == 0
		timed(&change, func() {
			_, err := c.Client.CoreV1().Nodes().Patch(b.Context(), nodeName(0), types.MergePatchType, fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, cordoned), metav1.PatchOptions{})
			must(b, err)
			tab.Wait(`document.querySelector(".cells a").className == "fenced"`, fmt.Sprint(cordoned))
		})
	}
	b.Logf("a bare list: %s; nodes: %s; the first page: %s; a change: %s", list, table, page, change)
	atMost(b, "nodes/list", ratio(table.percentile(50), list.percentile(50)), 2)
	atMost(b, "page/list", ratio(page.percentile(50), list.percentile(50)), 2)
	atMost(b, "slowest-change-s", change.percentile(100).Seconds(), 2)
}

func checkNames(b *testing.B, text, before string, nodes int) {
	b.Helper()
	if got := strings.Count(text, before); got < nodes {
		b.Fatalf("%d of %d Nodes are in:\n%.2000s", got, nodes, text)
	}
}

func fetch(b *testing.B, url string) string {
	b.Helper()
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
	must(b, err)
	response, err := http.DefaultClient.Do(request)
	must(b, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(b, err)
	return string(body)
}
