package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/labelsync/labelsync/services/cli/output"
	"github.com/labelsync/labelsync/services/internal/plan"
	"github.com/labelsync/labelsync/services/internal/state"
)

// errChangesPlanned is plan's exit status when a value would change.
const errChangesPlanned exitStatusError = 2

type planAnswer struct {
	Instance string `json:"instance"`
	Nodes    int    `json:"nodes"`
	// Changing Nodes get another value. On Recording ones, only labelsync's record changes.
	Changing  int           `json:"changing"`
	Recording int           `json:"recording"`
	Changes   []changeGroup `json:"changes"`
	Evictions []eviction    `json:"evictions"`
	Holds     []holdView    `json:"holds"`
	Pauses    []pauseView   `json:"pauses"`
	Reports   []reportView  `json:"reports"`
	Warnings  []string      `json:"warnings"`
	Caveats   []string      `json:"caveats"`
	Errors    []ruleError   `json:"errors"`
}

func planCommand(s *session) *cobra.Command {
	var files ruleFiles
	command := &cobra.Command{
		Use: "plan [-f FILE]...", GroupID: askGroup, Args: arguments(0, 0),
		Short: "Show what would change, and write nothing",
		Long: `Show what labelsync would change now, or after the NodeRules and NodeGates in the files
were applied. It writes nothing, and needs no installation.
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
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		answer, err := s.plan(ctx, &files)
		if err == nil {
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

func (s *session) plan(ctx context.Context, files *ruleFiles) (planAnswer, error) {
	v, err := s.openSurvey(ctx, files.overlay)
	if err != nil {
		return planAnswer{}, err
	}
	var names []string
	for _, node := range v.cluster.Nodes().List() {
		names = append(names, node.Name)
	}
	simulated, err := v.simulate(ctx, names)
	if err != nil {
		return planAnswer{}, err
	}
	outlooks := simulated.outlooks
	if err := unreadableRules(outlooks); err != nil {
		return planAnswer{}, err
	}
	ruleErrors, faults := findFaults(files, simulated, v.cluster.Problems())
	answer := planAnswer{
		Errors:   ruleErrors,
		Instance: v.site.instance, Nodes: len(outlooks), Holds: holdViews(v.cluster.Ledger().Holds()),
		Pauses:   pauseViews(v.site.state.Controls.Pauses, s.cluster),
		Reports:  groupNotes(outlooks, v.site.writeReports(s.cluster)),
		Warnings: slices.Concat(files.warnings, files.unread(v.site.instance, v.site.state.Installation.Fleet), v.cluster.Warnings(), faults, outOfServiceWarnings(outlooks)),
	}
	groups := changeGroups{}
	for _, o := range outlooks {
		groups.add(o.in.Node.Name, o.result.Changes)
		if len(o.result.Changes) > 0 || simulated.unsettled[o.in.Node.Name] {
			answer.Changing++
		} else if o.result.RecordChanges {
			answer.Recording++
		}
	}
	answer.Changes = groups.sorted()
	if answer.Evictions, err = s.evictions(ctx, v, outlooks); err != nil {
		v.caveatf("the Pods that would be evicted are unknown: %v", err)
	}
	answer.Caveats, answer.Warnings = v.caveats, append([]string{}, answer.Warnings...)
	return answer, nil
}

// unreadableRules keeps a missing permission from passing for "no change".
func unreadableRules(outlooks []outlook) error {
	for _, o := range outlooks {
		for _, note := range o.result.Notes {
			if note.Reason == plan.ReasonSourceUnknown && (note.Source == plan.SourceID{Kind: plan.Rule} || note.Source == plan.SourceID{Kind: plan.NodeGate}) {
				return fmt.Errorf("it cannot be told what would change: %s", note.Message)
			}
		}
	}
	return nil
}

// groupNotes puts faults first. Holds are left out, as they have a section of their own.
func groupNotes(outlooks []outlook, fromWatcher []state.Report) []reportView {
	nodes := map[plan.Note][]string{}
	for _, o := range outlooks {
		for _, note := range o.result.Notes {
			note.Source, note.Shared = groupedSource(note.Source), false
			if note.Reason != plan.ReasonHeld {
				nodes[note] = append(nodes[note], o.in.Node.Name)
			}
		}
	}
	reports := fromWatcher
	for note, names := range nodes {
		names = slices.Compact(names)
		reports = append(reports, state.Report{Note: note, Count: len(names), Nodes: names})
	}
	slices.SortFunc(reports, func(a, b state.Report) int {
		if order := cmp.Or(trueFirst(!a.Reason.Routine(), !b.Reason.Routine()), b.Count-a.Count, cmp.Compare(a.Reason, b.Reason)); order != 0 {
			return order
		}
		return cmp.Compare(a.String(), b.String())
	})
	views := make([]reportView, len(reports))
	for i, report := range reports {
		views[i] = viewReport(report)
	}
	return views
}

func (s *session) printPlan(a planAnswer) {
	if len(a.Errors) > 0 {
		s.out.Linef(output.Bad, "%s in the files would not work.", output.Count(len(a.Errors), "rule"))
	}
	if a.Changing == 0 && len(a.Errors) == 0 {
		s.out.Linef(output.Good, "No value would change on %s.", output.Count(a.Nodes, "Node"))
	} else {
		s.out.Linef(output.Heading, "%d of %s would change.", a.Changing, output.Count(a.Nodes, "Node"))
	}
	if len(a.Evictions) > 0 {
		s.out.Linef(output.Bad, "%s would be evicted.", output.Count(len(a.Evictions), "Pod"))
	}
	if a.Recording > 0 {
		s.out.Linef(output.Plain, "On %s only labelsync's record of who wants what would change.", output.Count(a.Recording, "Node"))
	}
	if len(a.Changes) > 0 {
		s.out.Blank()
		s.printChangeGroups(a.Changes)
	}
	s.printEvictions(a.Evictions)
	s.printHolds("A budget would hold", a.Holds)
	s.printPauses("Paused", a.Pauses)
	s.printReports("Also", output.Plain, a.Reports)
	if len(a.Warnings) > 0 {
		s.section("Warnings")
	}
	for _, warning := range a.Warnings {
		s.out.Linef(output.Warning, "  %s", warning)
	}
	s.printCaveats(a.Caveats)
}
