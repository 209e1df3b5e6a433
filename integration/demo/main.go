// The demo shows labelsync at work on a throwaway cluster, and needs only Go.
//
//	go run ./integration/demo [--once]
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// A scene shows one thing. It may rely on the Nodes of the first scene, and leaves
// nothing pending for the next.
type scene struct {
	title string
	play  func(context.Context, *stage) error
}

var scenes = []scene{
	{"Nodes join behind a startup taint", nodesJoin},
	{"A Machine is edited", machineEdited},
	{"A label is removed by hand", driftRepaired},
	{"An operator asks why, and overrides", taintOverridden},
	{"A gate waits for the CNI, and a condition becomes a taint", rulesApplied},
	{"Two claims share a cordon, and one expires", claimsShared},
	{"A drain waits for a PodDisruptionBudget", nodeDrained},
	{"A bad night", badNight},
}

func main() {
	once := flag.Bool("once", false, "exit after the last scene, and leave nothing running")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*once); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(once bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	s := &stage{}
	defer s.strike()
	if err := s.build(ctx); err != nil {
		return err
	}
	for i, scene := range scenes {
		fmt.Printf("\n== %d. %s\n", i+1, scene.title)
		if err := scene.play(ctx, s); err != nil {
			return fmt.Errorf("%s: %w%s", scene.title, err, s.logTail())
		}
	}
	if !once {
		if err := s.invite(ctx); err != nil {
			return err
		}
	}
	url, stopUI, err := s.install.StartUI(ctx)
	if err != nil {
		return err
	}
	defer stopUI()
	fmt.Printf("\nWhile the demo runs, `labelsync ui` shows the whole cluster at:\n\n  %s\n", url)
	if !once {
		<-ctx.Done()
	}
	return nil
}
