package value

import "github.com/azvend/azvend/internal/address"

// Pending says why a value is unknown.
type Pending struct {
	// Parent is true when the value belongs to a scope that is still to be made, so that nothing can be in it yet.
	Parent bool
	// Step is the step that will produce the value. It is filled in when a reference is resolved.
	Step address.Address
}

// PendingParent makes the unknown of a subscription or resource group that is still to be made.
func PendingParent() *Value { return &Value{Kind: Unknown, Pending: &Pending{Parent: true}} }

// PendingOutput makes the unknown of an output that a step has yet to produce.
func PendingOutput() *Value { return &Value{Kind: Unknown, Pending: &Pending{}} }

// Awaits says why something at or below v is unknown, or gives nil. A pending parent comes before a pending output.
func (v *Value) Awaits() *Pending {
	var found *Pending
	v.Walk(func(node *Value) bool {
		if node.Kind == Unknown && (found == nil || node.Pending.Parent) {
			found = node.Pending
		}
		return found == nil || !found.Parent
	})
	return found
}

// Late is a field that a step can plan without: it may be known only after apply.
// An unknown in any other field keeps the step from being called at all.
type Late[T any] struct {
	value   T
	pending bool
}

// Known makes a Late that is known.
func Known[T any](v T) Late[T] { return Late[T]{value: v} }

// Get gives the value, and false while it is unknown. An absent field is known, and zero.
func (l Late[T]) Get() (T, bool) { return l.value, !l.pending }

// Must gives the value inside a change's Apply, which never runs with an unknown.
func (l Late[T]) Must() T {
	if l.pending {
		panic("an unknown value was read")
	}
	return l.value
}

// JSONSchemaAlias makes the field look like a T to editors.
func (Late[T]) JSONSchemaAlias() any { return *new(T) }

func (l *Late[T]) target() any  { return &l.value }
func (l *Late[T]) markPending() { l.pending = true }

type late interface {
	target() any
	markPending()
}

// Partial gives as much of the value as is known. The rest of it is zero.
func (l Late[T]) Partial() T { return l.value }

// Pending reports whether any of the value is still unknown.
func (l Late[T]) Pending() bool { return l.pending }
