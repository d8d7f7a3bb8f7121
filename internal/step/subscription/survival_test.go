package subscription_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/azvend/azvend/internal/cli/clitest"
	"github.com/azvend/azvend/internal/sandbox"
)

// A job is a command with the state that it starts from.
type job struct {
	before, manifest string
	args             []string
}

var jobs = map[string]job{
	"apply":   {manifest: vended + governed, args: []string{"apply"}},
	"change":  {vended + governed, edit(vended, "corp", "online", "platform", "us") + "    displayName: New\n" + edit(governed, "100", "200", "branch: main", "branch: next"), []string{"apply"}},
	"prune":   {vended + governed, vended + "    resourceGroups:\n      rg-identity: {lock: CanNotDelete}\n", []string{"apply", "--prune"}},
	"destroy": {vended + governed, vended + governed, []string{"destroy", "--yes"}},
}

// prepare brings about the job's first state, and gives its arguments.
func (j job) prepare(w world) []string {
	if j.before != "" {
		w.Do("apply", j.before).Exits(0)
		time.Sleep(time.Minute)
	}
	return slices.Concat(j.args, []string{"--json", "-f", w.Write("azvend.yaml", j.manifest)})
}

// calmly gives the state that the job ends in when nothing goes wrong, and the number of its writes.
func (j job) calmly(t *testing.T) (state sandbox.Snapshot, writes int) {
	calm(t, func(_ *testing.T, w world) {
		writes = len(w.Run(j.prepare(w)...).Exits(0).Writes())
		state = w.Snapshot()
	})
	return state, writes
}

func (w world) reaches(state sandbox.Snapshot) {
	w.t.Helper()
	time.Sleep(time.Minute)
	if difference := cmp.Diff(state, w.Snapshot()); difference != "" {
		w.t.Errorf("the state differs from a calm run's:\n%s", difference)
	}
}

// cutAt loses the reply to the nth write, after calling then.
func (w world) cutAt(n int, then func()) {
	var writes atomic.Int64
	w.Wire = clitest.WireFunc(func(request *http.Request) (*http.Response, error) {
		reply, err := w.Transport().RoundTrip(request)
		if err != nil || !clitest.IsWrite(request.Method, request.URL.String()) || writes.Add(1) != int64(n) {
			return reply, err
		}
		then()
		return nil, errors.Join(reply.Body.Close(), errors.New("connection reset"))
	})
}

func TestConvergesAfterAKillOrALostReply(t *testing.T) {
	for name, j := range jobs {
		state, writes := j.calmly(t)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for n := 1; n <= writes; n++ {
				inWorld(t, realistic, func(t *testing.T, w world) {
					args := j.prepare(w)
					ctx, kill := context.WithCancel(t.Context())
					w.cutAt(n, kill)
					w.intercept(func(*http.Request) (int, string) {
						if ctx.Err() != nil {
							return http.StatusGone, "the process is dead"
						}
						return 0, ""
					})
					w.RunContext(ctx, args...).Exits(1)
					w.Wire = w.Transport()
					w.Run(args...).Exits(0)
					w.reaches(state)
				})
				calm(t, func(_ *testing.T, w world) {
					args := j.prepare(w)
					w.cutAt(n, func() {})
					w.Run(args...).Exits(0)
					w.reaches(state)
				})
			}
		})
	}
}

func TestConvergesWithInjectedFaultsAndBesideAnotherRun(t *testing.T) {
	const seeds = 3
	for name, j := range jobs {
		state, _ := j.calmly(t)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range int64(seeds) {
				for _, runs := range []int{1, 2} {
					inWorld(t, sandbox.Options{Profile: sandbox.Hostile, Seed: seed}, func(t *testing.T, w world) {
						args := j.prepare(w)
						var running sync.WaitGroup
						for range runs {
							running.Go(func() {
								if result := w.Run(args...); result.Exit != 0 {
									t.Errorf("seed %d, %d at once: %v", seed, runs, result.Problems)
								}
							})
						}
						running.Wait()
						w.reaches(state)
						w.Run(args...).Exits(0).WritesNothing()
					})
				}
			}
		})
	}
}
