package sandbox

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/azvend/azvend/internal/template"
)

const deploymentType = "Microsoft.Resources/deployments"

// https://learn.microsoft.com/azure/azure-resource-manager/templates/deployment-history-deletions
const (
	historyQuota        = 800
	historyTrimmedAbove = 700
	historyTrimmedTo    = 600
	locationQuota       = 10
	deploymentLifetime  = 7 * 24 * time.Hour
)

type deployments struct {
	specRefusal SpecRefusal
	// templates holds the templates that were sent inline, by their JSON.
	templates map[string]*template.Node
}

// A deploymentRecord is the state of a stored deployment.
type deploymentRecord struct {
	order         int
	started       time.Time
	correlationID string
	template      *template.Node
	status        *operation
	operations    []deploymentOperation
	// made lists what it and its nested deployments wrote, in order.
	made []string
	// outputs includes the secure ones.
	outputs *template.Node
}

func recordOf(res *resource) *deploymentRecord {
	if record, ok := res.state.(*deploymentRecord); ok {
		return record
	}
	// A deployment that a rehearsal assumed never ran.
	return &deploymentRecord{status: &operation{done: true}}
}

func (s *Sandbox) installDeployments() {
	s.deployments = deployments{templates: map[string]*template.Node{}}
	const path = " /{scope...}/providers/" + deploymentType + "/{name}"
	s.armRoutes.handle("PUT"+path, s.putDeployment)
	s.armRoutes.handle("POST"+path+"/validate", s.validateDeployment)
	s.armRoutes.handle("POST"+path+"/whatIf", s.whatIf)
	s.armRoutes.handle("GET"+path+"/operations", s.listDeploymentOperations)
	// The SDKs leave the provider out of this one path.
	s.armRoutes.handle("GET /{scope...}/deployments/{name}/operations", s.listDeploymentOperations)
	s.armRoutes.handle("GET /subscriptions/{subscription}/providers/"+deploymentType, s.listInSubscription(deploymentType))
	s.model(model{
		typ:   deploymentType,
		inUse: deploymentActive,
		missing: func(id resourceID) *armError {
			return fail(http.StatusNotFound, "DeploymentNotFound", "Deployment '%s' could not be found.", id.name)
		},
		remove: func(_ *request, res *resource) *reply {
			s.drop(res)
			return respond(http.StatusNoContent, nil)
		},
		actions: map[string]func(*request, *resource) *reply{
			"exportTemplate": func(_ *request, res *resource) *reply {
				return respond(http.StatusOK, object{"template": recordOf(res).template})
			},
		},
	})
}

func (s *Sandbox) putDeployment(r *request) *reply {
	sub, f := s.receiveDeployment(r, "write")
	if f != nil {
		return f.reply()
	}
	status := http.StatusCreated
	if s.find(sub.id.path) != nil {
		status = http.StatusOK
	}
	res, f := s.deploy(sub)
	if f != nil {
		return f.reply()
	}
	return respond(status, s.view(r, res)).polledBy(recordOf(res).status)
}

// deploy validates and starts a deployment that no other deployment nests.
func (s *Sandbox) deploy(sub *submission) (*resource, *armError) {
	if f := s.checkWritable(sub); f != nil {
		return nil, f
	}
	forecast, f := s.forecast(sub)
	if f != nil {
		return nil, f
	}
	var registering time.Duration
	for _, res := range forecast.Resources {
		if id, ok := target(res); ok {
			registering = max(registering, s.registerFor(sub.caller, id))
		}
	}
	return s.launch(sub, registering+s.delay(deploymentDelay))
}

// registerFor registers the provider of a resource that a template declares, if the caller may.
// https://learn.microsoft.com/azure/azure-resource-manager/management/resource-providers-and-types
func (s *Sandbox) registerFor(c *caller, id resourceID) time.Duration {
	if id.subscription == "" || s.find(id.subscriptionPath()) == nil || s.registered(id.subscription, id.namespace) ||
		!s.can(c, id.namespace+"/register/action", id.subscriptionPath()) {
		return 0
	}
	return s.registerProvider(id.subscription, id.namespace)
}

func (s *Sandbox) checkWritable(sub *submission) *armError {
	if existing := s.find(sub.id.path); existing != nil {
		if f := deploymentActive(existing); f != nil {
			return f
		}
	}
	return cmp.Or(s.checkLocks(sub.id, http.MethodPut), checkTags(sub.tags()))
}

