package sandbox

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	aliasType   = "Microsoft.Subscription/aliases"
	aliasPrefix = "/providers/" + aliasType + "/"
)

var aliasNamePattern = regexp.MustCompile(`^[\w-]{1,64}$`)

type aliasRequest struct {
	DisplayName, Workload, BillingScope, SubscriptionID string
	AdditionalProperties                                struct {
		ManagementGroupID, SubscriptionTenantID, SubscriptionOwnerID string
		Tags                                                         object
	}
}

// An alias is the state of a stored alias.
type alias struct {
	subscription *resource
	// account is the key of the billing account that paid, or empty if the subscription was adopted.
	account string
}

func (s *Sandbox) installAliases() {
	s.model(model{typ: aliasType, read: readAlias})
	s.armRoutes.handle("GET "+aliasPrefix, s.listAliases)
	s.armRoutes.handle("PUT "+aliasPrefix+"{name}", s.putAlias)
	s.armRoutes.handle("GET "+aliasPrefix+"{name}", s.withAlias("read", func(r *request, res *resource) *reply {
		return respond(http.StatusOK, s.view(r, res))
	}))
	s.armRoutes.handle("DELETE "+aliasPrefix+"{name}", s.withAlias("delete", func(_ *request, res *resource) *reply {
		s.drop(res)
		return respond(http.StatusOK, nil)
	}))
	const offer = "/providers/Microsoft.Subscription/subscriptions/{id}/acceptOwnership"
	s.armRoutes.handle("GET "+offer+"Status", s.getOwnershipStatus)
	s.armRoutes.handle("POST "+offer, func(*request) *reply {
		return fail(http.StatusForbidden, "UserNotAuthorized", "Only a principal of the tenant that the subscription was made for can accept it.").reply()
	})
}

// withAlias authorizes the caller at the alias's own scope: owning the subscription gives no right to its alias.
// https://github.com/hashicorp/terraform-provider-azurerm/issues/12513
func (s *Sandbox) withAlias(verb string, serve func(*request, *resource) *reply) handler {
	return func(r *request) *reply {
		switch res := s.find(r.path); {
		case res == nil && r.method == http.MethodDelete:
			return respond(http.StatusNoContent, nil)
		case res == nil:
			return fail(http.StatusNotFound, "NotFound", "The alias '%s' was not found.", r.params["name"]).reply()
		case !s.can(r.caller, res.id.action(verb), res.id.path):
			return fail(http.StatusUnauthorized, "UserNotAuthorized", "User does not have access %s over scope %s.", res.id.action(verb), res.id.path[1:]).reply()
		default:
			return serve(r, res)
		}
	}
}

func (s *Sandbox) listAliases(r *request) *reply {
	return s.page(r, s.views(r, s.visibleTo(r.caller, aliasType)))
}

func readAlias(_ *request, res *resource, view object) {
	target := res.state.(*alias).subscription
	if state := target.state.(*subscription); state.tenant != "" {
		properties := encode(res.properties())
		properties["acceptOwnershipState"] = state.ownership()
		properties["acceptOwnershipUrl"] = "/providers/Microsoft.Subscription/subscriptions/" + target.id.subscription + "/acceptOwnership"
		view["properties"] = properties
	}
}

func (state *subscription) ownership() string {
	if state.accepted {
		return "Completed"
	}
	return "Pending"
}

func (s *Sandbox) getOwnershipStatus(r *request) *reply {
	state := s.subscription(r.params["id"])
	if state == nil || state.tenant == "" {
		return subscriptionNotFound(r.params["id"]).reply()
	}
	return respond(http.StatusOK, object{"subscriptionId": r.params["id"], "acceptOwnershipState": state.ownership(), "subscriptionTenantId": state.tenant})
}

func (s *Sandbox) putAlias(r *request) *reply {
	if s.find(r.path) != nil {
		return s.withAlias("write", s.repeatAlias)(r)
	}
	var body struct{ Properties aliasRequest }
	if f := r.decode(&body); f != nil {
		return f.reply()
	}
	if name := r.params["name"]; !aliasNamePattern.MatchString(name) {
		return fail(http.StatusBadRequest, "InvalidAliasName", "The alias name '%s' must be 1 to 64 letters, digits, hyphens or underscores.", name).reply()
	}
	if body.Properties.SubscriptionID != "" {
		return s.adopt(r, body.Properties.SubscriptionID)
	}
	if f := s.checkVend(r, body.Properties); f != nil {
		return f.reply()
	}
	return s.vend(r, body.Properties)
}

