package removal

import "testing"

func TestAChangedIDIsReportedAndThenPruned(t *testing.T) {
	type content struct {
		// isAdopted says that rg-app was there before, in both subscriptions.
		isAdopted bool
		line      string
		step      string
	}
	cases := map[string]content{
		"a group":                          {false, "", "resourceGroups.rg-app"},
		"a group with a stack":             {false, appStack, "deployments.data"},
		"an identity in an adopted group":  {true, appIdentity, "identities.id-app"},
		"a stack in an adopted group":      {true, appStack, "deployments.data"},
		"a deployment in an adopted group": {true, appPlain, "deployments.data"},
		"a set in an adopted group":        {true, appWeb, "agents.web[0]"},
		"a role on an adopted group":       {true, appRole, "roles.readers"},
		"a budget on the subscription":     {true, "budgets: {monthly: {amount: 10}}", "budgets.monthly"},
	}
	under(t, map[string]bool{"after a plain apply": true, "at once": false}, func(t *testing.T, appliesFirst bool) {
		each(t, cases, func(e estate, c content) {
			next := e.subscription("next")
			if c.isAdopted {
				e.put(appID, located)
				e.put(next+"/resourceGroups/rg-app", located)
			}
			old := e.given(inHub(appGroup, c.line)).Step("subscriptions.hub." + c.step).ResourceID
			moved := manifest(adopted("hub", next, appGroup, c.line))
			if appliesFirst {
				e.warns(e.does(apply(moved)), "orphan", old)
				e.has(old)
			}
			result := e.does(prune(moved))
			e.lacks(old)
			e.has(result.Step("subscriptions.hub." + c.step).ResourceID)
			if e.exists(appID) != c.isAdopted {
				e.Errorf("the old group is there: %v", !c.isAdopted)
			}
			e.isSettled(moved)
		})
	})
}

// An adopted group has no seal, so a receipt on it in a subscription that the manifest has left may be a copy.
func TestABudgetOnAnAdoptedGroupMustBeNamedAfterAChangedID(t *testing.T) {
	inEstate(t, func(e estate) {
		next := e.subscription("next")
		e.put(appID, located)
		e.put(next+"/resourceGroups/rg-app", located)
		old := e.given(inHub(appGroup, appBudget)).Step("subscriptions.hub.budgets.monthly").ResourceID
		moved := manifest(adopted("hub", next, appGroup, appBudget))
		result := e.does(prune(moved))
		e.warns(result, "may have been copied", old)
		e.has(old)
		e.lists(deletes(e.does(destroy(moved, "--only", result.Problems[0].Step))), old)
		e.isSettled(moved)
	})
}

func TestAChildThatMovesBetweenAdoptedParentsStaysOurs(t *testing.T) {
	type child struct{ line, id string }
	each(t, map[string]child{
		"a budget":     {appBudget, budgets + "monthly"},
		"a credential": {appTrust, identities + "id-app" + credentials + "main"},
	}, func(e estate, c child) {
		in := func(name string) string { return inHub("resourceGroups: {rg-app: {name: "+name+"}}", c.line) }
		for _, name := range []string{"rg-old", "rg-new"} {
			e.put(e.put(hubID+"/resourceGroups/"+name, located)+identities+"id-app", located)
		}
		e.given(in("rg-old"))
		e.lists(deletes(e.does(prune(in("rg-new")))), hubID+"/resourceGroups/rg-old"+c.id)
		e.lists(deletes(e.does(destroy(in("rg-new")))), hubID+"/resourceGroups/rg-new"+c.id)
	})
}
