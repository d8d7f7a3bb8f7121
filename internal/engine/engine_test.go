package engine

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/value"
)

type stepFunc func(context.Context, *value.Value) Change

func (f stepFunc) Plan(ctx context.Context, input *value.Value) Change { return f(ctx, input) }

// slow takes a second to create its resource, and then gives its own ID as an output, or fails.
func slow(id string, failure error, input value.Fields) *Node {
	return &Node{ID: address.New(id), Input: value.Object(input), Step: stepFunc(func(context.Context, *value.Value) Change {
		return Change{Action: Create, Outputs: value.Object(value.Fields{"id": value.PendingOutput()}), Apply: func(ctx context.Context) (Outcome, error) {
			select {
			case <-ctx.Done():
				return Outcome{}, ctx.Err()
			case <-time.After(time.Second):
				return Outcome{Outputs: value.Object(value.Fields{"id": value.Text(id)})}, failure
			}
		}}
	})}
}

func from(step string) value.Fields {
	return value.Fields{"from": value.Output(address.New(step), "id")}
}

func fixed(id string, change Change) *Node {
	return &Node{ID: address.New(id), Step: stepFunc(func(context.Context, *value.Value) Change { return change })}
}

func converge(ctx context.Context, t *testing.T, options Options, outputs value.Fields, nodes ...*Node) (plan, applied *Result) {
	t.Helper()
	graph, problems := NewGraph(nodes, value.Object(outputs))
	if problems != nil {
		t.Fatal(problems)
	}
	plan = Plan(ctx, graph, options)
	return plan, Apply(ctx, plan, options)
}

func expect(t *testing.T, result *Result, want string) {
	t.Helper()
	var steps []string
	for _, step := range result.Steps {
		steps = append(steps, fmt.Sprint(step.ID, " ", step.Action, " ", step.Status))
	}
	if got := strings.Join(steps, ", "); got != want {
		t.Errorf("got  %s\nwant %s\n%v", got, want, result.Problems)
	}
}

var broken = problem.Errorf(problem.Quota, "no room")

func TestIndependentStepsRunAtOnceUpToTheLimit(t *testing.T) {
	for parallel, want := range map[int]time.Duration{0: 2 * time.Second, 1: 4 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			plan, applied := converge(t.Context(), t, Options{Parallel: parallel}, from("d"),
				slow("a", nil, nil), slow("b", nil, nil), slow("c", nil, nil), slow("d", nil, from("a")))
			if took := time.Since(start); took != want {
				t.Errorf("parallel %d took %v, want %v", parallel, took, want)
			}
			if plan.Outputs.String() != `{"from":"(known after apply)"}` || applied.Outputs.String() != `{"from":"d"}` {
				t.Errorf("planned %v, applied %v", plan.Outputs, applied.Outputs)
			}
		})
	}
}

func TestAFailureSkipsItsDependantsAndOtherBranchesFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := fixed("set", Change{Then: []*Node{slow("set[0]", nil, nil)}})
		set.Quiet, set.Needs = true, []address.Address{address.New("a")}
		_, applied := converge(t.Context(), t, Options{}, from("b"), slow("a", broken, nil), slow("b", nil, from("a")), set, slow("c", nil, nil))
		expect(t, applied, "a create failed, b create skipped, set[0] create skipped, c create done")
		if len(applied.Problems) != 1 || applied.Problems[0].Step != "a" || applied.Outputs.Get("from") != nil {
			t.Errorf("problems %v, outputs %v", applied.Problems, applied.Outputs)
		}
	})
}

func TestMaxFailuresStartsNoMoreSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, applied := converge(t.Context(), t, Options{Parallel: 1, MaxFailures: 1}, nil, slow("a", broken, nil), slow("b", nil, nil))
		expect(t, applied, "a create failed, b create skipped")
	})
}

func TestAPlanGoesOnPastAnErrorThatStillHasOutputs(t *testing.T) {
	first := fixed("a", Change{Action: Create, Outputs: value.Object(value.Fields{"id": value.PendingParent()}), Problems: problem.List{broken}})
	graph, _ := NewGraph([]*Node{first, slow("b", nil, from("a"))}, nil)
	expect(t, Plan(t.Context(), graph, Options{}), "a create failed, b create planned")
}

func TestNoWriteSeesAnUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := fixed("a", Change{Outputs: value.Object(value.Fields{"id": value.PendingOutput()})})
		_, applied := converge(t.Context(), t, Options{}, nil, never, slow("b", broken, from("a")), slow("c", broken, from("b")))
		expect(t, applied, "a keep done, b deferred skipped, c deferred skipped")
	})
}

func TestApplyStopsAtAReplaceThatThePlanDidNotShow(t *testing.T) {
	node := &Node{ID: address.New("a"), Step: stepFunc(func(ctx context.Context, _ *value.Value) Change {
		if !Applying(ctx) {
			return Change{Action: Deferred}
		}
		return Change{Action: Replace, Apply: func(context.Context) (Outcome, error) { t.Error("replaced"); return Outcome{}, nil }}
	})}
	_, applied := converge(t.Context(), t, Options{}, nil, node)
	expect(t, applied, "a replace failed")
}

