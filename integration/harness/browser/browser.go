// Package browser drives a headless Chromium.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/labelsync/labelsync/integration/harness/await"
)

// Tab is the one tab of a test's own browser.
type Tab struct {
	t   testing.TB
	ctx context.Context
}

// Open skips the test if Chromium is missing, and fails it under CI=true. A script's
// exception fails the test, as does whatever the content security policy blocks.
func Open(t testing.TB) *Tab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if testing.Short() || err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs Debian's chromium, which .ci/install-chromium installs and -short leaves out")
	}
	if err != nil {
		t.Fatal(err)
	}
	// It loads only the test's own pages. A container has no room for its sandbox.
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err == nil && (message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy")) {
				t.Errorf("the browser says: %s", message.Text)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		stop()
		<-done
	})
	return &Tab{t, ctx}
}

func run[T any](tab *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(tab.ctx, await.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func must[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	result, err := run(tab, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return result
}

// Go loads a page.
func (tab *Tab) Go(url string) {
	tab.t.Helper()
	must(tab, chromedp.Navigate(url))
}

// Press types keys, which may be those of chromedp's package kb.
func (tab *Tab) Press(keys string) {
	tab.t.Helper()
	must(tab, chromedp.KeyEvent(keys))
}

// Eval returns the value of a JavaScript expression as text.
func (tab *Tab) Eval(expression string) string {
	tab.t.Helper()
	return must(tab, chromedp.Evaluate[string]("String("+expression+")"))
}

// Wait returns once the expression's value, as text with runs of spaces folded, has all the parts.
func (tab *Tab) Wait(expression string, parts ...string) {
	tab.t.Helper()
	err := await.Until(tab.t.Context(), expression, func() error {
		value, err := run(tab, chromedp.Evaluate[string](`document.readyState == "complete" ? String(`+expression+`) : ""`))
		value = strings.Join(strings.Fields(value), " ")
		for _, part := range parts {
			if err == nil && !strings.Contains(value, part) {
				err = fmt.Errorf("%q is missing from %q", part, value)
			}
		}
		return err
	})
	if err != nil {
		tab.t.Fatal(err)
	}
}

// WaitText is Wait for the text of the first element that a CSS selector picks.
func (tab *Tab) WaitText(selector string, parts ...string) {
	tab.t.Helper()
	tab.Wait(fmt.Sprintf("document.querySelector(%q)?.innerText", selector), parts...)
}

// Emulate sets the window's size, and the colour scheme to "light" or "dark".
func (tab *Tab) Emulate(width, height int64, scheme string) {
	tab.t.Helper()
	must(tab, chromedp.Steps(chromedp.EmulateViewport(width, height), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		return err
	})))
}

// Screenshot is a PNG of the window.
func (tab *Tab) Screenshot() []byte {
	tab.t.Helper()
	return must(tab, chromedp.CaptureScreenshot())
}
