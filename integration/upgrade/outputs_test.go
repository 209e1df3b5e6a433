package upgrade_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/integration/harness"
	"github.com/labelsync/labelsync/integration/harness/fixture"
	"github.com/labelsync/labelsync/integration/harness/install"
)

// outputs is the shape of what one version shows to programs.
type outputs struct {
	// commands were run with -o json, and printed fields.
	commands, fields []string
	// metrics were scraped, and had series.
	metrics, series []string
}

// Both versions go through the same steps, so each must show what the other does.
func TestReleasedMetricsAndJSONFieldsRemain(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released, today version) {
		var before, now outputs
		// As subtests they use the same control plane in turn.
		if !t.Run("released", func(t *testing.T) { before = observe(t, released) }) ||
			!t.Run("today", func(t *testing.T) { now = observe(t, today) }) {
			return
		}
		checkKept(t, "metric", before.series, now.series)
		checkKept(t, "JSON field", before.fields, now.fields)
		// This is all that guards the few fields that only rare states fill in.
		const tag = "`json:\"(\\w+)"
		checkKept(t, "JSON name", released.grep(t, "services/cli", tag), append(today.grep(t, "services", tag), today.grep(t, "pkg", tag)...))

		for _, name := range released.grep(t, "services", `"(labelsync_\w+)"`) {
			if !slices.Contains(before.metrics, name) {
				t.Errorf("observe does not make the release export %s", name)
			}
		}
		pages := helpPages(t, released)
		// It would spoil a shared control plane, so TestTodayTakesOverFromARelease compares its output.
		delete(pages, "install")
		for command, page := range pages {
			if strings.Contains(page, "--output") && !strings.Contains(page, " [command]\n") && !slices.Contains(before.commands, command) {
				t.Errorf("observe does not run %q", command)
			}
		}
	})
}

func observe(t *testing.T, v version) (o outputs) {
	i := newInstallation(t, harness.NewCluster(t), v)
	i.start(only(v))
	i.storeAll(storeMachine, storeGate, storeLiveClaim, storeOverride, storePause, storeUnfinished)
	run := func(command string, args ...string) { o.addJSON(i, command, args...) }

	t.Log("no worker runs, so there is a backlog, and changes are pending")
	i.waitOutput("status -o json", "backlogSince", "rule/drain", "GateWaiting")
	run("status")
	run("explain", "granted-last")
	i.startReaders(v)
	i.waitFinished()
	i.waitOutput("status -o json", "rule/drain")
	for _, node := range []string{"machine", "gated", "live", "overridden", "paused", "drain-first"} {
		run("explain", node)
	}

	byHand := fixture.Node("by-hand", "example.com/by-hand=yes:NoSchedule")
	byHand.Labels["example.com/by-hand"] = "yes"
	i.Create(byHand, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "web", Controller: new(true)},
		}},
		Spec: corev1.PodSpec{NodeName: "by-hand", Containers: []corev1.Container{{Name: "web", Image: "registry.example.com/web"}}},
	})
	rule := filepath.Join(t.TempDir(), "rule.yaml")
	harness.Must(t, os.WriteFile(rule, []byte("apiVersion: labelsync.io/v1alpha1\nkind: NodeRule\nmetadata: {name: evict}\nspec: {"+
		selecting("by-hand")+"taints: [{key: example.com/evict, effect: NoExecute}]}"), 0o600))
	run("plan", "-f", rule)
	run("export", "--prefix", "example.com/")
	run("doctor")
	run("token", "someone")
	run("claim set", "repair", "--node", "by-hand", "--label", "example.com/repair=yes", "--cordon", "--ttl", "1h", "--wait")
	run("claim list")
	run("claim release", "repair", "--wait")
	run("override", "by-hand", "--taint", "example.com/by-hand", "--reason", "a test")
	run("override", "by-hand", "--end")
	run("pause", "rule/suspect", "--reason", "a test")
	run("resume", "rule/suspect")
	run("approve", "rule/drain")
	run("history")

	// The source exports its metrics even if its cloud is down.
	cloud := httptest.NewServer(http.NotFoundHandler())
	defer cloud.Close()
	openstack := i.launch(v, install.OpenStack, "OS_AUTH_URL="+cloud.URL+"/v3", "OS_USER_ID=reader", "OS_PASSWORD=none", "OS_PROJECT_ID=project")
	harness.Eventually(t, "a failed poll", func() error {
		if openstack.Metric("labelsync_openstack_polls_total") == 0 {
			return errors.New("none is counted")
		}
		return nil
	})
	i.send(releaseEvent("live"))
	for _, service := range []*harness.Service{i.watcher, i.workers[0], i.gateways[0], openstack} {
		o.addMetrics(t, service)
	}

	i.watcher.Stop()
	run("cleanup", "--remove")
	return o
}

func (o *outputs) addJSON(i *installation, command string, args ...string) {
	i.t.Helper()
	// plan and doctor also answer with their exit status.
	result := i.invoke(slices.Concat(strings.Fields(command), args, []string{"-o", "json"})...)
	if result.Stdout == "" {
		i.t.Fatalf("labelsync %s %q printed nothing: %+v", command, args, result)
	}
	o.commands = append(o.commands, command)
	for documents := json.NewDecoder(strings.NewReader(result.Stdout)); ; {
		var document json.RawMessage
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			i.t.Fatalf("labelsync %s %q: %v in %s", command, args, err, result.Stdout)
		}
		o.fields = append(o.fields, shape(command+" ", document)...)
	}
}

// shape returns the path and type of each field of a JSON value. The items of a
// list of strings are left out, as such a list can be empty in one run only.
func shape(at string, value json.RawMessage) (fields []string) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	kind := "number"
	switch value[0] {
	case '{':
		kind, _ = "object", json.Unmarshal(value, &object)
	case '[':
		kind, _ = "list", json.Unmarshal(value, &list)
	case '"':
		kind = "string"
	case 't', 'f':
		kind = "boolean"
	case 'n':
		return nil
	}
	for name, inner := range object {
		fields = append(fields, shape(at+"."+name, inner)...)
	}
	for _, item := range list {
		if item[0] != '"' {
			fields = append(fields, shape(at+"[]", item)...)
		}
	}
	return append(fields, at+" ("+kind+")")
}

func (o *outputs) addMetrics(t *testing.T, service *harness.Service) {
	t.Helper()
	metrics, err := service.Scrape(t.Context())
	harness.Must(t, err)
	for name, family := range metrics {
		if !strings.HasPrefix(name, "labelsync_") {
			continue
		}
		o.metrics = append(o.metrics, name)
		metric := fmt.Sprintf("%s of the %s (%s)", name, service.Command, family.GetType())
		o.series = append(o.series, metric)
		for _, series := range family.GetMetric() {
			o.series = append(o.series, selectors(metric, series)...)
		}
	}
}

// selectors returns what a query can select in a series: each label's value, and each bucket.
func selectors(metric string, series *dto.Metric) (found []string) {
	for _, label := range series.GetLabel() {
		found = append(found, fmt.Sprintf("%s with %s=%q", metric, label.GetName(), label.GetValue()))
	}
	for _, bucket := range series.GetHistogram().GetBucket() {
		found = append(found, fmt.Sprintf("%s with le=%v", metric, bucket.GetUpperBound()))
	}
	return found
}
