package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/value"
)

// GitHub drops a summary of more than 1 MiB. These budgets, in bytes, add up to less.
const (
	problemsBudget  = 250_000
	deletionsBudget = 150_000
	changesBudget   = 400_000
	smallBudget     = 50_000

	longestCell    = 400
	longestProblem = 8_000
)

const (
	mostDifferences = 10
	timelineSteps   = 30
	timelineWidth   = 40
)

// A resource group's name may hold brackets, which would end a link early.
var linkTarget = strings.NewReplacer("(", "%28", ")", "%29")

// summary writes Markdown in which everything from a user or from Azure is code, and so cannot be a link, an image,
// a mention or HTML.
type summary struct {
	*Report
	strings.Builder
	redact func(string) string
}

// Markdown gives the job summary. It redacts as it goes: a secret that was cut or escaped could not be found afterwards.
func (r *Report) Markdown(redact func(string) string) string {
	s := &summary{Report: r, redact: redact}
	icon := "✅"
	if !r.OK {
		icon = "❌"
	}
	fmt.Fprintf(s, "## %s azvend %s\n\n%s\n", icon, r.Command, r.verdict())
	if r.Rehearsal {
		fmt.Fprintf(s, "\n**%s**\n", rehearsalNotice)
	}
	changes := slices.DeleteFunc(slices.Clone(r.Steps), isQuiet)
	deletions := r.deletions()
	section(s, r.deletionsHeading()+"\n\n| Resource | Step | |\n|---|---|---|", deletionsBudget, deletions, func(d deletion) string {
		return row(s.code(d.id), s.code(d.step.ID), d.remark())
	})
	section(s, "Problems\n", problemsBudget, r.Problems, s.problemBlock)
	section(s, "Outputs\n\n| Name | Value |\n|---|---|", smallBudget, r.Outputs.All(), s.outputRow)
	section(s, "Changes\n\n| Action | Step | Details |\n|---|---|---|", changesBudget, changes, s.changeRow)
	s.timeline()
	section(s, "Assumed by the rehearsal\n", smallBudget, r.Assumptions, func(text string) string { return "- " + s.code(text) })
	return s.String()
}

// section writes a heading and as many items as fit its budget.
func section[T any](s *summary, heading string, budget int, items []T, render func(T) string) {
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(s, "\n### %s\n", heading)
	for i, item := range items {
		line := render(item) + "\n"
		if budget -= len(line); budget < 0 {
			fmt.Fprintf(s, "\n%d more did not fit. The log and the JSON report have them all.\n", len(items)-i)
			return
		}
		s.WriteString(line)
	}
}

func (s *summary) problemBlock(p *problem.Problem) string {
	text := shorten(s.redact(Problem(p)), longestProblem)
	fence := backticks(text, 3)
	return fence + "text\n" + text + "\n" + fence + "\n"
}

func (s *summary) outputRow(output value.Entry) string {
	return row(s.code(output.Key), s.code(output.Value.String()))
}

func (s *summary) changeRow(step engine.StepResult) string {
	var details []string
	if step.Reason != "" {
		details = append(details, s.code(step.Reason))
	}
	differences := shownDifferences(step)
	for i, difference := range differences {
		if i == mostDifferences {
			details = append(details, fmt.Sprintf("and %d more", len(differences)-i))
			break
		}
		details = append(details, s.code(describe(difference)))
	}
	name := s.code(step.ID)
	if link := s.portalLink(step); link != "" {
		name += " ([portal](" + link + "))"
	}
	return row(Outcome(step), name, strings.Join(details, "<br>"))
}

// portalLink gives the address of a step's resource, if there is one to look at.
func (s *summary) portalLink(step engine.StepResult) string {
	done := step.Status == engine.Done
	absent := step.Action == engine.Delete && done || step.Action == engine.Create && step.Started.IsZero()
	if s.PortalLink == nil || s.Rehearsal || absent || !strings.HasPrefix(step.ResourceID, "/") {
		return ""
	}
	return linkTarget.Replace(s.PortalLink(s.redact(step.ResourceID)))
}

// timeline draws the longest steps as bars of text, because Azure Pipelines renders no diagram in a summary.
func (s *summary) timeline() {
	steps := slices.DeleteFunc(slices.Clone(s.Steps), func(step engine.StepResult) bool {
		return step.Started.IsZero() || !step.Finished.After(step.Started)
	})
	if len(steps) == 0 {
		return
	}
	byStart := func(a, b engine.StepResult) int { return a.Started.Compare(b.Started) }
	first := slices.MinFunc(steps, byStart).Started
	whole := slices.MaxFunc(steps, func(a, b engine.StepResult) int { return a.Finished.Compare(b.Finished) }).Finished.Sub(first)
	heading := "Timeline"
	if len(steps) > timelineSteps {
		slices.SortStableFunc(steps, func(a, b engine.StepResult) int {
			return cmp.Compare(b.Finished.Sub(b.Started), a.Finished.Sub(a.Started))
		})
		steps, heading = steps[:timelineSteps], fmt.Sprintf("Timeline of the %d longest steps", timelineSteps)
	}
	slices.SortStableFunc(steps, byStart)
	section(s, heading+"\n\n| Step | Start | Took | |\n|---|--:|--:|---|", smallBudget, steps, func(step engine.StepResult) string {
		from := int(step.Started.Sub(first) * timelineWidth / whole)
		to := max(from+1, int(step.Finished.Sub(first)*timelineWidth/whole))
		bar := strings.Repeat("░", from) + strings.Repeat("█", to-from) + strings.Repeat("░", timelineWidth-to)
		return row(s.code(step.ID), elapsed(first, step.Started).String(), elapsed(step.Started, step.Finished).String(), "`"+bar+"`")
	})
}

// row escapes bars, which end a cell even inside code.
func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

func (s *summary) code(text string) string {
	text = shorten(strings.Join(strings.Fields(s.redact(text)), " "), longestCell)
	if text == "" {
		return ""
	}
	fence := backticks(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// backticks gives a fence that is longer than any in text.
func backticks(text string, fewest int) string {
	run := 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		fewest = max(fewest, run+1)
	}
	return strings.Repeat("`", fewest)
}

func shorten(text string, longest int) string {
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
