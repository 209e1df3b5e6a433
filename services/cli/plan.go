package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/inspect"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
)

// errChangesPlanned is plan's exit status when a value would change.
const errChangesPlanned exitStatusError = 2

func planCommand(s *session) *cobra.Command {
	var files ruleFiles
	command := &cobra.Command{
		Use: "plan [-f FILE]...", GroupID: askGroup, Args: arguments(0, 0),
		Short: "Show what would change, and write nothing",
		Long: `Show what labelsync would change now, or after the NodeRules, NodeGates and NodeBudgets
in the files were applied. It writes nothing, and needs no installation.
Exit status: 0 if no value would change, 2 if one would, 1 on an error. It is an error
if a rule in the files fails on a Node, or never settles.`,
		Example: `  labelsync plan
  labelsync plan -f gpu.yaml -f rules/
  kustomize build . | labelsync plan -f - -o json`,
	}
	command.RunE = s.run(func(ctx context.Context, _ []string) error {
		if err := files.read(command.InOrStdin()); err != nil {
			return err
		}
		if _, err := s.installation(ctx); err != nil {
			return err
		}
		answer, err := s.inspector.Simulate(ctx, files.Proposal)
		if err == nil {
			answer.Warnings = slices.Insert(answer.Warnings, 0, files.warnings...)
			err = s.show(answer, func() { s.printPlan(answer) })
		}
		if err = cmp.Or(err, s.out.Err(), joinRuleErrors(answer.Errors)); err == nil && answer.Changing > 0 {
			return errChangesPlanned
		}
		return err
	})
	command.Flags().StringArrayVarP(&files.paths, "filename", "f", nil, "a `FILE` or folder of YAML or JSON, or - for standard input")
	command.Flags().BoolVarP(&files.recursive, "recursive", "R", false, "read the subfolders too")
	return command
}

func (s *session) printPlan(a inspect.Simulation) {
	if len(a.Errors) > 0 {
		s.out.Linef(output.Bad, "%s in the files would not work.", phrase.Count(len(a.Errors), "rule"))
	}
	if a.Changing == 0 && len(a.Errors) == 0 {
		s.out.Linef(output.Good, "No value would change on %s.", phrase.Count(a.Nodes, "Node"))
	} else {
		s.out.Linef(output.Heading, "%d of %s would change.", a.Changing, phrase.Count(a.Nodes, "Node"))
	}
	if len(a.Evictions) > 0 {
		s.out.Linef(output.Bad, "%s would be evicted.", phrase.Count(len(a.Evictions), "Pod"))
	}
	if a.Recording > 0 {
		s.out.Linef(output.Plain, "On %s only labelsync's record of who wants what would change.", phrase.Count(a.Recording, "Node"))
	}
	if len(a.Changes) > 0 {
		s.out.Blank()
		s.printChangeGroups(a.Changes)
	}
	s.printEvictions(a.Evictions)
	s.printDrains("Drains would evict or await", a.Drains)
	s.printHolds("A budget would hold", a.Holds)
	s.printWaves(a.Waves)
	s.printPauses("Paused", a.Pauses)
	var reports []inspect.Problem
	for _, r := range a.Reports {
		reports = append(reports, inspect.Problem{Note: r.Note, Since: r.Since, Count: r.Count, Nodes: r.Nodes})
	}
	s.printProblems("Also", reports)
	if len(a.Warnings) > 0 {
		s.section("Warnings")
	}
	for _, warning := range a.Warnings {
		s.out.Linef(output.Warning, "  %s", warning)
	}
	s.printCaveats(a.Caveats)
}

func joinRuleErrors(ruleErrors []inspect.RuleError) error {
	var errs []error
	for _, e := range ruleErrors {
		errs = append(errs, fmt.Errorf("%s, %s: %s", e.Place, e.Source, e.Message))
	}
	return errors.Join(errs...)
}

const podsShown = 50

func (s *session) printEvictions(evictions []inspect.Eviction) {
	if len(evictions) == 0 {
		return
	}
	heading := "NoExecute would evict"
	if slices.ContainsFunc(evictions, func(e inspect.Eviction) bool { return e.Forced }) {
		heading = "NoExecute and out-of-service would evict"
	}
	s.section(heading)
	table := indented("NODE", "POD", "WHEN", "CONTROLLER", "")
	for _, e := range evictions[:min(len(evictions), podsShown)] {
		style, when, remark := output.Plain, "at once", ""
		if e.AfterSeconds > 0 {
			when = fmt.Sprintf("after %ds", e.AfterSeconds)
		}
		if e.Forced {
			style, when = output.Bad, when+", by force"
		}
		if e.Own {
			style, remark = output.Bad, "labelsync's own"
		}
		table.Row(style, e.Node, e.Namespace+"/"+e.Pod, when, cmp.Or(e.Controller, "none"), remark)
	}
	s.out.Table(table)
	s.printOmitted(len(evictions) - podsShown)
}
