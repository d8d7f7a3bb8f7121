package step

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/value"
)

// Strength says how a step wants a resource.
type Strength int

// The strengths, weakest first.
const (
	// Names is for one that the step names, reads or deploys into.
	Names Strength = iota + 1
	// WillDeploy is for one that its template makes, and HasDeployed for one that its record lists.
	WillDeploy
	HasDeployed
)

// Wanter is a step that wants a resource, or something in it.
type Wanter struct {
	Step     address.Address
	Strength Strength
}

// doubt says that a step may want anything of a type in a scope. An empty type is any that templates are used for.
type doubt struct {
	step                address.Address
	scope, resourceType string
}

// wants is what the whole manifest wants, found by reading every step of it.
type wants struct {
	mutex sync.Mutex
	// by has the wanters of each IDKey, and places the subscriptions and groups that each site's steps name.
	by     map[string][]Wanter
	places map[address.Address][]string
	doubts []doubt
	// known has the deploying steps that could say what they make.
	known map[address.Address]bool
	// protection has what entries say of protect, by IDKey.
	protection map[string]protection
}

type wantsKey struct{}

// noteWants calls note if the running step is being read for what it wants.
func noteWants(ctx context.Context, note func(w *wants, step address.Address)) {
	if w, reading := ctx.Value(wantsKey{}).(*wants); reading {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		note(w, engine.StepID(ctx))
	}
}

// ReadsWants reports whether the running step is held so that it says what it wants.
func ReadsWants(ctx context.Context) bool { return ctx.Value(wantsKey{}) != nil }

// Want says that the running step wants resources. Every ID in its input, and its own resource, count without this.
func Want(ctx context.Context, strength Strength, ids ...string) {
	noteWants(ctx, func(w *wants, step address.Address) {
		for _, id := range ids {
			w.add(step, strength, id)
		}
	})
}

// MayWant says that the running step may make anything of a type in a scope, or of any type for "".
func MayWant(ctx context.Context, scope, resourceType string) {
	noteWants(ctx, func(w *wants, step address.Address) { w.doubts = append(w.doubts, doubt{step, scope, resourceType}) })
}

// Deployed says that the running step has told all that it makes.
func Deployed(ctx context.Context) {
	noteWants(ctx, func(w *wants, step address.Address) { w.known[step] = true })
}

func wantNamed(ctx context.Context, input *value.Value) {
	noteWants(ctx, func(w *wants, step address.Address) { w.addNamed(step, input) })
}

// add has a resource's parents wanted too, since it would go with any of them.
func (w *wants) add(step address.Address, strength Strength, id string) {
	if !strings.Contains(id, "/") {
		return
	}
	for i, key := range azure.Lineage(id) {
		if i > 0 {
			strength = Names
		} else if site := step.Subscription(); azure.SameID(key, azure.Container(key)) && !slices.Contains(w.places[site], key) {
			w.places[site] = append(w.places[site], key)
		}
		if last := len(w.by[key]) - 1; last < 0 || w.by[key][last] != (Wanter{step, strength}) {
			w.by[key] = append(w.by[key], Wanter{step, strength})
		}
	}
}

func (w *wants) addNamed(step address.Address, input *value.Value) {
	input.Walk(func(v *value.Value) bool {
		w.add(step, Names, v.Text)
		if group, _ := v.Get("managementGroup").Scalar(); group != "" {
			w.add(step, Names, azure.ManagementGroupScope(group))
		}
		for _, part := range v.Parts {
			if part.SecretRef != nil && part.SecretRef.VaultID != "" {
				w.add(step, Names, part.SecretRef.VaultID+"/secrets/"+part.SecretRef.Name)
			}
		}
		return true
	})
}

// readWants reads the whole manifest once, when the run first has something to delete.
func (e *Env) readWants(ctx context.Context) (*wants, error) {
	return e.wants.Get(ctx, struct{}{}, func(ctx context.Context) (*wants, error) {
		w := &wants{by: map[string][]Wanter{}, places: map[address.Address][]string{}, known: map[address.Address]bool{}, protection: map[string]protection{}}
		remaining := e.Remaining()
		// What a step's input spells out is wanted even if the step cannot be read.
		for _, node := range remaining.Nodes() {
			w.addNamed(node.ID, node.Input)
		}
		read := e.Whole().WithNeeds(func(node *engine.Node) bool { return remaining.Has(node.ID) || node.Input.Get(protectKey) != nil })
		engine.Read(context.WithValue(azure.Impatient(ctx), wantsKey{}, w), read)
		for _, node := range remaining.Nodes() {
			if slices.ContainsFunc(e.Kinds, func(kind Kind) bool { return kind.Name == node.Kind && kind.Deploys }) && !w.known[node.ID] {
				w.doubtSite(node.ID)
			}
		}
		return w, ctx.Err()
	})
}

func (w *wants) doubtSite(step address.Address) {
	scopes := w.places[step.Subscription()]
	if step.Subscription().IsZero() {
		scopes = []string{"/"}
	}
	for _, scope := range scopes {
		w.doubts = append(w.doubts, doubt{step: step, scope: scope})
	}
}

// Demand is who wants a resource.
type Demand struct {
	// Wanter is the step that wants it most, and zero if none is known to.
	Wanter
	// Doubter is a step that may turn out to want it, or zero.
	Doubter address.Address
}

// DemandFor says whether any step of the whole manifest that stays, other than the running one, wants a resource.
func (e *Env) DemandFor(ctx context.Context, resourceID string) (demand Demand, err error) {
	w, err := e.readWants(ctx)
	if err != nil {
		return demand, err
	}
	counts := func(step address.Address) bool { return step != engine.StepID(ctx) && e.Remaining().Has(step) }
	for _, wanter := range w.by[azure.IDKey(resourceID)] {
		if counts(wanter.Step) && (demand.Step.IsZero() || e.outranks(wanter, demand.Wanter)) {
			demand.Wanter = wanter
		}
	}
	id, _ := azure.ParseID(resourceID)
	for _, d := range w.doubts {
		if counts(d.step) && azure.Within(resourceID, d.scope) && (id.Is(d.resourceType) || d.resourceType == "" && isTemplateMade(id)) {
			demand.Doubter = d.step
		}
	}
	return demand, nil
}

// outranks picks the same wanter in every run: the strongest, an entry before a step that serves one, and then the first by address.
func (e *Env) outranks(a, b Wanter) bool {
	switch {
	case a.Strength != b.Strength:
		return a.Strength > b.Strength
	case e.IsEntry(a.Step) != e.IsEntry(b.Step):
		return e.IsEntry(a.Step)
	}
	return address.Compare(a.Step, b.Step) < 0
}

// isTemplateMade is false for what holds no data, and has a name that a template would hardly arrive at.
func isTemplateMade(id azure.ID) bool {
	return id.Parent != "/" && !strings.HasPrefix(strings.ToLower(id.Type), "microsoft.authorization/") && !id.Is(azure.DeploymentType) && !id.Is(azure.StackType)
}
