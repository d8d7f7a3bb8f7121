package sandbox

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

var groupNamePattern = regexp.MustCompile(`^[\pL\pN_().-]{0,89}[\pL\pN_()-]$`)

func (s *Sandbox) installGroups() {
	s.model(model{typ: groupType, tracked: true, staleReads: true, validate: validateGroup, put: putGroup, remove: s.removeGroup})
	s.armRoutes.handle("GET /subscriptions/{id}/resourceGroups", s.listGroups)
	s.armRoutes.handle("GET /subscriptions/{id}/resources", s.listTracked)
	s.armRoutes.handle("GET /subscriptions/{id}/resourceGroups/{group}/resources", s.listTracked)
}

func validateGroup(w *write) *armError {
	if !groupNamePattern.MatchString(w.id.name) {
		return fail(http.StatusBadRequest, "InvalidResourceGroup",
			"The provided resource group name '%s' is not valid. It can have up to 90 letters, digits, underscores, parentheses, hyphens and periods, and cannot end in a period.", w.id.name)
	}
	return nil
}

func putGroup(_ *write, res *resource) *reply {
	res.body["properties"] = object{"provisioningState": "Succeeded"}
	return nil
}

// checkNotDeleting refuses a write to a group that is being deleted, or to anything in it.
func (s *Sandbox) checkNotDeleting(id resourceID) *armError {
	if group := s.find(id.groupPath()); id.group != "" && group != nil && group.properties()["provisioningState"] == "Deleting" {
		return fail(http.StatusConflict, "ResourceGroupBeingDeleted", "The resource group '%s' is in deprovisioning state and cannot perform this operation.", id.group)
	}
	return nil
}

func (s *Sandbox) removeGroup(r *request, group *resource) *reply {
	if running, ok := group.state.(*operation); ok && !running.done {
		return accepted(running)
	}
	op := s.begin(r, "")
	group.state, group.stale = op, nil
	group.properties()["provisioningState"] = "Deleting"
	s.after(s.delay(hostileDelay), func() {
		blockers := s.emptyGroup(group)
		if len(blockers) == 0 {
			s.drop(group)
			op.finish(nil)
			return
		}
		group.properties()["provisioningState"] = "Succeeded"
		f := fail(http.StatusConflict, "ResourceGroupDeletionBlocked",
			"Deletion of resource group '%s' failed as some resources could not be deleted. The provisioning state of the resource group will be rolled back.", group.id.name)
		f.Details = blockers
		op.finish(f)
	})
	return accepted(op)
}

// emptyGroup deletes in rounds, since one deletion can unblock another. It returns an error for each resource that stays.
func (s *Sandbox) emptyGroup(group *resource) (blockers []*armError) {
	for progress := true; progress; {
		progress, blockers = false, nil
		for _, res := range s.trackedResources(group.id.path) {
			if res.id.isChild() {
				continue
			}
			if m := s.modelOf(res.id); m.inUse != nil {
				if f := m.inUse(res); f != nil {
					f.Target = res.id.path
					blockers = append(blockers, f)
					continue
				}
			}
			s.drop(res)
			progress = true
		}
	}
	return blockers
}

// trackedResources returns what the portal would list in a scope: whatever has a location in a group.
func (s *Sandbox) trackedResources(scope string) []*resource {
	return slices.DeleteFunc(s.descendants(scope), func(res *resource) bool {
		return res.id.group == "" || res.id.is(groupType) || res.location() == ""
	})
}

func (s *Sandbox) listGroups(r *request) *reply {
	scope := s.find("/subscriptions/" + r.params["id"])
	filter, f := parseFilter(r, "tagName", "tagValue")
	if f != nil {
		return f.reply()
	}
	groups, f := s.permitted(r, "Microsoft.Resources/subscriptions/resourceGroups/read", scope.id.path, s.children(scope.id.path, groupType))
	if f != nil && !s.isVisibleTo(r.caller, scope) {
		return f.reply()
	}
	return s.page(r, s.views(r, slices.DeleteFunc(groups, filter.rejects)))
}

func (s *Sandbox) listTracked(r *request) *reply {
	scope := r.path[:strings.LastIndex(r.path, "/")]
	action := "Microsoft.Resources/subscriptions/resources/read"
	if r.params["group"] != "" {
		action = "Microsoft.Resources/subscriptions/resourceGroups/resources/read"
	}
	filter, invalid := parseFilter(r, "tagName", "tagValue", "resourceType", "resourceGroup", "name", "location")
	found, refused := s.permitted(r, action, scope, s.trackedResources(scope))
	if f := cmp.Or(refused, invalid, s.checkScope(scope)); f != nil {
		return f.reply()
	}
	var views []object
	for _, res := range slices.DeleteFunc(found, filter.rejects) {
		view := object{"id": res.id.path, "name": res.id.fullName(), "type": res.id.typ}
		for _, key := range []string{"location", "tags", "sku", "kind", "identity", "managedBy"} {
			if value := res.body[key]; value != nil {
				view[key] = value
			}
		}
		// https://learn.microsoft.com/rest/api/resources/resources/list: a tag filter leaves the tags out.
		if _, byTag := filter["tagName"]; byTag {
			delete(view, "tags")
		}
		if strings.Contains(r.query.Get("$expand"), "createdTime") {
			view["createdTime"] = stamp(res.created)
		}
		views = append(views, view)
	}
	return s.page(r, views)
}

// fullName includes the names of a child resource's parents.
func (id resourceID) fullName() string {
	if id.isChild() {
		return mustID(id.parent).fullName() + "/" + id.name
	}
	return id.name
}
