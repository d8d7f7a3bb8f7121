package removal

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

// newGroup is work that a refused prune would otherwise begin with.
const newGroup = "resourceGroups: {rg-new: }"

func TestWhatIsInTheWayIsFoundBeforeOurLockIsLifted(t *testing.T) {
	const madeID = hubID + "/resourceGroups/rg-made"
	whole := inHub("resourceGroups: {rg-app: {lock: CanNotDelete}}", appTrust, appRole, appBudget,
		"deployments: {data: {template: data.json, resourceGroup: rg-app, stack: true}, "+
			"made: {template: group.json, stack: {actionOnUnmanage: {resourceGroups: delete}}}}")
	type obstacle struct{ id, body string }
	under(t, map[string]command{"destroy": destroy(whole), "prune": prune(inHub(newGroup))}, func(t *testing.T, removal command) {
		each(t, map[string]obstacle{
			"a lock on a stack's account":   {appID + accounts + "stdata" + locks + "keep", theirLock},
			"a lock on a stack's group":     {madeID + locks + "keep", theirLock},
			"a lock on an identity":         {appID + identities + "id-app" + locks + "keep", theirLock},
			"a lock on the group":           {appID + locks + "keep", theirLock},
			"a lock on the subscription":    {hubID + locks + "keep", theirLock},
			"an account in the group":       {appID + accounts + "stteam", accountBody},
			"an account in a stack's group": {madeID + accounts + "stteam", accountBody},
		}, func(e estate, c obstacle) {
			e.Write("group.json", subscriptionTemplate(group("rg-made")))
			e.given(whole)
			e.refuses(removal, e.put(c.id, c.body))

			// A person who may delete under our lock lifts it first.
			ours := appID + locks + "azvend"
			_, lock := e.Admin(http.MethodGet, ours, nil)
			e.remove(ours)
			e.remove(c.id)
			e.byHand(http.MethodPut, ours, string(lock))
			e.does(removal)
			e.lacks(appID, madeID)
		})
	})
}

func TestAStacksUpdateIsRefusedForWhatIsInItsWay(t *testing.T) {
	type update struct{ deployment, before, after, id, body string }
	each(t, map[string]update{
		"a lock on what it drops": {appStack, groupTemplate(account("stdata")), groupTemplate(), appID + accounts + "stdata" + locks + "keep", theirLock},
		"an account in a group that it drops": {
			"deployments: {data: {template: data.json, stack: {actionOnUnmanage: {resourceGroups: delete}}}}",
			subscriptionTemplate(group("rg-made")), subscriptionTemplate(), hubID + "/resourceGroups/rg-made" + accounts + "stteam", accountBody,
		},
	}, func(e estate, c update) {
		e.Write("data.json", c.before)
		e.given(inHub(appGroup, c.deployment))
		e.Write("data.json", c.after)
		next := apply(inHub("resourceGroups: {rg-app: , rg-new: }", c.deployment))
		e.refuses(next, e.put(c.id, c.body))
		e.remove(c.id)
		if listed := deletes(e.does(next)); len(listed) != 1 {
			e.Errorf("want one deletion, got %v", listed)
		}
	})
}

var tenant = manifest(hub(), vended("team", "resourceGroups: {rg-app: {lock: CanNotDelete}}", appPlain))

// cancels are the two commands that end the subscription of tenant's team.
var cancels = map[string]func(flags ...string) command{
	"destroy": func(flags ...string) command { return destroy(tenant, flags...) },
	"prune":   func(flags ...string) command { return prune(inHub(newGroup), flags...) },
}

func (e estate) isCancelled(id string) bool { return e.read(id).State != "Enabled" }

func TestACancelOverOthersResourcesNeedsAbandonResources(t *testing.T) {
	under(t, cancels, func(t *testing.T, cancel func(...string) command) {
		each(t, map[string]string{"in their group": "rg-payroll", "in ours": "rg-app", "in a group like a policy's": "rg-mdfc-export-prod2"}, func(e estate, name string) {
			team := e.given(tenant).Step("subscriptions.team").ResourceID
			if groupID := team + "/resourceGroups/" + name; !e.exists(groupID) {
				e.put(groupID, located)
			}
			theirs := e.put(team+"/resourceGroups/"+name+accounts+"stteam", accountBody)
			e.refuses(cancel("--cancel-subscription", guid(team)), theirs)

			result := e.does(cancel("--cancel-subscription", guid(team), "--abandon-resources"))
			if !e.isCancelled(team) || !slices.Contains(deletes(result), strings.ToLower(theirs)) {
				e.Errorf("want the subscription cancelled, and listed with their account:\n%s", result.Text())
			}
			if e.Snapshot()[strings.ToLower(theirs)] == "" {
				e.Error("their account was deleted, so enabling the subscription would not bring it back")
			}
		})
	})
}

func TestAbandonResourcesReachesOnlyTheSubscriptionThatIsCancelled(t *testing.T) {
	inEstate(t, func(e estate) {
		whole := manifest(hub(appGroup), vended("team"))
		team := e.given(whole).Step("subscriptions.team").ResourceID
		theirs := e.put(appID+accounts+"stteam", accountBody)
		e.try(destroy(whole, "--abandon-resources")).Exits(2).WritesNothing()
		e.refuses(destroy(whole, "--abandon-resources", "--cancel-subscription", guid(team)), theirs)
	})
}

func TestACancelPassesOverWhatLandingZonePoliciesDeploy(t *testing.T) {
	each(t, cancels, func(e estate, cancel func(...string) command) {
		team := e.given(tenant).Step("subscriptions.team").ResourceID
		e.put(e.put(team+"/resourceGroups/rg-serviceHealthAlert", located)+"/providers/Microsoft.Insights/activityLogAlerts/health", `"location": "global"`)
		e.put(e.put(team+"/resourceGroups/rg-mdfc-export-prod", located)+"/providers/Microsoft.Security/automations/export", located)
		if e.does(cancel("--cancel-subscription", guid(team))); !e.isCancelled(team) {
			e.Error("the subscription is still enabled")
		}
	})
}

func TestOnlyOurOwnUnwantedSubscriptionIsCancelled(t *testing.T) {
	inEstate(t, func(e estate) {
		team := e.given(tenant).Step("subscriptions.team").ResourceID
		e.refuses(destroy(tenant, "--cancel-subscription", guid(hubID), "--abandon-resources"), "adopted")
		e.refuses(prune(tenant, "--cancel-subscription", guid(team)), "cannot be cancelled")
		e.refuses(prune(inHub("roles: {readers: {"+reader+", scope: "+team+"}}"), "--cancel-subscription", guid(team)), "still wants")
	})
}

func TestAStackDoesNotDeleteWhatIsAbandoned(t *testing.T) {
	inEstate(t, func(e estate) {
		e.Write("group.json", subscriptionTemplate(group("rg-made")))
		whole := manifest(hub(), vended("team", "deployments: {made: {template: group.json, stack: {actionOnUnmanage: {resourceGroups: delete}}}}"))
		teamID := e.given(whole).Step("subscriptions.team").ResourceID
		theirs := e.put(teamID+"/resourceGroups/rg-made"+accounts+"stteam", accountBody)
		e.does(destroy(whole, "--cancel-subscription", guid(teamID), "--abandon-resources"))
		e.has(theirs)
	})
}
