package address

import "testing"

func TestParseKeepsAKeysDotsInOneSegment(t *testing.T) {
	hub := New("subscriptions", "hub")
	for _, c := range []struct {
		shape Shape
		want  Address
	}{
		{Shape{"resourceGroups", Any}, hub.Child("resourceGroups", "rg.prod")},
		{Shape{"resourceGroups", Any}, hub.Child("resourceGroups", "rg.lock")},
		{Shape{"resourceGroups", Any, "lock"}, hub.Child("resourceGroups", "a.lock.b", "lock")},
		{Shape{"identities", Any, "roles", Any}, hub.Child("identities", "id.a", "roles", "b.c")},
		{Shape{"agents", Any}, New("subscriptions", "agents", "agents", "agents")},
		{Shape{"deployments", Any}, New("deployments", "subscriptions.x")},
		{Shape{}, hub},
	} {
		if got, ok := c.shape.Parse(c.want.String()); !ok || got != c.want || !c.shape.Fits(got) {
			t.Errorf("%v read %s as %q", c.shape, c.want, got.path)
		}
	}
	for _, text := range []string{"", "subscriptions.hub", "subscriptions.hub.resourceGroups", "subscriptions.hub.identities.rg", "subscriptions.resourceGroups.rg"} {
		if got, ok := (Shape{"resourceGroups", Any}).Parse(text); ok {
			t.Errorf("%q was read as the group %q", text, got.path)
		}
	}
}

func TestAGlobCoversWholeSegments(t *testing.T) {
	hub := New("subscriptions", "hub")
	group, dotted, named := hub.Child("resourceGroups", "rg"), hub.Child("resourceGroups", "rg.prod"), hub.Child("resourceGroups", "agents")
	member := hub.Child("agents", "build").Index(1)
	for _, c := range []struct {
		glob    string
		address Address
		want    bool
	}{
		{"subscriptions.hub.resourceGroups.rg", group, true},
		{"subscriptions.hub.resourceGroups.rg", group.Child("lock"), true},
		{"subscriptions.hub.resourceGroups.rg", dotted, false},
		{"subscriptions.hub.resourceGroups.rg.prod", dotted, true},
		{"subscriptions.*.resourceGroups.rg", dotted, false},
		{"*.rg*", dotted, true},
		{"subscriptions.h", group, false},
		{"subscriptions.h?b", group, true},
		{"subscriptions.*.agents", member, true},
		{"subscriptions.*.agents", named, false},
		{"*.agents", New("subscriptions", "agents", "budgets", "all"), false},
		{"subscriptions.*.resourceGroups.agents", named, true},
		{"subscriptions.*.build", member, true},
		{"subscriptions.hub.agents.build[1]", member, true},
		{"subscriptions.hub.agents.build[10]", member, false},
	} {
		if got := NewGlob(c.glob, []string{"agents", "resourceGroups"}).Covers(c.address); got != c.want {
			t.Errorf("%s covers %s: got %v", c.glob, c.address, got)
		}
	}
}
