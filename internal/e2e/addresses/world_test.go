package addresses

import (
	"maps"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/azvend/azvend/internal/cli/clitest"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/sandbox"
)

// Each of the many worlds is small and short-lived, so collecting less often saves much time for little memory.
func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	m.Run()
}

const header = `
version: 1
name: addresses
location: westeurope
vars:
  groups: /subscriptions/` + sandbox.SubscriptionID + `/resourceGroups
  shared: ${vars.groups}/rg-shared/providers
  registry: ${vars.shared}/Microsoft.ContainerRegistry/registries/contoso
  team: 99999999-0000-0000-0000-000000000001
`

const (
	adopted = "id: " + sandbox.SubscriptionID
	billing = `billingScope: {account: "1234567", enrollmentAccount: "7654321"}`
)

// A manifest is a list of YAML maps, which are merged at every depth.
type manifest []string

func (m manifest) with(more ...string) manifest { return slices.Concat(m, more) }

// replacing gives the manifest with each old text replaced by the new one that follows it.
func (m manifest) replacing(pairs ...string) (replaced manifest) {
	replacer := strings.NewReplacer(pairs...)
	for _, part := range m {
		replaced = append(replaced, replacer.Replace(part))
	}
	return replaced
}

// in gives the part of a manifest that holds a subscription's settings.
func in(subscription, settings string) string {
	return "subscriptions: {" + subscription + ": {" + settings + "}}"
}

func merge(into, from map[string]any) {
	for key, value := range from {
		old, wasMap := into[key].(map[string]any)
		if inner, isMap := value.(map[string]any); wasMap && isMap {
			merge(old, inner)
		} else {
			into[key] = value
		}
	}
}

type world struct {
	*clitest.World
	t *testing.T
}

func newWorld(t *testing.T, profile sandbox.Profile) world {
	w := world{clitest.New(t, sandbox.Options{Profile: profile}), t}
	if err := os.CopyFS(w.Dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	w.Env["DEVOPS_PAT"], w.Env["GITHUB_PAT"], w.Env["APP_KEY"] = sandbox.DevOpsToken, sandbox.GitHubToken, sandbox.GitHubAppKey()
	return w
}

// play runs a subtest in a world of its own, in virtual time.
func play(t *testing.T, name string, profile sandbox.Profile, test func(world)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) { test(newWorld(t, profile)) })
	})
}

func (w world) text(m manifest) string {
	whole := map[string]any{}
	for _, part := range m.with(header) {
		var tree map[string]any
		if err := yaml.Unmarshal([]byte(part), &tree); err != nil {
			w.t.Fatalf("%v in:\n%s", err, part)
		}
		merge(whole, tree)
	}
	text, err := yaml.Marshal(whole)
	if err != nil {
		w.t.Fatal(err)
	}
	return string(text)
}

// try runs a command, such as "apply --prune", on what the selectors cover.
func (w world) try(command string, m manifest, only ...string) clitest.Result {
	w.t.Helper()
	words := strings.Fields(command)
	for _, selector := range only {
		words = append(words, "--only", selector)
	}
	return w.Do(words[0], w.text(m), words[1:]...)
}

// run is try for a command that must succeed.
func (w world) run(command string, m manifest, only ...string) clitest.Result {
	w.t.Helper()
	result := w.try(command, m, only...)
	if result.Exit != 0 {
		w.t.Fatalf("%s %s: exit code %d\n%s\n%s", command, only, result.Exit, result.Stderr, strings.Join(m, "\n"))
	}
	return result
}

// hasEmptyPlan demands that nothing is left to do, to wait for or to prune.
func (w world) hasEmptyPlan(m manifest) {
	w.t.Helper()
	for _, step := range w.run("plan --prune", m).Steps {
		if step.Action != engine.Keep {
			w.t.Errorf("the plan still has: %s %s (%s)", step.Action, step.ID, step.Reason)
		}
	}
}

// state lets the tenant settle, and gives it without what no removal takes: Azure's record of a stack's run.
func (w world) state() sandbox.Snapshot {
	time.Sleep(5 * time.Minute)
	state := w.Snapshot()
	maps.DeleteFunc(state, func(id, text string) bool {
		return strings.Contains(id, "/microsoft.resources/deployments/") && !strings.Contains(text, "azvend-owner")
	})
	for id, text := range state {
		state[id] = lastRun.ReplaceAllString(text, "")
	}
	return state
}

// lastRun matches a stack's account of what its latest run deleted.
var lastRun = regexp.MustCompile(`"deletedResources":\[[^]]*]`)

var freshStates sync.Map

// fresh gives the state that one apply of a manifest leaves in a new tenant.
func (w world) fresh(m manifest) sandbox.Snapshot {
	w.t.Helper()
	key := strings.Join(m, "\n")
	state, known := freshStates.Load(key)
	if !known {
		other := newWorld(w.t, sandbox.Instant)
		other.run("apply", m)
		state = other.state()
		freshStates.Store(key, state)
	}
	return state.(sandbox.Snapshot)
}

func (w world) holds(want sandbox.Snapshot, when string) {
	w.t.Helper()
	got, both := w.state(), maps.Clone(want)
	maps.Copy(both, got)
	for _, id := range slices.Sorted(maps.Keys(both)) {
		if want[id] != got[id] {
			w.t.Errorf("%s, %s differs:\n  want %s\n  got  %s", when, id, want[id], got[id])
		}
	}
}

// changes gives the addresses of the steps that write.
func changes(result clitest.Result) (ids []string) {
	for _, step := range result.Steps {
		if step.Action.Writes() {
			ids = append(ids, step.ID)
		}
	}
	return ids
}
