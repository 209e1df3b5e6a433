package ui

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

type answer struct {
	code   int
	header http.Header
	body   string
}

// ask takes headers as names and values in turn.
func ask(t *testing.T, method, url string, headers ...string) answer {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{response.StatusCode, response.Header, string(body)}
}

func TestOnlyALoopbackAddressIsAccepted(t *testing.T) {
	for host, want := range map[string]bool{"127.0.0.1": true, "::1": true, "localhost": true, "": false, "0.0.0.0": false, "::": false, "localhost.example.com": false} {
		if isLoopback(host) != want {
			t.Errorf("%q is loopback: %t, want %t", host, !want, want)
		}
	}
	if err := serve(t.Context(), "8400", nil, "", nil); err == nil || !strings.Contains(err.Error(), "expected a loopback address and a port") {
		t.Errorf("a bare port gave %v", err)
	}
}

func TestTheTokenAndTheHostAreChecked(t *testing.T) {
	printed := example{nodes: 30}.start(t)
	base, _, _ := strings.Cut(printed, "/?")
	first := ask(t, http.MethodGet, printed)
	cookie, attributes, _ := strings.Cut(first.header.Get("Set-Cookie"), ";")
	if !strings.Contains(attributes, "HttpOnly") {
		t.Errorf("the cookie has %q", attributes)
	}
	for name, c := range map[string]struct {
		got  answer
		want int
	}{
		"the printed URL":     {first, http.StatusOK},
		"a shared URL":        {ask(t, http.MethodGet, base+"/sources", "Cookie", cookie), http.StatusOK},
		"a tunnel":            {ask(t, http.MethodGet, printed, "Host", "localhost:9"), http.StatusOK},
		"an unchanged page":   {ask(t, http.MethodGet, printed, "If-None-Match", first.header.Get("ETag")), http.StatusNotModified},
		"no token":            {ask(t, http.MethodGet, base+"/static/page.js"), http.StatusUnauthorized},
		"a wrong token":       {ask(t, http.MethodGet, printed+"x"), http.StatusUnauthorized},
		"a wrong cookie":      {ask(t, http.MethodGet, base, "Cookie", cookie+"x"), http.StatusUnauthorized},
		"another site's name": {ask(t, http.MethodGet, printed, "Host", "example.com"), http.StatusForbidden},
		"a write":             {ask(t, http.MethodPost, printed), http.StatusMethodNotAllowed},
	} {
		if c.got.code != c.want || !strings.HasPrefix(c.got.header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: got %d with %v, want %d and a policy", name, c.got.code, c.got.header, c.want)
		}
		if c.want != http.StatusOK && strings.Contains(c.got.body, "worker-") {
			t.Errorf("%s: it names a Node", name)
		}
	}
}

var cellLink = regexp.MustCompile(`<a class="[a-z-]+" href="/nodes/`)

func TestTheURLHoldsTheView(t *testing.T) {
	base, token, _ := strings.Cut(example{nodes: 30, note: "<b>\u202e"}.start(t), "/?")
	for path, want := range map[string]struct {
		code, cells int
		text        string
	}{
		"/?":                                     {200, 30, "zone-c"},
		"/?group=pool&selector=pool%3Dpool-1&":   {200, 10, "<h3>pool-1"},
		"/?state=fenced&":                        {200, 3, `&lt;b&gt;\u202e`},
		"/?state=held&source=rule/kernel-patch&": {200, 4, "the evict budget"},
		"/?name=R-2&":                            {200, 10, "of 30 Nodes"},
		"/?source=rule/gone&":                    {200, 0, "No Node matches"},
		"/?selector=a%3D%3D%3Db&":                {400, 30, "the selector is not in force"},
		"/?cluster=a/b&":                         {502, 0, "this is no fleet"},
		"/nodes/worker-01?":                      {200, 0, "labelsync override worker-01 --taint example.com/gpu-fault:NoSchedule"},
		"/nodes/gone?":                           {404, 0, "no longer wanted"},
		"/nodes/a.%3E?":                          {404, 0, "is not a Node&#39;s name"},
		"/sources?":                              {200, 0, "<b>1</b> of 15 used"},
	} {
		got := ask(t, http.MethodGet, base+path+token)
		if cells := len(cellLink.FindAllString(got.body, -1)); got.code != want.code || cells != want.cells || !strings.Contains(got.body, want.text) {
			t.Errorf("%s: got %d with %d cells, want %+v in:\n%.3000s", path, got.code, cells, want, got.body)
		}
	}
}

func TestNoNodeIsOKWhileItsWaitsAreUnknown(t *testing.T) {
	for partial, want := range map[bool]string{false: "ok", true: "unknown"} {
		base, token, _ := strings.Cut(example{nodes: 30, partial: partial}.start(t), "/?")
		page := ask(t, http.MethodGet, base+"/?"+token).body
		if !strings.Contains(page, ": "+want+`"`) || partial && strings.Contains(page, `: ok"`) {
			t.Errorf("with partial set to %t, the quiet Nodes are not %q", partial, want)
		}
	}
}
