package engine_test

import (
	"context"
	"maps"
	"testing"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/value"
)

// urgencyProbe records each step's urgency. The step "slow" finds a further one.
type urgencyProbe map[string]int

func (p urgencyProbe) Plan(ctx context.Context, _ *value.Value) engine.Change {
	p[engine.StepID(ctx).String()] = engine.Urgency(ctx)
	if engine.StepID(ctx).String() == "slow" {
		return engine.Change{Then: []*engine.Node{{ID: address.New("found"), Step: p}}}
	}
	return engine.Change{}
}

func TestUrgencyWeighsTheLongestChainThatFollows(t *testing.T) {
	probe := urgencyProbe{}
	graph, problems := engine.NewGraph([]*engine.Node{
		{ID: address.New("root"), Step: probe},
		{ID: address.New("slow"), Step: probe, Needs: []address.Address{address.New("root")}, Slow: true},
		{ID: address.New("quick"), Step: probe, Needs: []address.Address{address.New("root")}},
		{ID: address.New("last"), Step: probe, After: []address.Address{address.New("quick")}},
	}, nil)
	if problems.Failed() {
		t.Fatal(problems)
	}
	engine.Plan(t.Context(), graph, engine.Options{Parallel: 1})
	if want := (urgencyProbe{"root": 101, "slow": 100, "found": 100, "quick": 2, "last": 1}); !maps.Equal(probe, want) {
		t.Errorf("got %v, want %v", probe, want)
	}
}
