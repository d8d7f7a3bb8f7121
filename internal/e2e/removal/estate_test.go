package removal

import (
	"encoding/json"
	"maps"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/azvend/azvend/internal/cli/clitest"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/sandbox"
)

// Each of the many worlds is small and short-lived, so collecting less often saves much time for little memory.
func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	m.Run()
}

// An estate is a world in which other people work too. Its folder starts with data.json, which makes the account stdata.
type estate struct {
	*clitest.World
	*testing.T
}

func newEstate(t *testing.T) estate {
	e := estate{clitest.New(t, sandbox.Options{}), t}
	e.Write("data.json", groupTemplate(account("stdata")))
	return e
}

func inEstate(t *testing.T, test func(estate)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(newEstate(t)) })
}

// each gives every case an estate of its own.
func each[T any](t *testing.T, cases map[string]T, test func(estate, T)) {
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) { inEstate(t, func(e estate) { test(e, cases[name]) }) })
	}
}

// under runs a test once for each variant.
func under[T any](t *testing.T, variants map[string]T, test func(*testing.T, T)) {
	for _, name := range slices.Sorted(maps.Keys(variants)) {
		t.Run(name, func(t *testing.T) { test(t, variants[name]) })
	}
}

// A command is one that writes, with the plan that previews it.
type command struct {
	manifest  string
	run, plan []string
}

func apply(manifest string, flags ...string) command {
	return command{manifest, append([]string{"apply"}, flags...), flags}
}

func prune(manifest string, flags ...string) command {
	return apply(manifest, append([]string{"--prune"}, flags...)...)
}

func destroy(manifest string, flags ...string) command {
	return command{manifest, append([]string{"destroy", "--yes"}, flags...), append([]string{"--destroy"}, flags...)}
}

func (e estate) plan(c command) clitest.Result {
	e.Helper()
	return e.Do("plan", c.manifest, c.plan...).WritesNothing()
}

func (e estate) try(c command) clitest.Result {
	e.Helper()
	return e.Do(c.run[0], c.manifest, c.run[1:]...)
}

// given applies a manifest, to set the scene.
func (e estate) given(manifest string) clitest.Result {
	e.Helper()
	return e.succeeds(e.try(apply(manifest)))
}

func (e estate) succeeds(result clitest.Result) clitest.Result {
	e.Helper()
	if result.Exit != 0 {
		e.Fatalf("%s exits %d:\n%v", result.Command, result.Exit, result.Problems)
	}
	return result
}

// does plans a command and runs it. Both must succeed, and list just what Azure then loses.
func (e estate) does(c command) clitest.Result {
	e.Helper()
	before, plan := e.Snapshot(), e.succeeds(e.plan(c))
	result := e.succeeds(e.try(c))
	after, listed := e.Snapshot(), deletes(plan)
	if diff := cmp.Diff(listed, deletes(result)); diff != "" {
		e.Errorf("the deletions differ (-plan +%s):\n%s", result.Command, diff)
	}
	for id := range before {
		if after[id] == "" && strings.HasPrefix(id, "/subscriptions/") && !slices.ContainsFunc(listed, func(other string) bool { return standsFor(other, id) }) {
			e.Errorf("%s is gone, and the plan did not list it", id)
		}
	}
	for _, step := range result.Steps {
		staysInSight := step.Action == engine.Replace || strings.Count(step.ResourceID, "/") == 2 // As a cancelled subscription does.
		for _, id := range lower(step.Deletes) {
			if after[id] != "" && !staysInSight {
				e.Errorf("%s lists %s, which is still there", step.ID, id)
			}
		}
	}
	return result
}

// standsFor reports whether listing one ID tells of another's loss. A resource stands for its children, and a group for its
// history and access, but not for the resources in it.
func standsFor(listed, id string) bool {
	rest, inside := strings.CutPrefix(id, listed+"/")
	isResource := strings.Contains(listed, "/providers/")
	return id == listed || inside && (isResource || strings.HasPrefix(rest, "providers/microsoft.authorization/") || strings.Contains(id, strings.ToLower(records)))
}

// refuses demands a conflict that mentions text, in the plan and before the command's first write.
func (e estate) refuses(c command, text string) {
	e.Helper()
	for _, result := range []clitest.Result{e.plan(c), e.try(c)} {
		if result.Exit != 1 || !reports(result, problem.Error, "conflict: ", text) {
			e.Fatalf("%s exits %d, want a conflict that mentions %q:\n%v\nit lists %v", result.Command, result.Exit, text, result.Problems, deletes(result))
		}
		result.WritesNothing()
	}
}

// spares runs a command that may succeed or refuse, but must neither list nor delete the IDs.
func (e estate) spares(c command, ids ...string) {
	e.Helper()
	for _, result := range []clitest.Result{e.plan(c), e.try(c)} {
		if result.Exit != 0 && !reports(result, problem.Error, "conflict: ") {
			e.Fatalf("%s exits %d for another reason than a conflict:\n%v", result.Command, result.Exit, result.Problems)
		}
		for _, id := range lower(ids) {
			if result.Exit == 0 && slices.Contains(deletes(result), id) {
				e.Errorf("%s %v lists %s", result.Command, c.plan, id)
			}
		}
	}
	e.has(ids...)
}

