package engine

import (
	"cmp"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/value"
)

// lookup reads a step's outputs for a reference. A step that has none yet gives an unknown.
func (w *walk) lookup(reference *value.Reference, _ problem.Position) (*value.Value, *problem.Problem) {
	var outputs *value.Value
	if t := w.tasks[taskKey{id: reference.Step}]; t != nil {
		outputs = t.outputs
	}
	found, p := cmp.Or(outputs, value.PendingOutput()).Follow(reference.Path, reference.Text)
	if p != nil {
		return nil, p
	}
	if found.Is(value.Unknown) {
		return &value.Value{Kind: value.Unknown, Pending: &value.Pending{Parent: found.Pending.Parent, Step: reference.Step}}, nil
	}
	return found, nil
}

func (w *walk) indexOutputs() {
	w.outputsOf = map[address.Address][]value.Entry{}
	for _, output := range w.graph.outputs.All() {
		for reference := range output.Value.References {
			w.outputsOf[reference.Step] = append(w.outputsOf[reference.Step], output)
		}
	}
}

// publishOutputs passes on the graph's outputs that a step has just made known.
func (w *walk) publishOutputs(step address.Address) {
	if w.plan == nil || w.options.Output == nil {
		return
	}
	for _, output := range w.outputsOf[step] {
		if resolved, _ := value.Resolve(output.Value, w.lookup); resolved.Awaits() == nil {
			w.options.Output(output.Key, resolved)
		}
	}
}

func (w *walk) collectOutputs() (*value.Value, problem.List) {
	outputs := value.Object(nil)
	var problems problem.List
	for _, output := range w.graph.outputs.All() {
		resolved, found := value.Resolve(output.Value, w.lookup)
		problems.Add(found...)
		if resolved.Awaits() == nil || w.plan == nil && found == nil && w.willProduce(output.Value) {
			outputs.Entries = append(outputs.Entries, value.Entry{Key: output.Key, Value: resolved})
		}
	}
	return outputs, problems
}

func (w *walk) willProduce(output *value.Value) bool {
	for reference := range output.References {
		if t := w.tasks[taskKey{id: reference.Step}]; t == nil || t.blocked {
			return false
		}
	}
	return true
}