// repeatAlias answers a PUT of an existing alias. The body is ignored, but the creation quota can still refuse it.
// https://github.com/Azure/azure-rest-api-specs/issues/21924
func (s *Sandbox) repeatAlias(r *request, res *resource) *reply {
	if f := s.checkCreationQuota(res.state.(*alias).account); f != nil {
		return f.reply()
	}
	return respond(http.StatusOK, s.view(r, res))
}

func (s *Sandbox) saveAlias(r *request, state *alias, provisioningState string) *resource {
	res := s.save(r.caller, mustID(r.path), object{"properties": object{"subscriptionId": state.subscription.id.subscription, "provisioningState": provisioningState}})
	res.state = state
	s.assign(r.caller.objectID, s.access.roles[ownerRole], res.id.path, 0)
	return res
}

func (s *Sandbox) adopt(r *request, id string) *reply {
	target := s.require("/subscriptions/" + id)
	if target == nil || !target.id.is(subscriptionType) {
		return subscriptionNotFound(id).reply()
	}
	if !s.can(r.caller, aliasType+"/write", target.id.path) {
		return fail(http.StatusUnauthorized, "UserNotAuthorized", "User is not authorized to add an alias to subscription '%s'.", id).reply()
	}
	return respond(http.StatusOK, s.view(r, s.saveAlias(r, &alias{subscription: target}, "Succeeded")))
}

func (s *Sandbox) checkVend(r *request, sent aliasRequest) *armError {
	more := sent.AdditionalProperties
	if !slices.Contains([]string{"Production", "DevTest"}, sent.Workload) {
		return fail(http.StatusBadRequest, "BadRequest", "The workload must be Production or DevTest.")
	}
	if f := cmp.Or(checkDisplayName(sent.DisplayName), checkTags(more.Tags), s.checkBillingScope(r.caller, sent.BillingScope)); f != nil {
		return f
	}
	if sent.isCrossTenant() && more.SubscriptionOwnerID == "" {
		return fail(http.StatusBadRequest, "MissingParameter", "The required parameter 'SubscriptionOwnerId' is missing.")
	}
	if more.ManagementGroupID != "" && !sent.isCrossTenant() {
		id, ok := parseID(more.ManagementGroupID)
		if !ok || !id.is(managementGroupType) {
			return fail(http.StatusBadRequest, "InvalidManagementGroupId", "The management group ID '%s' is not of the form %s{id}.", more.ManagementGroupID, managementGroupPrefix)
		}
		if _, f := s.parentGroup(r, id.path); f != nil {
			return f
		}
	}
	return s.checkCreationQuota(billingAccountOf(sent.BillingScope))
}

func (sent aliasRequest) isCrossTenant() bool {
	tenant := sent.AdditionalProperties.SubscriptionTenantID
	return tenant != "" && !strings.EqualFold(tenant, TenantID)
}

func (s *Sandbox) vend(r *request, sent aliasRequest) *reply {
	more, account := sent.AdditionalProperties, billingAccountOf(sent.BillingScope)
	if _, capped := s.governance.creationsLeft[account]; capped {
		s.governance.creationsLeft[account]--
	}
	id := derivedGUID("subscription", r.params["name"], strconv.Itoa(s.store.deletions[keyOf(r.path)]))
	target := s.preload("/subscriptions/"+id, object{"displayName": sent.DisplayName, "tags": more.Tags})
	made := s.delay(aliasDelay)
	state := target.state.(*subscription)
	state.vended, state.visible = true, s.now.Add(made+s.delay(visibilityDelay))

	if sent.isCrossTenant() {
		state.tenant = more.SubscriptionTenantID
		s.place(target, nil, 0)
	} else {
		// A named owner takes the creator's place: https://github.com/Azure/terraform-azurerm-lz-vending/issues/361
		s.assign(cmp.Or(strings.ToLower(more.SubscriptionOwnerID), r.caller.objectID), s.access.roles[ownerRole], target.id.path, 0)
		if more.ManagementGroupID != "" {
			s.place(target, s.find(more.ManagementGroupID), state.visible.Sub(s.now)+s.delay(hostileDelay))
		}
	}

	res := s.saveAlias(r, &alias{subscription: target, account: account}, "Accepted")
	answer := respond(http.StatusCreated, s.view(r, res))
	// Azure sends no polling header, so only a deployment can see this operation.
	answer.operation = &operation{}
	s.after(made, func() {
		res.properties()["provisioningState"] = "Succeeded"
		answer.operation.finish(nil)
	})
	return answer
}
