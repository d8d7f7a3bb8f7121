package sandbox

import "net/http"

// membership shows a subscription under its management group.
func membership(res *resource) object {
	parent := placementOf(res).parent.id.path
	return object{
		"id": parent + res.id.path, "name": res.id.name, "type": managementGroupType + "/subscriptions",
		"properties": object{
			"displayName": displayNameOf(res), "state": "Active", "tenant": TenantID,
			"parent": object{"id": parent, "name": nil, "displayName": nil},
		},
	}
}

func (s *Sandbox) listMemberships(r *request, group *resource) *reply {
	var found []object
	for _, res := range membersOf(group) {
		if res.id.is(subscriptionType) {
			found = append(found, membership(res))
		}
	}
	return s.page(r, found)
}

func (s *Sandbox) getMembership(r *request, group *resource) *reply {
	res := s.find("/subscriptions/" + r.params["id"])
	if res == nil || placementOf(res).parent != group {
		return fail(http.StatusNotFound, "NotFound", "The subscription '%s' was not found under management group '%s'.", r.params["id"], group.id.name).reply()
	}
	return respond(http.StatusOK, membership(res))
}

func (s *Sandbox) moveSubscription(r *request, target string) *reply {
	res := s.require("/subscriptions/" + r.params["id"])
	if res == nil || placementOf(res).parent == nil || s.now.Before(res.state.(*subscription).visible) {
		return subscriptionNotFound(r.params["id"]).reply()
	}
	parent, f := s.parentGroup(r, target)
	if f == nil {
		f = s.checkMove(r, res)
	}
	if f != nil {
		return f.reply()
	}
	s.place(res, parent, s.delay(roleDelay))
	if r.method == http.MethodDelete {
		return respond(http.StatusOK, nil)
	}
	return respond(http.StatusOK, membership(res))
}

// https://learn.microsoft.com/azure/governance/management-groups/manage#moving-management-groups-and-subscriptions
func (s *Sandbox) checkMove(r *request, res *resource) *armError {
	if _, f := s.parentGroup(r, placementOf(res).parent.id.path); f != nil {
		return f
	}
	for _, action := range []string{managementGroupType + "/write", managementGroupType + "/subscriptions/write", "Microsoft.Management/register/action"} {
		if f := s.authorize(r.caller, action, res.id.path); f != nil {
			return f
		}
	}
	// This one is a 400: https://github.com/Azure/Azure-Landing-Zones/issues/3888
	if !s.can(r.caller, roleAssignmentType+"/write", res.id.path) || !s.can(r.caller, roleAssignmentType+"/delete", res.id.path) {
		return fail(http.StatusBadRequest, "BadRequest", "Permission to write and delete on resources of type '%s' is required on the subscription or its ancestors.", roleAssignmentType)
	}
	return nil
}