func TestAStepWithNothingToDoIsReadOnce(t *testing.T) {
	var plans, reads atomic.Int32
	quiet := stepFunc(func(ctx context.Context, _ *value.Value) Change {
		plans.Add(1)
		_, _ = Shared(ctx, "list", func() (int32, error) { return reads.Add(1), nil })
		return Change{}
	})
	_, applied := converge(t.Context(), t, Options{}, nil, &Node{ID: address.New("a"), Step: quiet}, &Node{ID: address.New("b"), Step: quiet, Needs: []address.Address{address.New("a")}})
	if plans.Load() != 2 || reads.Load() != 1 || applied.Changed() {
		t.Errorf("%d plans, %d reads, changed %v", plans.Load(), reads.Load(), applied.Changed())
	}
}

func TestAnOrphanIsDeletedOnlyWhenPruning(t *testing.T) {
	for prune, want := range map[bool]string{false: "old keep done", true: "old delete done"} {
		deleted := false
		orphan := fixed("old", Change{Action: Delete, Orphan: true, Apply: func(context.Context) (Outcome, error) { deleted = true; return Outcome{}, nil }})
		sweep := fixed("sweep", Change{Then: []*Node{orphan}})
		sweep.Quiet = true
		_, applied := converge(t.Context(), t, Options{Prune: prune}, nil, sweep)
		expect(t, applied, want)
		if deleted != prune || (len(applied.Problems) == 1) == prune {
			t.Errorf("prune %v: deleted %v, problems %v", prune, deleted, applied.Problems)
		}
	}
}

func TestAHeldStepIsOnlyReadAndItsAddressCanBeDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweep := fixed("sweep", Change{Then: []*Node{fixed("a", Change{Action: Delete})}})
		sweep.Quiet, sweep.Needs = true, []address.Address{address.New("a")}
		_, applied := converge(t.Context(), t, Options{Hold: func(id address.Address) bool { return id == address.New("a") }}, nil, slow("a", broken, nil), sweep)
		expect(t, applied, "a delete done")
	})
}

func TestCancellingSaysWhatWasInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		_, applied := converge(ctx, t, Options{}, nil, slow("a", nil, nil), slow("b", nil, from("a")), slow("c", nil, from("b")))
		expect(t, applied, "a create done, b create failed, c create skipped")
		if !strings.Contains(applied.Problems.Error(), "in flight: create b") {
			t.Errorf("got %v", applied.Problems)
		}
	})
}

func TestAnAnnouncedOutputSurvivesALaterFailure(t *testing.T) {
	var early string
	node := fixed("a", Change{Action: Create, Apply: func(ctx context.Context) (Outcome, error) {
		Announce(ctx, value.Object(value.Fields{"id": value.Text("42")}))
		if early != "42" {
			t.Errorf("the output was %q while the step still ran", early)
		}
		return Outcome{}, broken
	}})
	_, applied := converge(t.Context(), t, Options{Output: func(_ string, v *value.Value) { early = v.Text }}, from("a"), node)
	if applied.Outputs.String() != `{"from":"42"}` {
		t.Errorf("got %v", applied.Outputs)
	}
}

func TestACycleIsSpelledOut(t *testing.T) {
	_, problems := NewGraph([]*Node{slow("x", nil, from("a")), slow("a", nil, from("b")), slow("b", nil, from("a"))}, nil)
	if !strings.Contains(problems.Error(), ": a -> b -> a") {
		t.Errorf("got %v", problems)
	}
}

func TestAPanicFailsOnlyItsStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		applying := fixed("a", Change{Action: Create, Apply: func(context.Context) (Outcome, error) { panic("in apply") }})
		planning := &Node{ID: address.New("b"), Step: stepFunc(func(context.Context, *value.Value) Change { panic("in plan") })}
		beside := fixed("c", Change{Action: Create, Apply: func(context.Context) (Outcome, error) {
			_, err := Each([]int{1}, 1, func(int) (int, error) { panic("in a goroutine") })
			return Outcome{}, err
		}})
		_, applied := converge(t.Context(), t, Options{}, nil, applying, planning, beside, slow("d", nil, from("a")), slow("e", nil, nil))
		expect(t, applied, "a create failed, b deferred failed, c create failed, d create skipped, e create done")
		for _, cause := range []string{"bug: in apply", "bug: in plan", "bug: in a goroutine"} {
			if !strings.Contains(applied.Problems.Error(), cause) {
				t.Errorf("no problem says %q", cause)
			}
		}
	})
}

func TestAFoundStepWhoseAddressIsTakenIsAnError(t *testing.T) {
	for same, want := range map[[2]string]string{
		{"", ""}:       "a keep planned, x keep planned, b keep failed",
		{"one", "two"}: "a keep planned, x keep planned, b keep failed",
		{"one", "one"}: "a keep planned, x keep planned, b keep planned",
	} {
		first, second := fixed("x", Change{}), fixed("x", Change{})
		first.Same, second.Same = same[0], same[1]
		graph, _ := NewGraph([]*Node{fixed("a", Change{Then: []*Node{first}}), fixed("b", Change{Then: []*Node{second}})}, nil)
		expect(t, Plan(t.Context(), graph, Options{Parallel: 1}), want)
	}
}
