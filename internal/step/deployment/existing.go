package deployment

import (
	"context"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/template"
)

// existingID gives text as the ID of a deployment or a stack, if it is one.
func existingID(text string) (string, bool) {
	id, err := azure.ParseID(text)
	return id.String(), err == nil && (id.Is(azure.DeploymentType) || id.Is(azure.StackType))
}

// planExisting reads the outputs of a deployment that something else made.
func (d *deployer) planExisting(ctx context.Context) error {
	record, err := d.findExisting(ctx)
	if err == nil && record == nil {
		err = problem.Errorf(problem.NotFound, "there is no deployment or stack %s", d.in.Existing).In("existing").
			WithFix("check its name and scope, and apply the manifest that makes it: Azure also drops old deployments from a long history")
	}
	if record != nil {
		step.Want(ctx, step.Names, append(record.Made(), record.ID)...)
	}
	if step.Deployed(ctx); engine.Held(ctx) && (err != nil || !record.Succeeded()) || d.report(ctx, d.env.Explain(ctx, err, "existing")) {
		return nil
	}
	d.change.ResourceID, d.change.Reason = record.ID, "made elsewhere"
	d.change.Rights = diagnose.Rights(diagnose.Need{Action: typeOf(record) + "/read", Scope: record.ID})
	finish := func(ctx context.Context) (engine.Outcome, error) {
		if record.Running() {
			ended, err := d.env.Azure.JoinDeployment(ctx, record.ID, nil)
			if ended == nil && err != nil {
				return engine.Outcome{}, err
			}
			if ended != nil {
				record = ended
			}
		}
		if !record.Succeeded() {
			return engine.Outcome{}, problem.Errorf(problem.Conflict, "the last run of %s did not succeed, so it has no outputs", record.Name).In("existing").
				WithDetails(record.Failure().Error()).WithFix("apply the manifest that makes it")
		}
		return engine.Outcome{Outputs: storedOutputs(record, template.Declarations{})}, nil
	}
	if record.Running() {
		d.change.Apply = finish
		return nil
	}
	outcome, err := finish(ctx)
	if err == nil {
		d.change.Outputs = outcome.Outputs
	}
	return err
}

func (d *deployer) findExisting(ctx context.Context) (*azure.Deployment, error) {
	if id, isID := existingID(d.in.Existing); isID {
		return d.env.Azure.Deployment(ctx, id)
	}
	if !d.in.scopeExists() {
		return nil, nil
	}
	scope, _ := d.in.scope()
	record, err := d.env.Azure.Deployment(ctx, azure.ResourceID(scope, azure.DeploymentType, d.in.Existing))
	if record != nil || err != nil || d.in.Tenant {
		return record, err
	}
	return d.env.Azure.Deployment(ctx, azure.ResourceID(scope, azure.StackType, d.in.Existing))
}

func typeOf(record *azure.Deployment) string {
	if id, _ := azure.ParseID(record.ID); id.Is(azure.StackType) {
		return azure.StackType
	}
	return azure.DeploymentType
}
