package manifest

import (
	"slices"

	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/value"
)

// archetype gives the archetype that name names, or reports it and gives nil.
func (l *loader) archetype(name *value.Value) *value.Value {
	archetypes := l.root.Get("archetypes")
	key, _ := name.Scalar()
	found := archetypes.Get(key)
	if found == nil {
		l.reject(name.Position, problem.Suggest(key, archetypes.Keys()), "there is no archetype %s", name)
	}
	return found
}

// applyArchetypes merges each subscription over its archetype.
func (l *loader) applyArchetypes() {
	if !l.root.Get("subscriptions").Is(value.Map) {
		return
	}
	subscriptions := l.root.Get("subscriptions").With(nil)
	for i, entry := range subscriptions.Entries {
		name := entry.Value.Get("archetype")
		if name.IsNull() {
			continue
		}
		archetype := l.archetype(name)
		if archetype == nil {
			// Mark the subscription as unknown, so that the fields its archetype would have
			// given are not reported as missing too.
			subscriptions.Entries[i].Value = value.PendingOutput()
			continue
		}
		if !archetype.Walk(func(*value.Value) bool { l.nodes++; return l.nodes <= MaxNodes }) {
			l.exhausted = true
			l.reject(name.Position, "split the manifest", "the manifest expands to more than %d values", MaxNodes)
			return
		}
		subscriptions.Entries[i].Value = overlay(archetype.Without("allow"), entry.Value, false)
	}
	l.root = l.root.With(value.Fields{"subscriptions": subscriptions})
}

// overlay merges maps key by key; any other value replaces the base. inData is true below vars and parameters.
func overlay(base, over *value.Value, inData bool) *value.Value {
	if over.IsNull() {
		return base
	}
	if !base.Is(value.Map) || !over.Is(value.Map) {
		return over
	}
	merged := base.With(nil).At(over.Position)
	for _, entry := range over.Entries {
		i := slices.IndexFunc(merged.Entries, func(e value.Entry) bool { return e.Key == entry.Key })
		switch {
		case i < 0:
			merged.Entries = append(merged.Entries, entry)
		case entry.Value.IsFalse() && falseRemoves(merged.Entries[i].Value, inData):
			merged.Entries = slices.Delete(merged.Entries, i, i+1)
		default:
			entry.Value = overlay(merged.Entries[i].Value, entry.Value, inData || entry.Key == "vars" || entry.Key == "parameters")
			merged.Entries[i] = entry
		}
	}
	return merged
}

// falseRemoves reports whether overriding an archetype's entry with false removes it. If the
// entry may be a boolean, false becomes its value instead.
func falseRemoves(base *value.Value, inData bool) bool {
	return !base.Is(value.Bool) && (!inData || !base.Is(value.Expression) && !base.IsNull())
}
