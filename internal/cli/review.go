package cli

import (
	"slices"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/report"
)

// A subscription cannot be taken back, and a slip in a glob could ask for hundreds.
const defaultMaxNewSubscriptions = 10

type permit = func(engine.StepResult) *problem.Problem

// review holds a plan to the limits that the flags set.
func (inv *invocation) review(plan *engine.Result, permitted permit) problem.List {
	var problems problem.List
	vends := 0
	for _, step := range plan.Steps {
		if step.Vends {
			vends++
		}
		if permitted != nil {
			problems.Add(permitted(step))
		}
	}
	if limit := int(inv.flags.maxNewSubscriptions); vends > limit {
		problems.Add(problem.Errorf(problem.Quota, "this run would vend %d subscriptions, and the limit for one run is %d", vends, limit).
			WithFix("pass --max-new-subscriptions %d if that is meant, or select fewer with --only", vends))
	}
	problems.Add(inv.env.ReviewDeletions(plan.Steps, inv.program.Top.Tree))
	return problems
}

// expectations permits, of what cannot be undone, only what a reviewed plan showed.
func expectations(path string, rehearsing bool) (permit, error) {
	reviewed, err := report.Read(path)
	if err != nil {
		return nil, err
	}
	if reviewed.Rehearsal && !rehearsing {
		return nil, problem.Errorf(problem.Manifest, "%s is the report of a rehearsal, which says nothing about Azure", path).
			WithFix("make it with azvend plan --json, without --sandbox")
	}
	shown, listed := make(map[string]engine.StepResult, len(reviewed.Steps)), map[string]bool{}
	for _, step := range reviewed.Steps {
		shown[step.ID] = step
		for _, id := range step.Deletes {
			listed[azure.IDKey(id)] = true
		}
	}
	return func(step engine.StepResult) *problem.Problem {
		earlier, verb, what := shown[step.ID], string(step.Action), step.ID
		if step.Vends {
			verb = "vend"
		}
		isFinal := step.Vends || step.Action == engine.Replace || step.Action == engine.Delete
		if !isFinal || earlier.Action == step.Action && (step.Vends || earlier.ResourceID == step.ResourceID) {
			unlisted := slices.IndexFunc(step.Deletes, func(id string) bool { return !listed[azure.IDKey(id)] && id != step.ResourceID })
			if unlisted < 0 {
				return nil
			}
			verb, what = "delete", step.Deletes[unlisted]
		}
		refusal := problem.Errorf(problem.Conflict, "this run would %s %s, which the reviewed plan %s did not show", verb, what, path).
			WithFix("plan again, and have that reviewed")
		refusal.Step = step.ID
		return refusal
	}, nil
}
