package histories

import (
	"slices"
	"strings"
)

// tidy drops what edits have left without sense, as the manifest's author would before a run.
func (w *world) tidy(t *team) {
	existing := map[string]record{}
	for _, r := range w.find(func(record) bool { return true }) {
		existing[r.ID] = r
	}
	keys := map[string]bool{}
	t.subscriptions = filter(t.subscriptions, func(s subscription) bool { return !s.site.cancelled && first(keys, s.key) })
	seen := map[string]bool{}
	t.entries = filter(t.entries, func(e entry) bool {
		return t.subscription(e.site) != nil && !e.at.site.cancelled && first(seen, t.address(e)) && (e.reads() || first(seen, e.id()))
	})
	for i := range t.entries {
		e := &t.entries[i]
		e.byID = e.byID && existing[e.at.id()].ID != ""
		// A template that writes over somebody else's resource asks for it. And two that write one network undo each other.
		own := map[string]bool{}
		e.parts = filter(e.parts, func(p part) bool {
			id := e.partID(p)
			return !isOthers(existing[id], t) && first(own, id) && (p.typ == accountType || first(seen, id))
		})
	}
	t.entries = filter(t.entries, func(e entry) bool { return t.canRun(e, existing) && (e.makes == "" || first(seen, e.home().id())) })
}

func (t *team) canRun(e entry, existing map[string]record) bool {
	switch {
	case e.target != "" && existing[e.target].ID == "":
		return false
	case e.makes != "":
		return !isOthers(existing[e.home().id()], t)
	case e.kind == groups || e.at.group == "" || t.groupOf(e) != nil:
		return true
	default:
		return e.kind != budgets && existing[e.at.id()].ID != ""
	}
}

func isOthers(r record, t *team) bool { return r.ID != "" && r.Maker != t.principal }

// first reports whether text is new to seen, and adds it.
func first(seen map[string]bool, text string) bool {
	was := seen[text]
	seen[text] = true
	return !was
}

// react does what a user might about a refusal, so that a history does not stay stuck at it.
func (w *world) react(o outcome) {
	w.choose(
		choice{1, func() {}},
		choice{2, w.clearObstacles},
		choice{2, func() {
			w.dropped(w.us, func(e entry) bool {
				return w.us.subscription(e.site) != nil && slices.ContainsFunc(o.blamed, func(step string) bool { return strings.HasPrefix(step, w.us.address(e)) })
			})
		}},
	)
}
