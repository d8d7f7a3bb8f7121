package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/value"
)

// deleting has steps that lose four resources, one of which two steps list.
func deleting(status engine.Status) *engine.Result {
	result := &engine.Result{
		Steps: []engine.StepResult{
			{ID: "new", Action: engine.Create},
			{ID: "stack", Action: engine.Update, Deletes: []string{"/rg/old"}},
			{ID: "agent", Action: engine.Replace, Deletes: []string{"/agent"}},
			{ID: "group", Action: engine.Delete, Deletes: []string{"/rg", "/rg/data", "/RG/old"}, Differences: []engine.Difference{{Field: "/rg/data", Action: engine.Delete}}},
		},
		Problems: problem.List{problem.Warnf(problem.Manifest, "take care")},
		Outputs:  value.Object(value.Fields{"id": value.Text("x")}),
	}
	for i := range result.Steps {
		if result.Steps[i].Status = status; status == engine.Done {
			result.Steps[i].Started = second(0)
		}
	}
	return result
}

func TestTextListsDeletionsFirstAndCountsThemApart(t *testing.T) {
	expectText(t, New(Run{Command: "plan"}, deleting(engine.Planned)).Text(), `Would delete 4 resources:
  - /rg/old
  - /agent (replaced)
  - /rg
  - /rg/data

+ create  new
~ update  stack
± replace agent
- delete  group

warning: manifest: take care

Outputs:
  id = x

Plan: 1 to create, 1 to update, 1 to replace, 1 to delete. Would delete 4 resources.
`)
}

func TestMarkdownListsDeletionsFirstAndCountsThemApart(t *testing.T) {
	got, _, _ := strings.Cut(New(Run{Command: "apply"}, deleting(engine.Done)).Markdown(hideSecret), "### Problems")
	expectText(t, got, ticks(`## ✅ azvend apply

Done: 1 created, 1 updated, 1 replaced, 1 deleted. Deleted 4 resources.

### Deleted 4 resources

| Resource | Step | |
|---|---|---|
| '/rg/old' | 'stack' |  |
| '/agent' | 'agent' | replaced |
| '/rg' | 'group' |  |
| '/rg/data' | 'group' |  |

`))
}

func TestOnlyWhatWentIsCalledDeleted(t *testing.T) {
	gone := engine.StepResult{ID: "a", Action: engine.Delete, Status: engine.Done, Started: second(0), Deletes: []string{"/a"}}
	for name, test := range map[string]struct {
		steps       []engine.StepResult
		want, never string
	}{
		"an apply that stops at its plan": {[]engine.StepResult{{ID: "b", Action: engine.Delete, Status: engine.Planned, Deletes: []string{"/b"}}}, "Would delete 1 resource", "Deleted"},
		"a step that is skipped":          {[]engine.StepResult{gone, {ID: "b", Action: engine.Delete, Status: engine.Skipped, Deletes: []string{"/b"}}}, "Deleted 1 resource.", "/b"},
		"a step that fails": {
			[]engine.StepResult{gone, {ID: "b", Action: engine.Delete, Status: engine.Failed, Started: second(0), Deletes: []string{"/b"}}}, "Deleted 1 resource.", "Deleted 2",
		},
	} {
		r := New(Run{Command: "apply"}, &engine.Result{Steps: test.steps, Problems: problem.List{problem.Errorf(problem.Conflict, "no")}})
		for _, got := range []string{r.Text(), r.Markdown(hideSecret)} {
			if !strings.Contains(got, test.want) || strings.Contains(got, test.never) {
				t.Errorf("%s: want %q and no %q in:\n%s", name, test.want, test.never, got)
			}
		}
	}
}

func planDeleting(ids ...string) *Report {
	return New(Run{Command: "plan"}, &engine.Result{Steps: []engine.StepResult{{ID: "a", Action: engine.Delete, Status: engine.Planned, Deletes: ids}}})
}

func TestADeletedNameStaysText(t *testing.T) {
	r := planDeleting(ticks("/x' | <img src=x> @all [a](b) s3cr3t|word\n+ create z"))
	if got, want := r.Markdown(hideSecret), ticks(`| '' /x' \| <img src=x> @all [a](b) *** + create z '' | 'a' |  |`); !strings.Contains(got, want) {
		t.Errorf("no %q in:\n%s", want, got)
	}
	if got := r.Text(); !strings.Contains(got, "\n    | + create z\n") {
		t.Errorf("the second line passes for a step:\n%s", got)
	}
}

func TestDeletionsThatDoNotFitTheSummaryAreStillCounted(t *testing.T) {
	var ids []string
	for i := range 10_000 {
		ids = append(ids, fmt.Sprintf("/%0200d", i))
	}
	r := planDeleting(ids...)
	if got := r.Markdown(hideSecret); len(got) >= 1<<20 || !strings.Contains(got, "### Would delete 10000 resources") || !strings.Contains(got, "more did not fit") {
		t.Errorf("%d bytes, which start:\n%.300s", len(got), got)
	}
	if got := strings.Count(r.Text(), "\n  - /"); got != len(ids) {
		t.Errorf("the text lists %d", got)
	}
}

func TestJSONHasDeletesOnlyWhereThereAreSome(t *testing.T) {
	encoded, err := json.Marshal(New(Run{Command: "plan"}, deleting(engine.Planned)).Steps[:2])
	if err != nil {
		t.Fatal(err)
	}
	expectText(t, string(encoded), `[{"id":"new","action":"create","status":"planned"},{"id":"stack","action":"update","status":"planned","deletes":["/rg/old"]}]`)
}
