package report

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/engine"
)

// In a longer report, unchanged steps are only counted, so that the changes can be found.
const mostStepsInFull = 100

// Text gives the report for a person: the deletions, the steps, the problems, the outputs and, last, the verdict.
func (r *Report) Text() string {
	var sections []string
	if deletions := r.deletions(); len(deletions) > 0 {
		lines := []string{r.deletionsHeading() + ":"}
		for _, d := range deletions {
			lines = append(lines, indent("  ", "- "+d.id+Remark(engine.StepResult{Reason: d.remark()})))
		}
		sections = append(sections, strings.Join(lines, "\n"))
	}
	sections = append(sections, r.stepSections()...)
	for _, p := range r.Problems {
		sections = append(sections, Problem(p))
	}
	if outputs := r.Outputs.All(); len(outputs) > 0 {
		section := "Outputs:"
		for _, output := range outputs {
			section += "\n" + indent("  ", output.Key+" = "+output.Value.String())
		}
		sections = append(sections, section)
	}
	if r.Rehearsal {
		section := rehearsalNotice
		if len(r.Assumptions) > 0 {
			section += " It assumed:"
		}
		for _, assumption := range r.Assumptions {
			section += "\n" + indent("  ", assumption)
		}
		sections = append(sections, section)
	}
	return strings.Join(append(sections, r.verdict()), "\n\n") + "\n"
}

// stepSections gives a paragraph for each subscription, and for what stands between them.
func (r *Report) stepSections() []string {
	steps := r.Steps
	if len(steps) > mostStepsInFull {
		steps = slices.DeleteFunc(slices.Clone(steps), isQuiet)
	}
	width := 0
	for _, step := range steps {
		width = max(width, len(Outcome(step)))
	}
	var sections, lines []string
	for i, step := range steps {
		lines = append(lines, indent("", fmt.Sprintf("%s %-*s %s%s", Mark(step), width, Outcome(step), step.ID, Remark(step))))
		for _, difference := range shownDifferences(step) {
			lines = append(lines, indent(strings.Repeat(" ", width+5), describe(difference)))
		}
		if i == len(steps)-1 || address.SubscriptionIn(steps[i+1].ID) != address.SubscriptionIn(step.ID) {
			sections, lines = append(sections, strings.Join(lines, "\n")), nil
		}
	}
	return sections
}

// indent sets further lines behind a bar, so that a value of several lines cannot pass for steps of the plan.
func indent(prefix, text string) string {
	next := "\n" + prefix + "  | "
	return prefix + strings.NewReplacer("\r\n", next, "\r", next, "\n", next).Replace(text)
}

// Table aligns rows under a header.
func Table(header []string, rows [][]string) string {
	var table strings.Builder
	aligned := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range slices.Concat([][]string{header}, rows) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = strings.Join(strings.Fields(strings.ToValidUTF8(cell, "\uFFFD")), " ")
		}
		// Writing to a strings.Builder cannot fail.
		_, _ = fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	_ = aligned.Flush()
	return table.String()
}
