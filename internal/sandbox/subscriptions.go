package sandbox

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A subscription is the state of a stored subscription.
type subscription struct {
	placement
	vended bool
	// visible is when the rest of ARM learns of it.
	visible time.Time
	// tenant is set if the subscription was made for another tenant. accepted is set once that tenant has taken ownership.
	tenant   string
	accepted bool
	// providers is keyed by namespace, and features by namespace and name, in lower case.
	providers map[string]registration
	features  map[string]registration
}

func (s *Sandbox) installSubscriptions() {
	s.model(model{typ: subscriptionType, external: true, staleReads: true, put: s.putSubscription, read: readSubscription,
		assume: func(id resourceID) object { return object{"displayName": "Assumed subscription"} }})
	const actions = "POST /subscriptions/{id}/providers/Microsoft.Subscription/"
	s.armRoutes.handle("GET /tenants", s.listTenants)
	s.armRoutes.handle("GET /subscriptions", s.listSubscriptions)
	s.armRoutes.handle("GET /subscriptions/{id}", s.getSubscription)
	s.armRoutes.handle("GET /subscriptions/{id}/locations", s.listLocations)
	s.armRoutes.handle(actions+"rename", s.subscriptionAction("rename", s.renameSubscription))
	s.armRoutes.handle(actions+"cancel", s.subscriptionAction("cancel", s.cancelSubscription))
	s.armRoutes.handle(actions+"enable", s.subscriptionAction("enable", s.enableSubscription))
}

// subscription returns nil if there is none with that ID.
func (s *Sandbox) subscription(id string) *subscription {
	if res := s.find("/subscriptions/" + id); res != nil {
		return res.state.(*subscription)
	}
	return nil
}

func (s *Sandbox) putSubscription(_ *write, res *resource) *reply {
	res.body["state"] = "Enabled"
	res.state = &subscription{providers: map[string]registration{}, features: map[string]registration{}}
	s.place(res, s.find(rootGroup), 0)
	return nil
}

func readSubscription(r *request, res *resource, view object) {
	delete(view, "name")
	delete(view, "type")
	view["subscriptionId"], view["authorizationSource"] = res.id.subscription, "RoleBased"
	view["subscriptionPolicies"] = object{"locationPlacementId": "Public_2014-09-01", "quotaId": "EnterpriseAgreement_2014-09-01", "spendingLimit": "Off"}
	if r.apiVersion() >= "2018-06-01" {
		view["tenantId"], view["managedByTenants"] = TenantID, []object{}
	}
	if r.apiVersion() < "2019-11-01" || len(res.tags()) == 0 {
		delete(view, "tags")
	}
}

// checkSubscription refuses any request to a subscription that cannot take it.
func (s *Sandbox) checkSubscription(r *request) *armError {
	id := subscriptionOf(r.path)
	if id == "" {
		return nil
	}
	if !isGUID(id) {
		return fail(http.StatusBadRequest, "InvalidSubscriptionId", "The provided subscription identifier '%s' is malformed or invalid.", id)
	}
	res := s.require("/subscriptions/" + id)
	if res == nil {
		return subscriptionNotFound(id)
	}
	switch state := res.state.(*subscription); {
	case state.tenant != "":
		return fail(http.StatusUnauthorized, "InvalidAuthenticationTokenTenant",
			"The access token is from the wrong issuer 'https://sts.windows.net/%s/'. It must match the tenant 'https://sts.windows.net/%s/' associated with this subscription.", TenantID, state.tenant)
	case s.now.Before(state.visible) && s.shouldInjectFault(2):
		return authorizationFailed(r.caller, "Microsoft.Resources/subscriptions/read", res.id.path)
	case s.now.Before(state.visible):
		return subscriptionNotFound(id)
	case res.body["state"] != "Enabled" && operationKind(r.method) == "writes" && !within(r.path, res.id.path+"/providers/Microsoft.Subscription"):
		return fail(http.StatusConflict, "ReadOnlyDisabledSubscription",
			"The subscription '%s' is disabled and therefore marked as read only. You cannot perform any write actions on this subscription until it is re-enabled.", id)
	default:
		return nil
	}
}

