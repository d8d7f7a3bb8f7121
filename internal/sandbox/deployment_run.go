package sandbox

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/azvend/azvend/internal/template"
)

// A deploymentRun is one deployment in progress. It acts as the deployment's caller.
type deploymentRun struct {
	*submission
	sandbox    *Sandbox
	evaluation *template.Run
	record     *deploymentRecord
	stored     *resource
	// failedLate marks the writes that were accepted and then failed.
	failedLate map[*template.Resource]bool
}

func (d *deploymentRun) prepare() *armError {
	d.failedLate = map[*template.Resource]bool{}
	d.record = &deploymentRecord{order: d.sandbox.next(), started: d.sandbox.now, correlationID: d.correlationID, template: d.Template()}
	var err error
	if d.evaluation, err = template.Prepare(d.Deployment, deploymentCloud{d}); err != nil {
		return armErrorOf(err)
	}
	return nil
}

// advance writes whatever is ready, and ends the deployment when nothing is left.
func (d *deploymentRun) advance() {
	failures, finished := d.evaluation.Apply()
	if !finished || d.record.status.done {
		return
	}
	var details []*armError
	for _, failure := range failures {
		f := armErrorOf(failure.Err)
		d.log(failure.Resource, cmp.Or(f.status, http.StatusConflict), f)
		details = append(details, d.wrap(failure.Resource, f))
	}
	if details == nil {
		details = d.succeed()
	}
	properties := d.stored.properties()
	properties["provisioningState"], properties["timestamp"] = "Succeeded", stamp(d.sandbox.now)
	properties["duration"] = isoDuration(d.sandbox.now.Sub(d.record.started))
	var f *armError
	if details != nil {
		f = fail(http.StatusConflict, "DeploymentFailed", "At least one resource deployment operation failed. Please list deployment operations for details. Please see https://aka.ms/arm-deployment-operations for usage details.")
		f.Target, f.Details = d.stored.id.path, details
		properties["provisioningState"], properties["error"] = "Failed", f
	}
	d.record.status.finish(f)
}

// succeed records the results, unless an output cannot be evaluated.
func (d *deploymentRun) succeed() []*armError {
	reported, all, err := d.evaluation.Outputs()
	if err != nil {
		f := armErrorOf(err)
		d.record.operations = append(d.record.operations, deploymentOperation{kind: "EvaluateDeploymentOutput", ended: d.sandbox.now, status: http.StatusConflict, failure: f})
		return []*armError{f}
	}
	d.record.outputs = all
	properties := d.stored.properties()
	if len(reported.Members()) > 0 {
		properties["outputs"] = camelCaseKeys(reported)
	}
	properties["outputResources"] = references(slices.Compact(slices.Sorted(slices.Values(d.record.made))))
	if d.complete() {
		for _, res := range d.sandbox.undeclared(d.id, d.record.made) {
			d.send(http.MethodDelete, res.id.path, cleanupAPIVersion, nil)
		}
	}
	return nil
}

// cleanupAPIVersion is used when no api-version is given, as when ARM itself deletes a resource of any type.
const cleanupAPIVersion = "2024-01-01"

// undeclared gives the resources of a deployment's group that it does not write.
func (s *Sandbox) undeclared(deployment resourceID, written []string) []*resource {
	if deployment.group == "" {
		return nil
	}
	return slices.DeleteFunc(s.store.byParent.sorted(keyOf(deployment.parent)), func(res *resource) bool {
		return res.location() == "" || slices.ContainsFunc(written, func(id string) bool { return within(id, res.id.path) })
	})
}

// wrap buries a resource's error as Azure does: under a second failure, or as JSON inside a message.
// https://github.com/Azure/azure-quickstart-templates/issues/7528
func (d *deploymentRun) wrap(res *template.Resource, f *armError) *armError {
	switch {
	case d.failedLate[res]:
		return &armError{Code: "ResourceDeploymentFailure", Target: res.ID, Details: []*armError{f},
			Message: "The resource write operation failed to complete successfully, because it reached terminal provisioning state 'Failed'."}
	case f.Code == "InvalidTemplate" || f.status == http.StatusNotImplemented:
		return f
	default:
		return &armError{Code: statusWord(f.status), Message: string(marshal(object{"error": f}))}
	}
}

func (d *deploymentRun) log(res *template.Resource, status int, f *armError) {
	op := deploymentOperation{kind: "Create", ended: d.sandbox.now, took: d.sandbox.now.Sub(d.record.started), status: status, failure: f, target: describeResource(res)}
	if res.Existing {
		op.kind = "Read"
	}
	d.record.operations = append(d.record.operations, op)
}

func (d *deploymentRun) send(method, path, apiVersion string, body *template.Node) *reply {
	r := internalRequest(d.caller, method, "?api-version="+cmp.Or(apiVersion, cleanupAPIVersion), nil)
	// The path is set directly and not parsed, since a name may hold a question mark.
	r.path, r.correlationID = joinPath(splitPath(path)), d.correlationID
	if body != nil {
		r.body = []byte(body.String())
	}
	return d.sandbox.dispatch(r)
}

// await finishes a pending write when its operation ends. made gives the IDs that it wrote.
func (d *deploymentRun) await(res *template.Resource, op *operation, made func() []string) error {
	op.then(func(f *armError) {
		d.sandbox.after(0, func() {
			d.record.made = append(d.record.made, made()...)
			if d.failedLate[res] = f != nil; f == nil {
				d.log(res, http.StatusOK, nil)
			}
			d.evaluation.Finish(res, f.asError())
			d.advance()
		})
	})
	return template.ErrPending
}

func (d *deploymentRun) write(res *template.Resource) error {
	d.assumeScope(res)
	answer := d.send(http.MethodPut, res.ID, res.APIVersion, d.sandbox.withStandIns(res))
	if answer.failure != nil {
		return answer.failure.asError()
	}
	if answer.operation != nil {
		return d.await(res, answer.operation, func() []string { return []string{res.ID} })
	}
	d.record.made = append(d.record.made, res.ID)
	d.log(res, answer.status, nil)
	return nil
}
