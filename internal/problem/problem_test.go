package problem

import (
	"errors"
	"fmt"
	"testing"
)

func TestAProblemSaysWhereWhatAndWhatToDo(t *testing.T) {
	p := Errorf(Permission, "cannot read %s", "network@1.0.0").At(Position{"azvend.yaml", 31, 15}).WithDetails("It is not yours.").WithFix("ask")
	want := "azvend.yaml:31:15: permission: cannot read network@1.0.0\n  It is not yours.\n  fix: ask"
	if p.Error() != want {
		t.Errorf("got %q, want %q", p.Error(), want)
	}
}

func TestFromFindsWrappedProblems(t *testing.T) {
	one := Errorf(Quota, "no cores")
	if got := From(fmt.Errorf("creating: %w", one)); len(got) != 1 || got[0] != one {
		t.Errorf("got %v", got)
	}
	if got := From(fmt.Errorf("creating: %w", List{one, one})); len(got) != 2 {
		t.Errorf("got %v", got)
	}
	if got := From(errors.New("odd")); got[0].Cause != Unknown || got[0].Message != "odd" {
		t.Errorf("got %v", got)
	}
}

func TestOneFaultInManyStepsIsOneProblemWithACount(t *testing.T) {
	list := List{Warnf(Network, "no NAT gateway")}
	for i := range 50 {
		list.Add(&Problem{Severity: Error, Cause: Image, Step: fmt.Sprint(i), Message: fmt.Sprint("group ", i), MergeKey: "tag 9"})
	}
	merged := list.Merged().Merged()
	if len(merged) != 2 || merged[0].Count != 50 || merged[1].Severity != Warning {
		t.Errorf("got %v, the first with count %d", merged, merged[0].Count)
	}
}

func TestSuggest(t *testing.T) {
	keys := []string{"location", "billingScope", "id"}
	for typed, want := range map[string]string{
		"locaton":       `did you mean "location"?`,
		"billing_scope": `did you mean "billingScope"?`,
		"ID":            `did you mean "id"?`,
		"somethingElse": "use one of: billingScope, id, location",
		"":              "use one of: billingScope, id, location",
	} {
		if got := Suggest(typed, keys); got != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
}