func subscriptionNotFound(id string) *armError {
	return fail(http.StatusNotFound, "SubscriptionNotFound", "The subscription '%s' could not be found.", id)
}

func (s *Sandbox) listTenants(r *request) *reply {
	return s.page(r, []object{{"id": "/tenants/" + TenantID, "tenantId": TenantID, "displayName": "Contoso", "defaultDomain": tenantDomain, "tenantCategory": "Home"}})
}

// isVisibleTo reports whether a subscription or management group shows up for the caller.
// For a subscription, any role anywhere in it is enough.
func (s *Sandbox) isVisibleTo(c *caller, res *resource) bool {
	if state, ok := res.state.(*subscription); ok && (state.tenant != "" || s.now.Before(state.visible)) {
		return false
	}
	if s.can(c, res.id.action("read"), res.id.path) {
		return true
	}
	if !res.id.is(subscriptionType) {
		return false
	}
	for _, held := range s.access.byPrincipal[c.objectID] {
		if held.id.subscription == res.id.subscription && s.inForce(c, held.state.(*assignment)) {
			return true
		}
	}
	return slices.ContainsFunc(s.assignmentsOf(c.objectID, res.id.path), func(a *assignment) bool { return s.inForce(c, a) })
}

func (s *Sandbox) visibleTo(c *caller, typ string) []*resource {
	return slices.DeleteFunc(s.ofType(typ), func(res *resource) bool { return !s.isVisibleTo(c, res) })
}

func (s *Sandbox) listSubscriptions(r *request) *reply {
	return s.page(r, s.views(r, s.visibleTo(r.caller, subscriptionType)))
}

func (s *Sandbox) getSubscription(r *request) *reply {
	res := s.find(r.path)
	if !s.isVisibleTo(r.caller, res) {
		return s.getResource(r, res.id)
	}
	return respond(http.StatusOK, s.view(r, s.asRead(r, res)))
}

func (s *Sandbox) subscriptionAction(name string, act func(*request, *resource) *armError) handler {
	return func(r *request) *reply {
		res := s.find("/subscriptions/" + r.params["id"])
		f := s.authorize(r.caller, "Microsoft.Subscription/"+name+"/action", res.id.path)
		if f == nil {
			f = act(r, res)
		}
		if f != nil {
			return f.reply()
		}
		return respond(http.StatusOK, object{"subscriptionId": res.id.subscription})
	}
}

// amend changes one top-level property of a body.
func (s *Sandbox) amend(r *request, res *resource, key string, value any) {
	previous := res.body
	res.body = maps.Clone(previous)
	res.body[key] = value
	if s.modelOf(res.id).staleReads {
		s.maybeInjectStaleRead(r, res, previous)
	}
}

func checkDisplayName(name string) *armError {
	if name == "" {
		return fail(http.StatusBadRequest, "MissingParameter", "The required parameter 'DisplayName' is missing.")
	}
	if utf8.RuneCountInString(name) > 64 || strings.ContainsAny(name, "<>;|") {
		return fail(http.StatusBadRequest, "InvalidSubscriptionName", "The subscription name '%s' must have at most 64 characters, and none of < > ; |.", name)
	}
	return nil
}

func (s *Sandbox) renameSubscription(r *request, res *resource) *armError {
	var sent struct{ SubscriptionName string }
	if f := r.decode(&sent); f != nil {
		return f
	}
	if f := checkDisplayName(sent.SubscriptionName); f != nil {
		return f
	}
	s.amend(r, res, "displayName", sent.SubscriptionName)
	return nil
}

func (s *Sandbox) cancelSubscription(r *request, res *resource) *armError {
	if len(s.trackedResources(res.id.path)) > 0 && !strings.EqualFold(r.query.Get("IgnoreResourceCheck"), "true") {
		return fail(http.StatusBadRequest, "ResourcesExistingOnSubscription", "The subscription '%s' cannot be cancelled while it holds resources.", res.id.name)
	}
	s.amend(r, res, "state", "Warned")
	return nil
}

func (s *Sandbox) enableSubscription(r *request, res *resource) *armError {
	s.amend(r, res, "state", "Enabled")
	return nil
}
