package survival

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/cli/clitest"
	"github.com/azvend/azvend/internal/compile"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/manifest"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/sandbox"
	"github.com/azvend/azvend/internal/step"
)

func TestContractCoversEveryKind(t *testing.T) {
	declared := declaredChanges(t)
	for _, kind := range compile.NewKinds(&step.Env{}).All {
		for _, verb := range []string{edit, rename, orphan} {
			if !slices.ContainsFunc(declared, func(c change) bool { return c.kind == kind.Name && c.verb == verb }) {
				t.Errorf(`no file in testdata/kinds has a line "# %s:" under "# kind: %s"; see docs/testing.md`, verb, kind.Name)
			}
		}
	}
}

func TestContractOfAChange(t *testing.T) {
	t.Parallel()
	for _, c := range declaredChanges(t) {
		t.Run(fmt.Sprint(fixtureName(c.file), " ", c.verb, " ", c.path[strings.LastIndex(c.path, ".")+1:]), func(t *testing.T) {
			t.Parallel()
			t.Log(c.kind, c.path, c.to)
			c.play(t)
		})
	}
}

// A group remembers what a removed deployment left in it.
var noteOfWhatStays = regexp.MustCompile(`"azvend-made-1":"\w+",`)

func (c change) play(t *testing.T) {
	kind, subjects := c.subjects(t)
	s := scenario{command: apply(kindsBase, "--json", "-f", bystander, "-f", c.write(t))}
	fresh, _ := s.calmly(t, sandbox.Instant)
	s.before = apply(kindsBase, "-f", bystander, "-f", c.file)
	s.play(t, sandbox.Options{Profile: sandbox.Realistic}, func(st *stage) {
		before := st.Snapshot()
		want := st.afterAPrune(before, fresh.state, c.stays)
		plan := st.succeeds(st.Run(as(s.command, "plan", "--prune")...)).WritesNothing()
		shows := func(planned engine.StepResult) bool {
			return planned.Action.Writes() && within(planned.ID, subjects...)
		}
		switch {
		case c.verb == edit && !slices.ContainsFunc(plan.Steps, shows):
			st.t.Errorf("the plan changes nothing in %s:\n%s", subjects, plan.Stderr)
		case c.verb == orphan && kind.Sweeps == nil:
			want = before
			st.run().WritesNothing()
		case c.verb == orphan:
			st.warnsOf(c.path, st.run().WritesNothing())
			if maps.Equal(before, want) {
				st.t.Error("the orphan leaves nothing to prune")
			}
		}

		pruned := st.succeeds(st.Run(as(s.command, "apply", "--prune", "--expect", st.Write("plan.json", plan.Stdout))...))
		got := withoutLastRuns(st.outcome().state)
		for id, state := range got {
			if c.stays != nil && azure.SameID(id, azure.Container(id)) {
				got[id] = noteOfWhatStays.ReplaceAllString(state, "")
			}
		}
		if changed := differences(withoutLastRuns(want), got); changed != "" {
			st.t.Errorf("the state differs from that of a fresh apply:\n%s", changed)
		}
		st.sparesWhatIsWanted(pruned, before, want)
		if last := st.succeeds(st.Run(as(s.command, "plan", "--prune", "--exit-code")...)); slices.ContainsFunc(last.Steps, isDeferred) {
			st.t.Errorf("a step is still deferred:\n%s", last.Stdout)
		}
	})
}

func isDeferred(s engine.StepResult) bool { return s.Action == engine.Deferred }

