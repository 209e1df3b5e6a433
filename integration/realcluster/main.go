//go:build linux

// Command realcluster runs a program beside a Kubernetes cluster of three Nodes
// with real kubelets, and ends the cluster when that program ends.
//
//	realcluster [PROGRAM [ARGUMENT...]]
//
// With no program it prints how to enter the cluster, and keeps it until it is
// interrupted. The cluster has network, mount and PID namespaces of its own, and
// its files are in memory, so killing its first process removes all of it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

// The steps for which this program runs itself. Each takes the cluster's folder and one argument.
const (
	stepLoad     = "--load-image"
	stepPowerOff = "--power-off"
	stepPowerOn  = "--power-on"
	stepNode     = "--init-node"
)

// stepControlPlane takes the cluster as JSON, and then the program.
const stepControlPlane = "--init-control-plane"

// A cgroup namespace and a parent-death signal each belong to one thread.
func init() { runtime.LockOSThread() }

func main() {
	err := dispatch(context.Background(), os.Args[1:])
	// The program has said why it failed.
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // A wrapped one is the failure of a step.
		os.Exit(max(exit.ExitCode(), 1))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "realcluster:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return launch(ctx, nil)
	}
	steps := map[string]func(*cluster, context.Context, string) error{
		stepLoad: (*cluster).loadImage, stepPowerOff: (*cluster).powerOff, stepPowerOn: (*cluster).powerOn, stepNode: (*cluster).initNode,
	}
	step, isStep := steps[args[0]]
	switch {
	case args[0] == stepControlPlane && len(args) > 1:
		return initControlPlane(ctx, args[1], args[2:])
	case !isStep:
		return launch(ctx, args)
	case len(args) != 3:
		return errors.New(args[0] + " takes the cluster's folder and a name")
	}
	c, err := readCluster(args[1])
	if err != nil {
		return err
	}
	return step(c, ctx, args[2])
}

// run returns an error with the program's output if it fails.
func run(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// requireInit keeps a step that mounts from running anywhere but in the namespaces that were made for it.
func requireInit(step string) error {
	if os.Getpid() != 1 {
		return errors.New(step + " runs only as the first process of new namespaces")
	}
	return nil
}