func (e estate) isSettled(manifest string) {
	e.Helper()
	if plan := e.plan(prune(manifest, "--exit-code")); plan.Exit != 0 {
		e.Errorf("the next plan is not empty:\n%s", plan.Text())
	}
}

// reports says whether one problem of that severity mentions all the texts, in any case.
func reports(result clitest.Result, severity problem.Severity, texts ...string) bool {
	return slices.ContainsFunc(result.Problems, func(p *problem.Problem) bool {
		lacks := func(text string) bool { return !strings.Contains(strings.ToLower(p.Error()), text) }
		return p.Severity == severity && !slices.ContainsFunc(lower(texts), lacks)
	})
}

func (e estate) warns(result clitest.Result, texts ...string) {
	e.Helper()
	if !reports(result, problem.Warning, texts...) {
		e.Errorf("no warning of %s mentions %q:\n%v", result.Command, texts, result.Problems)
	}
}

func (e estate) neverWarns(result clitest.Result, texts ...string) {
	e.Helper()
	if reports(result, problem.Warning, texts...) {
		e.Errorf("a warning of %s mentions %q:\n%v", result.Command, texts, result.Problems)
	}
}

// lower gives the distinct texts in lower case, sorted.
func lower(texts []string) (folded []string) {
	for _, text := range texts {
		folded = append(folded, strings.ToLower(text))
	}
	slices.Sort(folded)
	return slices.Compact(folded)
}

func deletes(result clitest.Result) (ids []string) {
	for _, step := range result.Steps {
		ids = append(ids, step.Deletes...)
	}
	return lower(ids)
}

func (e estate) lists(got []string, want ...string) {
	e.Helper()
	if diff := cmp.Diff(lower(want), lower(got)); diff != "" {
		e.Errorf("deletes (-want +got):\n%s", diff)
	}
}

func (e estate) exists(id string) bool {
	status, _ := e.Admin(http.MethodGet, id, nil)
	return status == http.StatusOK
}

func (e estate) has(ids ...string) {
	e.Helper()
	for _, id := range ids {
		if !e.exists(id) {
			e.Fatalf("%s is gone", id)
		}
	}
}

func (e estate) lacks(ids ...string) {
	e.Helper()
	for _, id := range ids {
		if e.exists(id) {
			e.Errorf("%s is still there", id)
		}
	}
}

type tags = map[string]string

// stored is the parts of a resource that tests read.
type stored struct {
	State      string
	Tags       tags
	Properties struct{ Description, Notes, RoleDefinitionID, SubscriptionID string }
}

func (e estate) byHand(method, id string, body any) (s stored) {
	e.Helper()
	status, reply := e.Admin(method, id, body)
	if status >= http.StatusMultipleChoices || len(reply) > 0 && json.Unmarshal(reply, &s) != nil {
		e.Fatalf("%s %s: %d %s", method, id, status, reply)
	}
	return s
}

func (e estate) read(id string) stored {
	e.Helper()
	return e.byHand(http.MethodGet, id, nil)
}

// put makes a resource from JSON members, as a person would, and gives its ID.
func (e estate) put(id string, members ...string) string {
	e.Helper()
	if parts := strings.Split(id, "/"); len(parts) > 6 && parts[5] == "providers" {
		e.Admin(http.MethodPost, "/subscriptions/"+parts[2]+"/providers/"+parts[6]+"/register", nil)
	}
	e.byHand(http.MethodPut, id, "{"+strings.Join(members, ", ")+"}")
	e.has(id)
	return id
}

func (e estate) remove(id string) {
	e.Helper()
	e.byHand(http.MethodDelete, id, nil)
}

// tagged gives tags as a JSON member.
func tagged(t tags) string {
	text, _ := json.Marshal(t) // A map of text has JSON.
	return `"tags": ` + string(text)
}

// fill puts data in an account, and gives its ID. It is lost if the account is deleted and made again.
func (e estate) fill(accountID string) string {
	e.Helper()
	return e.put(e.put(accountID+"/blobServices/default", `"properties": {}`)+"/containers/ledger", `"properties": {}`)
}

// subscription makes one that no manifest vended, and gives its resource ID.
func (e estate) subscription(alias string) string {
	e.Helper()
	id := e.put("/providers/Microsoft.Subscription/aliases/"+alias, `"properties": {"displayName": "Theirs", "workload": "Production",
		"billingScope": "/providers/Microsoft.Billing/billingAccounts/1234567/enrollmentAccounts/7654321"}`)
	return "/subscriptions/" + e.read(id).Properties.SubscriptionID
}

// atFirstWrite acts once the next run has planned everything, just before its first write reaches Azure.
func (e estate) atFirstWrite(act func()) {
	once, wire := sync.OnceFunc(act), e.Wire
	e.Wire = clitest.WireFunc(func(r *http.Request) (*http.Response, error) {
		if clitest.IsWrite(r.Method, r.URL.String()) {
			once()
		}
		return wire.RoundTrip(r)
	})
}
