package sandbox

import (
	"maps"
	"strings"

	"golang.org/x/time/rate"
)

// A model gives a resource type its behaviour. Every hook is optional.
type model struct {
	// typ is the full type in Azure's spelling.
	typ string
	// tracked types live in a resource group and need a location.
	tracked bool
	// staleReads lets the hostile profile answer a read after a write with the old body.
	staleReads bool

	// validate refuses a PUT. It may edit w.body, and changes nothing else.
	validate func(w *write) *armError
	// put runs once w.body is stored in res, and adds what Azure would.
	// It returns nil for the usual reply: the resource, with 201 or 200.
	put func(w *write, res *resource) *reply
	// read edits view, a shallow copy of the body with id, name and type, before it is sent.
	// Nested values are shared with the store, so replace them instead of changing them.
	read func(r *request, res *resource, view object)
	// missing is the type's own 404, if it is not ARM's ResourceNotFound.
	missing func(id resourceID) *armError
	// inUse refuses a DELETE, and holds up the deletion of the resource's group.
	inUse func(res *resource) *armError
	// remove takes over a DELETE that passed every check, and calls s.drop now or later.
	remove func(r *request, res *resource) *reply
	// removed runs after the resource has left the store, for whatever reason.
	removed func(res *resource)
	// actions answer POST {id}/{name}, for a caller who has the right {typ}/{name}/action.
	actions map[string]func(r *request, res *resource) *reply
	// buckets are the provider's own rate limits for a request: see s.bucket.
	buckets func(r *request, id resourceID) []*rate.Limiter
	// snapshot removes from a deep copy of the view what differs between equal runs.
	// Times, etags and correlation IDs are removed anyway.
	snapshot func(res *resource, view object)

	// assume gives the body of a resource that a rehearsal takes for granted.
	assume func(id resourceID) object
	// external marks a type that azvend never creates, so in a rehearsal even a GET assumes that it exists.
	external bool
}

// A write is a PUT that has passed the core's checks.
type write struct {
	*request
	id resourceID
	// body is what was sent, without id, name and type, and with its location normalised.
	body object
	// previous is the body that it replaces, or nil.
	previous object
	// preflight is set when nothing will be written, and what the body links to may not exist yet.
	preflight bool
}

var noModel = &model{}

func (s *Sandbox) model(m model) { s.models[strings.ToLower(m.typ)] = &m }

// modelOf returns noModel for a type that is only stored.
func (s *Sandbox) modelOf(id resourceID) *model {
	if m := s.models[strings.ToLower(id.typ)]; m != nil {
		return m
	}
	return noModel
}

// view returns a resource as a GET shows it.
func (s *Sandbox) view(r *request, res *resource) object {
	view := object{"id": res.id.path, "name": res.id.name, "type": res.id.typ}
	maps.Copy(view, res.body)
	if m := s.modelOf(res.id); m.read != nil {
		m.read(r, res, view)
	}
	return view
}

func (s *Sandbox) views(r *request, resources []*resource) []object {
	views := make([]object, len(resources))
	for i, res := range resources {
		views[i] = s.view(r, res)
	}
	return views
}