func (sub *submission) tags() any {
	if tags := sub.sent.Get("tags"); tags.Kind() == template.KindObject {
		return encode(tags)
	}
	return nil
}

func deploymentActive(res *resource) *armError {
	record := recordOf(res)
	if record.status.done {
		return nil
	}
	return fail(http.StatusConflict, "DeploymentActive",
		"The deployment with resource id '%s' cannot be saved, because this would overwrite an existing deployment which is still active. The previous deployment was started at '%s' with correlationId '%s', and will expire at '%s' if it does not complete before then.",
		res.id.path, stamp(record.started), record.correlationID, stamp(record.started.Add(deploymentLifetime)))
}

// checkHistory applies the rules that earlier deployments in the scope set.
func (s *Sandbox) checkHistory(sub *submission) *armError {
	aboveGroup := sub.id.group == ""
	if aboveGroup && sub.Location == "" {
		return fail(http.StatusBadRequest, "InvalidDeployment", "The 'location' property must be specified for '%s'.", sub.Name)
	}
	if existing := s.find(sub.id.path); existing != nil {
		if aboveGroup && existing.location() != sub.Location {
			return fail(http.StatusConflict, "InvalidDeploymentLocation",
				"Invalid deployment location '%s'. The deployment '%s' already exists in location '%s'.", sub.Location, strings.ToUpper(sub.Name), existing.location())
		}
		return nil
	}
	history := s.children(sub.id.parent, deploymentType)
	if len(history) >= historyQuota {
		return fail(http.StatusConflict, "DeploymentQuotaExceeded",
			"Creating the deployment '%s' would exceed the quota of '%d'. The current deployment count is '%d', please delete some deployments before creating a new one.", sub.Name, historyQuota, len(history))
	}
	locations := map[string]bool{sub.Location: true}
	for _, earlier := range history {
		locations[earlier.location()] = true
	}
	if aboveGroup && len(locations) > locationQuota {
		return fail(http.StatusConflict, "DeploymentQuotaExceeded",
			"Creating the deployment '%s' would exceed the deployment location quota. The current scope allows deployments to be created in at most '%d' locations.", sub.Name, locationQuota)
	}
	return nil
}

// trimHistory deletes the oldest deployments as the caller, so a lock or a missing right stops it.
func (s *Sandbox) trimHistory(sub *submission) {
	history := s.children(sub.id.parent, deploymentType)
	if len(history) <= historyTrimmedAbove {
		return
	}
	slices.SortFunc(history, func(a, b *resource) int { return recordOf(a).order - recordOf(b).order })
	for _, old := range history[:len(history)-historyTrimmedTo] {
		if s.deleteResource(internalRequest(sub.caller, http.MethodDelete, old.id.path, nil), old.id).status == http.StatusForbidden {
			return
		}
	}
}

// launch stores a deployment, and runs it after the wait.
func (s *Sandbox) launch(sub *submission, wait time.Duration) (*resource, *armError) {
	run := &deploymentRun{sandbox: s, submission: sub}
	if f := run.prepare(); f != nil {
		return nil, f
	}
	run.stored = s.save(sub.caller, sub.id, run.describe("Accepted"))
	run.record.status = s.begin(sub.request, fmt.Sprintf("%s/operationStatuses/%020d", run.stored.id.path, run.record.order))
	run.stored.state = run.record
	s.trimHistory(sub)
	s.after(0, func() { run.stored.properties()["provisioningState"] = "Running" })
	s.after(wait, run.advance)
	return run.stored, nil
}

// listInSubscription lists at the subscription's own scope. Unlike other lists, it leaves out its resource groups' contents.
func (s *Sandbox) listInSubscription(typ string) handler {
	return func(r *request) *reply {
		scope := "/subscriptions/" + r.params["subscription"]
		if f := s.authorize(r.caller, typ+"/read", scope); f != nil {
			return f.reply()
		}
		return s.page(r, s.views(r, s.children(scope, typ)))
	}
}

func (s *Sandbox) listDeploymentOperations(r *request) *reply {
	id, ok := parseID(r.params["scope"] + "/providers/" + deploymentType + "/" + r.params["name"])
	if !ok {
		return notModelled(r)
	}
	res, f := s.authorizedLookUp(r, id, "operations/read")
	if f != nil {
		return f.reply()
	}
	var items []object
	for i, op := range slices.Backward(recordOf(res).operations) {
		items = append(items, op.view(res.id.path, i))
	}
	return s.page(r, items)
}
