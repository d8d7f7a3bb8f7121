package sandbox

import (
	"cmp"
	"net/http"
)

// unmanage deletes or detaches resources one at a time, the last written first. One that cannot be deleted
// stays managed.
func (s *Sandbox) unmanage(c *caller, res *resource, ids []string, actions unmanageActions, done func(*armError)) {
	var deleted, detached, stuck []string
	var details []*armError
	var next func(remaining int)
	next = func(remaining int) {
		if remaining == 0 {
			properties, st := res.properties(), stackOf(res)
			properties["deletedResources"], properties["detachedResources"], properties["failedResources"] = references(deleted), references(detached), references(stuck)
			st.managed = append(stuck, st.managed...)
			done(unmanageFailure(details))
			return
		}
		path := ids[remaining-1]
		if id, _ := parseID(path); !actions.deletes(id) {
			detached = append(detached, path)
			next(remaining - 1)
			return
		}
		s.deleteAs(c, path, func(f *armError) {
			if f == nil {
				deleted = append(deleted, path)
			} else {
				stuck, details = append(stuck, path), append(details, f)
			}
			next(remaining - 1)
		})
	}
	next(len(ids))
}

func unmanageFailure(details []*armError) *armError {
	if details == nil {
		return nil
	}
	f := fail(http.StatusConflict, "DeploymentStackDeleteResourcesFailed", "One or more resources could not be deleted.")
	f.Details = details
	return f
}

func (s *Sandbox) deleteAs(c *caller, path string, done func(*armError)) {
	if s.find(path) == nil {
		done(nil)
	} else if answer := s.call(c, http.MethodDelete, path+"?api-version="+cleanupAPIVersion, nil); answer.operation != nil {
		answer.operation.then(done)
	} else {
		done(answer.failure)
	}
}

func (s *Sandbox) removeStack(r *request, res *resource) *reply {
	actions := unmanageActions{
		cmp.Or(r.query.Get("unmanageAction.Resources"), "detach"), r.query.Get("unmanageAction.ResourceGroups"), r.query.Get("unmanageAction.ManagementGroups"),
	}
	st, f := stackOf(res), actions.check()
	if f == nil && st.settings.DenySettings.denies() {
		f = s.authorize(r.caller, stackType+"/manageDenySetting/action", res.id.path)
	}
	if f != nil {
		return f.reply()
	}
	op, managed := s.begin(r, ""), st.managed
	st.managed, st.busy, res.properties()["provisioningState"] = nil, true, "deleting"
	st.liftDenies()
	s.after(s.delay(hostileDelay), func() {
		s.unmanage(r.caller, res, managed, actions, func(f *armError) {
			if f == nil {
				s.drop(res)
			}
			s.endStack(res, f, op)
		})
	})
	return accepted(op)
}
