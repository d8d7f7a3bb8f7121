package deployment

import (
	"cmp"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/template"
)

// expectedChanges lists a forecast's resources, where Azure has no what-if to give.
func (d *deployer) expectedChanges(forecast *template.Forecast) []engine.Difference {
	var before []string
	if d.record != nil {
		before = d.record.Made()
	}
	var changes []engine.Difference
	for _, resource := range forecast.Resources {
		if resource.Existing || resource.IsDeployment() {
			continue
		}
		change := engine.Difference{Field: cmp.Or(d.shortID(resource.ID), resource.Type), Action: engine.Create}
		if slices.ContainsFunc(before, func(id string) bool { return azure.SameID(id, resource.ID) }) {
			change.Action = engine.Update
		}
		if resource.Uncertain {
			change.After = "if its condition or count allows"
		}
		if resource.ID == "" || !slices.Contains(changes, change) {
			changes = append(changes, change)
		}
	}
	if i := slices.IndexFunc(forecast.Gaps, func(gap template.Gap) bool { return !gap.Listed }); i >= 0 {
		changes = append(changes, engine.Difference{Field: "not worked out", After: forecast.Gaps[i].String()})
	}
	return changes
}

// unmanaged lists what a stack holds and its template no longer makes.
func (d *deployer) unmanaged(forecast *template.Forecast) []engine.Difference {
	stack, _ := d.in.Stack.properties()
	if stack == nil || d.record == nil {
		return nil
	}
	var changes []engine.Difference
	for _, id := range d.record.Made() {
		held, _ := azure.ParseID(id)
		stays := func(resource *template.Resource) bool {
			return !resource.Existing && (azure.SameID(resource.ID, id) || resource.ID == "" && held.Is(resource.Type))
		}
		if slices.ContainsFunc(forecast.Resources, stays) {
			continue
		}
		change := engine.Difference{Field: d.shortID(id), After: "leaves the stack, and stays"}
		if stack.ActionOnUnmanage.Deletes(id) {
			change.Action, change.After = engine.Delete, ""
		}
		if len(forecast.Gaps) > 0 || forecast.Err != nil {
			change.After = "if the template drops it"
		}
		changes = append(changes, change)
	}
	return changes
}

// shortID leaves out the deployment's own scope.
func (d *deployer) shortID(id string) string {
	scope := d.templateScope().ID()
	if !azure.Within(id, scope) || len(id) <= len(scope) {
		return id
	}
	return strings.TrimPrefix(strings.TrimPrefix(id[len(scope):], "/providers"), "/")
}
