package ui

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/ops/health"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// page is what every view has.
type page struct {
	inspector
	// Tab is the view's entry in the navigation.
	Title, Tab string
	Cluster    string
	Status     inspect.Status
	// Caveats say what the view lacks, and Error why there is none or why its filter is not in force.
	Caveats []string
	Error   string
	code    int
	// Partial means that a wait or fault may be missing. Otherwise is then not "ok".
	Partial   bool
	Otherwise string
}

// note takes what an overview lacks.
func (p *page) note(overview inspect.Overview) {
	p.caveat(overview.Caveats...)
	p.Partial, p.Otherwise = overview.Partial, overview.Otherwise()
}

// view is a template's data. Each embeds a page.
type view interface{ templateName() string }

func (*page) templateName() string { return "error.html" }

func (p *page) fail(code int, err error) view {
	p.Title, p.Error, p.code = cmp.Or(p.Title, "Error"), err.Error(), code
	return p
}

// caveat leaves out what has been said.
func (p *page) caveat(caveats ...string) {
	for _, caveat := range caveats {
		if !slices.ContainsFunc(p.Caveats, func(said string) bool { return strings.Contains(said, caveat) }) {
			p.Caveats = append(p.Caveats, caveat)
		}
	}
}

func (in inspectors) page(show func(*page, *http.Request) view) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := &page{Cluster: r.URL.Query().Get("cluster"), code: http.StatusOK}
		var shown view
		if err := p.open(r.Context(), in); err != nil {
			shown = p.fail(http.StatusBadGateway, err)
		} else {
			shown = show(p, r)
		}
		render(w, r, p.code, shown)
	})
}

func (p *page) open(ctx context.Context, in inspectors) (err error) {
	if p.inspector, err = in(ctx, p.Cluster); err != nil {
		return err
	}
	// A view can do without the summary, and its own answer says what is missing.
	if status, err := p.Summary(ctx); err == nil {
		p.Status = status
	}
	if slices.ContainsFunc(p.Status.Pauses, func(pause inspect.Pause) bool {
		return pause.Source == "" && (pause.Cluster == "" || pause.Cluster == p.Cluster)
	}) {
		p.caveat("everything is paused, so nothing changes until: " + p.CommandLine("resume"))
	}
	return nil
}

// showFirst is the clusters of a fleet, and else the Nodes.
func showFirst(p *page, r *http.Request) view {
	if p.InFleetAsAWhole() {
		return showClusters(p)
	}
	return showNodes(p, r)
}

// InFleetAsAWhole reports whether the view is of a fleet, and of no one cluster.
func (p *page) InFleetAsAWhole() bool { return p.Status.Fleet && p.Cluster == "" }

// Link stays in the page's cluster.
func (p *page) Link(path string, query ...string) string {
	return link(path, append([]string{"cluster", p.Cluster}, query...)...)
}

// NodeLink leads to one Node.
func (p *page) NodeLink(name string) string { return p.Link("/nodes/" + url.PathEscape(name)) }

// Faults are the warnings and errors, the worst first.
func (p *page) Faults() []inspect.Problem {
	faults := slices.DeleteFunc(inspect.GroupProblems(p.Status.Problems), func(p inspect.Problem) bool { return p.Severity == health.Info })
	slices.SortStableFunc(faults, func(a, b inspect.Problem) int { return cmp.Compare(b.Severity, a.Severity) })
	return faults
}

// link takes names and values in turn, and leaves out the empty values.
func link(path string, query ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(query, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}

// templates are parsed on first use, as the services share this binary.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"link": link, "count": phrase.Count, "sourceText": inspect.SourceText, "changeText": inspect.ChangeText,
		"stamp":     func(at time.Time) string { return at.UTC().Format(time.RFC3339) },
		"stateName": stateName, "states": func() []inspect.NodeState { return inspect.NodeStates },
		"firstNames": func(names []string) []string { return names[:min(len(names), phrase.NamesShown)] },
		"moreNames":  func(total int, names []string) int { return total - min(len(names), phrase.NamesShown) },
		"severity":   func(reason plan.Reason) health.Severity { return health.Problem{Reason: reason}.Severity(time.Now()) },
	}).ParseFS(files, "templates/*.html"))
})

func stateName(state inspect.NodeState) string {
	if state == inspect.NotReady {
		return "not Ready"
	}
	return string(state)
}

// render gives an ETag, so that a page which asks each second is sent only what is new.
func render(w http.ResponseWriter, r *http.Request, code int, shown view) {
	var body bytes.Buffer
	if err := templates().ExecuteTemplate(&body, shown.templateName(), shown); err != nil {
		http.Error(w, "a fault in labelsync: "+err.Error(), http.StatusInternalServerError)
		return
	}
	tag := fmt.Sprintf(`"%.16x"`, sha256.Sum256(body.Bytes()))
	w.Header().Set("ETag", tag)
	if r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	// html/template lets through the characters that hide or reorder text.
	for line := range strings.SplitSeq(body.String(), "\n") {
		_, _ = io.WriteString(w, phrase.Safe(line)+"\n")
	}
}
