package deployment

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/template"
)

// planHeld gives the outputs of a deployment that this walk does not run, and tells the removal gate what it wants.
func (d *deployer) planHeld(ctx context.Context) error {
	err := d.findRecord(ctx)
	d.change.ResourceID = d.id
	settled := d.record != nil && d.record.Succeeded()
	if step.ReadsWants(ctx) {
		// An unreadable record hides nothing that we could delete, and the template still says what it makes.
		prepared := d.prepare(ctx) == nil && !d.change.Problems.Failed()
		settled = settled && prepared && d.isCurrent(d.record)
		d.tellWants(ctx, prepared, settled)
		d.change.Problems, err = nil, nil
	}
	if settled {
		d.change.Outputs = storedOutputs(d.record, template.Declarations{})
	}
	return err
}

func (d *deployer) tellWants(ctx context.Context, prepared, settled bool) {
	certain := false
	if prepared {
		certain = d.wantForecast(ctx, d.forecast(ctx, new(problem.List)), settled)
	}
	// What this run drops from the deployment is wanted no longer.
	if d.record != nil && (settled || !certain || !d.env.Runs(d.address)) {
		step.Want(ctx, step.HasDeployed, d.record.Made()...)
	}
}

// wantForecast reports whether the forecast is complete. A settled deployment's record makes up for any gap.
func (d *deployer) wantForecast(ctx context.Context, forecast *template.Forecast, settled bool) (certain bool) {
	own := d.templateScope().ID()
	if _, known := d.in.scope(); known || d.in.Place != nil {
		step.Deployed(ctx)
	}
	if certain = !hasGaps(forecast); !certain && !settled {
		step.MayWant(ctx, own, "")
	}
	step.Want(ctx, step.Names, d.named(forecast)...)
	step.Want(ctx, step.WillDeploy, written(forecast)...)
	for _, resource := range forecast.Resources {
		if !resource.Existing && resource.ID == "" && !settled {
			certain = false
			step.MayWant(ctx, cmp.Or(resource.Scope, own), resource.Type)
		}
	}
	return certain
}

// written lists the IDs that a template is known to write.
func written(forecast *template.Forecast) []string {
	ids := inlineChildren(forecast)
	for _, resource := range forecast.Resources {
		if !resource.Existing && resource.ID != "" {
			ids = append(ids, resource.ID)
		}
	}
	return ids
}

// named lists what a template reads or deploys into, and all its text that may be an ID.
func (d *deployer) named(forecast *template.Forecast) []string {
	ids := appendIDs(slices.Clone(forecast.Reads), d.parameters)
	for _, resource := range forecast.Resources {
		if ids = appendIDs(append(ids, resource.Scope), resource.Body); resource.Existing {
			ids = append(ids, resource.ID)
		}
	}
	return ids
}

// hasGaps reports a forecast that may lack whole resources.
func hasGaps(forecast *template.Forecast) bool {
	return forecast.Err != nil || slices.ContainsFunc(forecast.Gaps, func(gap template.Gap) bool { return !gap.Listed })
}

func appendIDs(ids []string, n *template.Node) []string {
	if strings.Contains(n.Text(), "/") {
		ids = append(ids, n.Text())
	}
	for _, item := range n.Items() {
		ids = appendIDs(ids, item)
	}
	for _, m := range n.Members() {
		ids = appendIDs(ids, m.Value)
	}
	return ids
}
