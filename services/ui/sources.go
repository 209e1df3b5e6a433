package ui

import (
	"net/http"

	"github.com/labelsync/labelsync/services/internal/inspect"
)

type sourcesView struct {
	*page
	Sources []inspect.SourceSummary
}

func (sourcesView) templateName() string { return "sources.html" }

func showSources(p *page, r *http.Request) view {
	if p.InFleetAsAWhole() {
		return showClusters(p)
	}
	p.Title, p.Tab = "Sources and budgets", "sources"
	overview, err := p.Overview(r.Context())
	if err != nil {
		p.caveat("what the sources have on Nodes is unknown: " + err.Error())
		overview.Partial = true
	}
	p.note(overview)
	return &sourcesView{page: p, Sources: inspect.SourcesOf(overview.Nodes, p.Status)}
}
