package ui

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/labelsync/labelsync/integration/harness/browser"
)

var screenshots = flag.String("screenshots", "", "an absolute `folder` for a picture of each view, light and dark, wide and narrow")

func TestEveryViewFitsTheWindow(t *testing.T) {
	tab := browser.Open(t)
	for _, view := range []struct {
		name, path string
		example
	}{
		{"30", "/", example{nodes: 30}}, {"5000", "/", example{nodes: 5000}}, {"node", "/nodes/worker-01", example{nodes: 30}},
		{"sources", "/sources", example{nodes: 30}}, {"clusters", "/", example{nodes: 30, fleet: true}},
	} {
		view.note = gpuNote
		tab.Go(strings.Replace(view.start(t), "/?", view.path+"?", 1))
		for _, width := range []int64{1280, 390} {
			for _, scheme := range []string{"light", "dark"} {
				tab.Emulate(width, 1000, scheme)
				if tab.Eval("document.documentElement.scrollWidth <= innerWidth") != "true" {
					t.Errorf("%s is wider than a window of %d", view.name, width)
				}
				if *screenshots == "" {
					break
				}
				if err := os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", view.name, width, scheme)), tab.Screenshot(), 0o600); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
}
