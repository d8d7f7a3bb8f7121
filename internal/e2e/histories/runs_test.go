package histories

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/azvend/azvend/internal/cli/clitest"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
)

// A command is an apply, or a destroy.
type command struct {
	prune, destroy bool
	only, shard    string
	// named is the resource for which a report gave the address in only.
	named      string
	maxDeletes *int
	cancel     *site
	abandon    bool
	// reads, if set, is a part of the manifest that the run gets in place of the whole.
	reads *manifest
	// kill ends the run after one of its writes.
	kill bool
}

func (c command) removes() bool { return c.prune || c.destroy }

func (c command) flags() (flags []string) {
	add := func(applies bool, words ...string) {
		if applies {
			flags = append(flags, words...)
		}
	}
	add(c.prune, "--prune")
	add(c.only != "", "--only", c.only)
	add(c.shard != "", "--shard", c.shard)
	add(c.abandon, "--abandon-resources")
	if c.maxDeletes != nil {
		add(true, "--max-deletes", fmt.Sprint(*c.maxDeletes))
	}
	if c.cancel != nil {
		add(true, "--cancel-subscription", c.cancel.guid())
	}
	return flags
}

func (w *world) chooseCommand(t *team) command {
	w.tidy(t)
	c := command{kill: w.odds(1, 6)}
	w.choose(
		choice{5, func() {}},
		choice{12, func() { c.prune = true }},
		choice{2, func() { c.destroy = true }},
		choice{1, func() { c.destroy, c.only = true, w.chooseSelector(t) }},
		choice{4, func() { c.prune, c.only = true, w.chooseSelector(t) }},
		choice{1, func() { c.only = w.chooseSelector(t) }},
		choice{2, func() { c.prune, c.shard = w.odds(3, 4), pick(w, "0/2", "1/2", "2/2") }},
		choice{3, func() { c.prune, c.reads = true, t.firstSubscriptions(pick(w, 0, 1, 1)) }},
		choice{2, func() { w.chooseCancel(t, &c) }},
	)
	if w.odds(1, 7) {
		c.maxDeletes = new(w.random.IntN(4))
	}
	return c
}

// firstSubscriptions is the manifest with most of its files missing.
func (m manifest) firstSubscriptions(n int) *manifest {
	m.subscriptions = m.subscriptions[:min(n, len(m.subscriptions))]
	m.entries = filter(m.entries, func(e entry) bool { return m.subscription(e.site) != nil && (e.at.site == e.site || e.byID) })
	return &m
}

// chooseSelector gives an address that the manifest has or had, or a glob.
func (w *world) chooseSelector(t *team) string {
	selectors := []string{"subscriptions.*." + string(pick(w, groups, identities, deployments))}
	for _, s := range t.subscriptions {
		selectors = append(selectors, s.address())
	}
	if len(t.addresses) > 0 && w.odds(2, 3) {
		selectors = t.addresses
	}
	return pick(w, selectors...)
}

// chooseCancel removes a vended subscription's entry, or destroys it, and names it for cancelling.
func (w *world) chooseCancel(t *team, c *command) {
	c.prune = true
	c.cancel = pick(w, filter(w.sites, func(at *site) bool { return at.vended && at.id != "" && !at.cancelled })...)
	if c.cancel == nil {
		return
	}
	if c.abandon = w.odds(1, 3); w.odds(1, 3) {
		w.putWorkload(c.cancel)
	}
	switch s := t.subscription(c.cancel); {
	case s != nil && w.odds(1, 3):
		c.prune, c.destroy, c.only = false, true, s.address()
	case w.odds(7, 8):
		t.subscriptions = filter(t.subscriptions, func(s subscription) bool { return s.site != c.cancel })
	}
}

// An outcome is how a run ended.
type outcome struct {
	plan, result    clitest.Result
	refused, killed bool
	// blamed has the steps that the plan's errors name.
	blamed []string
}

// run plans a command, carries it out, and judges what it did.
func (w *world) run(t *team, c command) outcome {
	w.tidy(t)
	m := t.manifest
	if c.reads != nil {
		m = *c.reads
	}
	w.note("")
	flags := append([]string{"--json", "-f", w.render(m)}, c.flags()...)
	plan, write := []string{"plan"}, []string{"apply"}
	if c.destroy {
		plan, write = []string{"plan", "--destroy"}, []string{"destroy", "--yes"}
	}
	w.note("%s: %s %q", t.name, write[0], c.flags())
	w.Env["AZURE_CLIENT_ID"] = t.client

	j := w.newJudge(t, m, c)
	var writes int
	if j.plan, writes = w.execute(append(plan, flags...), 0); writes > 0 {
		w.fail("the plan wrote")
	}
	j.refused = j.plan.Exit != 0
	killAfter := 0
	if n := w.random.IntN(1 << 16); c.kill {
		killAfter = 1 + n%(1+len(filter(j.plan.Steps, func(s engine.StepResult) bool { return s.Action.Writes() })))
	}
	j.result, writes = w.execute(append(write, flags...), killAfter)
	j.killed = c.kill && writes >= killAfter
	time.Sleep(settling)
	w.learn()

	w.describe(&j.outcome, writes)
	j.judge(writes)
	if w.t.Failed() {
		w.t.FailNow()
	}
	if j.plan.Exit == 2 {
		t.manifest = t.valid.clone()
	} else {
		t.valid = t.clone()
	}
	return j.outcome
}

var errDead = errors.New("connection reset")

// execute runs azvend, and counts its writes. After killAfter of them the wire is dead, so the run cannot clean up.
func (w *world) execute(args []string, killAfter int) (clitest.Result, int) {
	life, end := context.WithCancel(w.t.Context())
	defer end()
	var writes atomic.Int32
	w.Wire = clitest.WireFunc(func(r *http.Request) (*http.Response, error) {
		if life.Err() != nil {
			return nil, errDead
		}
		reply, err := w.Transport().RoundTrip(r)
		if clitest.IsWrite(r.Method, r.URL.String()) && int(writes.Add(1)) == killAfter && err == nil {
			end()
			return nil, errors.Join(errDead, reply.Body.Close())
		}
		return reply, err
	})
	result := w.RunContext(life, args...)
	return result, int(writes.Load())
}

func errorsOf(r clitest.Result) problem.List {
	return filter(r.Problems, func(p *problem.Problem) bool { return p.Severity == problem.Error })
}

// describe adds a run to the history and the totals.
func (w *world) describe(o *outcome, writes int) {
	for _, step := range o.plan.Steps {
		if step.Action != engine.Keep || step.Reason != "" {
			w.note("  plan: %s %s %s (%s) %v", step.Action, step.ID, step.ResourceID, step.Reason, step.Deletes)
		}
	}
	var told []string
	for _, p := range slices.Concat(o.plan.Problems, o.result.Problems) {
		text := fmt.Sprintf("%s at %s: %s %s fix: %s", p.Severity, p.Step, p.Message, strings.Join(p.Details, " | "), p.Fix)
		if !slices.Contains(told, text) {
			told = append(told, text)
			w.note("  %s", text)
		}
	}
	for _, p := range errorsOf(o.plan) {
		o.blamed = append(o.blamed, p.Step)
	}
	w.note("  exit %d from the plan, %d from the run; %d writes; killed: %t", o.plan.Exit, o.result.Exit, writes, o.killed)
	w.totals.add("runs, each after its own plan", 1)
	if o.refused {
		w.totals.add("runs refused", 1)
		w.totals.add("runs refused for cause "+string(errorsOf(o.plan)[0].Cause), 1)
	}
	if o.killed {
		w.totals.add("runs killed", 1)
	}
}