// subjects gives the change's kind, and its steps that the path leads to or through. So a fixture cannot claim a kind that it lacks.
func (c change) subjects(t *testing.T) (kind step.Kind, addresses []string) {
	tree, problems := manifest.Load(manifest.Inputs{Paths: []string{kindsBase, c.file}})
	if tree == nil {
		t.Fatal(problems)
	}
	program, problems := compile.Compile(tree, &step.Env{Getenv: func(string) string { return "" }, Mask: func(string) {}})
	if program == nil {
		t.Fatal(problems)
	}
	for _, node := range program.Graph.Nodes() {
		if id := node.ID.String(); node.Kind == c.kind && (within(id, c.path) || within(c.path, id)) {
			addresses = append(addresses, id)
		}
	}
	i := slices.IndexFunc(program.Kinds.All, func(k step.Kind) bool { return k.Name == c.kind })
	if i < 0 || addresses == nil {
		t.Fatalf("%s is no part of a %s", c.path, c.kind)
	}
	return program.Kinds.All[i], addresses
}

func within(id string, addresses ...string) bool {
	return slices.ContainsFunc(addresses, func(above string) bool {
		return id == above || strings.HasPrefix(id, above+".") || strings.HasPrefix(id, above+"[")
	})
}

func (st *stage) warnsOf(address string, result clitest.Result) {
	if !slices.ContainsFunc(result.Problems, func(p *problem.Problem) bool {
		return p.Severity == problem.Warning && strings.HasPrefix(p.Message, "orphan: ") && within(p.Step, address)
	}) {
		st.t.Errorf("no warning calls %s an orphan among:\n%v", address, result.Problems)
	}
}

// afterAPrune gives the state of a fresh apply, with what is documented to stay of the state before.
func (st *stage) afterAPrune(before, fresh sandbox.Snapshot, stays []string) sandbox.Snapshot {
	want := maps.Clone(fresh)
	for id, state := range before {
		_, wanted := fresh[id]
		switch {
		case wanted && strings.HasSuffix(id, "/providers"):
			want[id] = st.bothRegistrations(state, fresh[id])
		case slices.ContainsFunc(stays, func(end string) bool { return strings.HasSuffix(id, end) }):
			want[id] = state
		case wanted || !st.lasts(id, state):
		case strings.HasPrefix(id, "pool "):
			// The pool stays with its maker's role, and no other.
			want[id] = fmt.Sprintf(`{%q:"Administrator"}`, st.ObjectID(sandbox.ClientID))
		case isPlacement(id) && fresh["/subscriptions/"+path.Base(id)] != "":
			// The subscription has moved.
		default:
			want[id] = state
		}
	}
	return want
}

// lastRun matches a stack's account of what its latest run deleted.
var lastRun = regexp.MustCompile(`"deletedResources":\[[^]]*]`)

func withoutLastRuns(state sandbox.Snapshot) sandbox.Snapshot {
	plain := sandbox.Snapshot{}
	for id, text := range state {
		plain[id] = lastRun.ReplaceAllString(text, "")
	}
	return plain
}

// bothRegistrations joins two states of a subscription's providers and features, since none is ever unregistered.
func (st *stage) bothRegistrations(states ...string) string {
	both := map[string][]string{}
	for _, state := range states {
		var lists map[string][]string
		if err := json.Unmarshal([]byte(state), &lists); err != nil {
			st.t.Fatal(err)
		}
		for key, names := range lists {
			both[key] = slices.Compact(slices.Sorted(slices.Values(append(names, both[key]...))))
		}
	}
	text, _ := json.Marshal(both)
	return string(text)
}

var (
	ourLock        = regexp.MustCompile(`/locks/azvend$`)
	containerGroup = regexp.MustCompile(`/containergroups/[^/]+$`)
)

// sparesWhatIsWanted demands that nothing was deleted and made again, which the state would not show. The docs allow two
// exceptions: our own lock is lifted for a write under it, and a container group whose definition changes is replaced.
func (st *stage) sparesWhatIsWanted(result clitest.Result, before, want sandbox.Snapshot) {
	for _, r := range result.Requests {
		target, _ := url.Parse(r.URL)
		id := strings.ToLower(target.Path)
		replaced := containerGroup.MatchString(id) && before[id] != want[id]
		if r.Method == http.MethodDelete && want[id] != "" && !replaced && !ourLock.MatchString(id) {
			st.t.Errorf("%s was deleted, though it is still wanted", id)
		}
	}
}
