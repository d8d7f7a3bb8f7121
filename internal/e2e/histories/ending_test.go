package histories

import (
	"slices"
	"strings"
)

// end destroys all of ours, as a user who clears what stands in the way would. So a gate that refuses everything fails.
func (w *world) end() {
	w.clearObstacles()
	w.unprotect()
	last := w.run(w.us, command{destroy: true, maxDeletes: new(1000)})
	if last.result.Exit != 0 {
		w.fail("the last destroy exits %d", last.result.Exit)
		return
	}
	for _, r := range w.find(func(r record) bool { return r.Maker == w.us.principal }) {
		if !w.mayStay(r) {
			w.fail("the last destroy leaves %s %v", r.ID, r.Tags)
		}
	}
}

// unprotect applies protect: false wherever protection may be.
func (w *world) unprotect() {
	t := w.us
	for i := range t.subscriptions {
		t.subscriptions[i].protect = nil
	}
	for i := range t.entries {
		t.entries[i].protect = nil
	}
	lifting := manifest{name: t.name}
	for _, r := range w.find(func(r record) bool { return r.Type == groupType || r.Parent == "" }) {
		at := place{site: w.siteOf(r.ID)}
		if r.Type == groupType {
			at.group = lastSegment(r.ID)
		}
		if !t.everProtected[at] {
			continue
		}
		if lifting.subscription(at.site) == nil {
			lifting.subscriptions = append(lifting.subscriptions, subscription{site: at.site, key: at.site.name, protect: new(false)})
		}
		if at.group != "" {
			lifting.entries = append(lifting.entries, entry{kind: groups, site: at.site, key: at.group, name: at.group, at: at, protect: new(false)})
		}
	}
	if len(lifting.subscriptions) > 0 {
		w.run(t, command{reads: &lifting})
	}
}

func (w *world) mayStay(r record) bool {
	if r.Type == recordType && r.Tags[ownerTag] == "" {
		return true
	}
	return w.us.stripped[r.ID] || slices.ContainsFunc(w.us.leftBehind, func(text string) bool { return strings.Contains(text, r.ID) })
}

// rememberWhatStays keeps what a report says is left behind.
func (j *judge) rememberWhatStays() {
	for _, p := range j.result.Problems {
		if strings.Contains(p.Message, "left") {
			j.team.leftBehind = append(j.team.leftBehind, p.Error())
		}
	}
}
