// Package provider registers resource providers and their preview features.
package provider

import (
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/value"
)

// The kinds of step.
const (
	Kind        engine.Kind = "provider"
	FeatureKind engine.Kind = "feature"
)

const section = "providers"

type planner struct{ env *step.Env }

// New gives the kind. A registration is never removed.
func New() step.Kind {
	entries := step.Section{Under: step.Subscription, Key: section, Description: "Resource providers to register, besides those that the steps need."}
	return step.Kind{Name: Kind, Sections: []step.Section{step.Entries(entries, wire)}}
}

func wire(b *step.Builder, e step.Entry, settings Settings) {
	provider := register(b, e.Site, value.Text(e.Key).At(e.Position), true)
	b.Fixed(e.Tree.Find(value.Expression), "a feature")
	for _, feature := range settings.Features {
		b.Once(&engine.Node{
			ID: provider.ID.Child("features", feature), Kind: FeatureKind, Step: planner{b.Env}.feature(), Needs: []address.Address{provider.ID},
			Input: value.Wire(provider.Input, func(in *input) value.Wires {
				return value.Wires{&in.Feature: value.Text(feature).At(e.Tree.Locate("features"))}
			}),
		})
	}
}

// Need gives the address of the step that registers a resource provider in a subscription.
func Need(b *step.Builder, at step.Site, namespace string) address.Address {
	return register(b, at, value.Text(namespace).At(at.Tree.Where()), false).ID
}

func register(b *step.Builder, at step.Site, namespace *value.Value, named bool) *engine.Node {
	// Azure ignores a namespace's case, so the manifest's first spelling stands for all.
	key, keys := namespace.Text, at.Tree.Get(section).Keys()
	if i := slices.IndexFunc(keys, func(listed string) bool { return strings.EqualFold(listed, key) }); i >= 0 && step.Defines(at.Tree, section, keys[i]) {
		key = keys[i]
	}
	return b.Once(&engine.Node{
		ID: at.Address.Child(section, key), Kind: Kind, Step: planner{b.Env}.provider(),
		Input: value.Wire(value.Empty(namespace.Position), func(in *input) value.Wires {
			return value.Wires{&in.Place: at.Place, &in.Namespace: namespace, &in.Named: value.Truth(named)}
		}),
	})
}

// RegisterBefore starts a subscription's listed providers before a step, since ARM registers only those that a template
// declares. A feature only orders them: one that waits for approval defers nothing.
// https://github.com/Azure/Azure-Landing-Zones/issues/4124
func RegisterBefore(b *step.Builder, at step.Site, node *engine.Node) {
	if len(at.Tree.Get(section).All()) == 0 {
		return
	}
	for _, registration := range b.NodesIn(at.Address) {
		switch {
		case registration.Kind == FeatureKind:
			node.After = append(node.After, registration.ID)
		case registration.Kind == Kind && step.Defines(at.Tree, section, registration.ID.Key()):
			node.Needs = append(node.Needs, registration.ID)
		}
	}
}
