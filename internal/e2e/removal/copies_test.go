package removal

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
)

const (
	theirBudget     = `"properties": {"category": "Cost", "amount": 5, "timeGrain": "Monthly", "timePeriod": {"startDate": "2000-01-01T00:00:00Z"}}`
	theirCredential = `"properties": {"issuer": "https://issuer.example", "subject": "theirs", "audiences": ["api://AzureADTokenExchange"]}`
	theirContainer  = located + `, "properties": {"osType": "Linux", "containers": [{"name": "web", "properties": {
		"image": "mcr.microsoft.com/azuredocs/aci-helloworld:1", "resources": {"requests": {"cpu": 1, "memoryInGB": 1}}}}]}`
)

// A copier gives a resource's tags as they arrive on another.
type copier func(tags) tags

var copiers = map[string]copier{
	"with the seal": maps.Clone[tags],
	"without the seal": func(original tags) tags {
		copied := maps.Clone(original)
		delete(copied, "azvend-seal")
		return copied
	},
}

// A copyCase has someone copy the marks of what lines make.
type copyCase struct {
	lines []string
	// step made the original.
	step string
	// copy works in a group of the team's, and gives what must survive.
	copy func(e estate, original, theirGroup string) []string
}

// survivesEveryRemoval tries a case in three places. The original must still go, and the copy must outlive it.
func survivesEveryRemoval(t *testing.T, cases map[string]copyCase) {
	const same, listed, unlisted = "the same subscription", "another of the manifest", "one outside the manifest"
	under(t, map[string]string{same: same, listed: listed, unlisted: unlisted}, func(t *testing.T, place string) {
		each(t, cases, func(e estate, c copyCase) {
			theirs, other := hubID, ""
			if place != same {
				theirs = e.subscription("theirs")
			}
			if place == listed {
				other = adopted("other", theirs)
			}
			whole, emptied := manifest(hub(c.lines...), other), manifest(hub(), other)
			original := e.given(whole).Step("subscriptions.hub." + c.step).ResourceID
			copies := c.copy(e, original, e.put(theirs+"/resourceGroups/rg-team", located))

			e.neverWarns(e.succeeds(e.plan(apply(whole))), "orphan")
			e.lists(deletes(e.succeeds(e.try(prune(whole)))))
			e.has(copies...)
			e.succeeds(e.try(destroy(whole)))
			e.has(copies...)
			e.lacks(original)
			e.succeeds(e.try(prune(emptied)))
			e.has(copies...)
		})
	})
}

func TestCopiedTagsMakeNothingOurs(t *testing.T) {
	under(t, copiers, func(t *testing.T, copied copier) {
		tagsOf := func(e estate, id string) string { return tagged(copied(e.read(id).Tags)) }
		survivesEveryRemoval(t, map[string]copyCase{
			"a group": {[]string{appGroup}, "resourceGroups.rg-app", func(e estate, original, theirs string) []string {
				return []string{e.put(theirs, located, tagsOf(e, original))}
			}},
			"an identity": {[]string{appGroup, appIdentity}, "identities.id-app", func(e estate, original, theirs string) []string {
				return []string{e.put(theirs+identities+"id-app", located, tagsOf(e, original))}
			}},
			"a container group": {[]string{appGroup, appWeb}, "agents.web[0]", func(e estate, original, theirs string) []string {
				return []string{e.put(theirs+containerGroups+"web", theirContainer, tagsOf(e, original))}
			}},
			"a container group with another index": {[]string{appGroup, appWeb}, "agents.web[0]", func(e estate, original, theirs string) []string {
				renumbered := copied(e.read(original).Tags)
				renumbered["azvend-index"] = "7"
				return []string{e.put(theirs+containerGroups+"debug", theirContainer, tagged(renumbered))}
			}},
			"a stack": {[]string{appGroup, appStack}, "deployments.data", func(e estate, original, theirs string) []string {
				return []string{e.put(theirs+stacks+"data", theirStack("delete"), tagsOf(e, original)), theirs + accounts + "sttheirs"}
			}},
			"a budget's receipt": {[]string{appGroup, appBudget}, "budgets.monthly", func(e estate, _, theirs string) []string {
				return []string{e.put(e.put(theirs, located, tagsOf(e, appID))+budgets+"monthly", theirBudget)}
			}},
			"a credential's receipt": {[]string{appGroup, appTrust}, "identities.id-app.federatedCredentials.main", func(e estate, _, theirs string) []string {
				parent := e.put(theirs+identities+"id-app", located, tagsOf(e, appID+identities+"id-app"))
				return []string{e.put(parent+credentials+"main", theirCredential)}
			}},
		})
	})
}

func TestACopiedStampMakesNothingOurs(t *testing.T) {
	lockNamed := func(name string) copyCase {
		return copyCase{[]string{"resourceGroups: {rg-app: {lock: CanNotDelete}}"}, "resourceGroups.rg-app.lock", func(e estate, original, theirs string) []string {
			return []string{e.put(theirs+locks+name, fmt.Sprintf(`"properties": {"level": "CanNotDelete", "notes": %q}`, e.read(original).Properties.Notes))}
		}}
	}
	survivesEveryRemoval(t, map[string]copyCase{
		"a lock's notes":          lockNamed("keep"),
		"a lock's notes and name": lockNamed("azvend"),
		"a role's description": {[]string{appGroup, appRole}, "roles.readers", func(e estate, original, theirs string) []string {
			ours := e.read(original).Properties
			return []string{e.put(theirs+roles+"77777777-0000-0000-0000-000000000001", fmt.Sprintf(
				`"properties": {"principalId": "99999999-0000-0000-0000-000000000001", "roleDefinitionId": %q, "description": %q}`, ours.RoleDefinitionID, ours.Description))}
		}},
		"a subscription's receipt on a group": {[]string{"budgets: {monthly: {amount: 10}}"}, "budgets.monthly", func(e estate, _, theirs string) []string {
			return []string{e.put(e.put(theirs, located, tagged(e.read(hubID).Tags))+budgets+"monthly", theirBudget)}
		}},
	})
}

func TestAGroupsTagsOnWhatIsInItLeaveThatForeign(t *testing.T) {
	type thing struct{ path, body string }
	under(t, copiers, func(t *testing.T, copied copier) {
		each(t, map[string]thing{
			"an account":        {accounts + "stteam", accountBody},
			"an identity":       {identities + "id-team", located},
			"a container group": {containerGroups + "team", theirContainer},
			"a stack":           {stacks + "team", theirStack("delete")},
		}, func(e estate, c thing) {
			e.given(inHub(appGroup))
			theirs := e.put(appID+c.path, c.body, tagged(copied(e.read(appID).Tags)))
			e.neverWarns(e.does(prune(inHub(appGroup))).WritesNothing(), "orphan")
			e.refuses(destroy(inHub(appGroup)), theirs)
		})
	})
}

func TestATemplateMayPassItsGroupsTagsOn(t *testing.T) {
	each(t, map[string]string{"a plain deployment": appPlain, "a stack": appStack}, func(e estate, deployment string) {
		e.Write("data.json", groupTemplate(identity("id-made", `"tags": "[resourceGroup().tags]"`)))
		whole := manifest(vended("team", appGroup, appBudget, deployment))
		groupID := e.given(whole).Step("subscriptions.team.resourceGroups.rg-app").ResourceID
		if got := e.read(groupID + identities + "id-made").Tags; got["azvend-seal"] == "" {
			e.Fatalf("the marks were not copied: %v", got)
		}
		e.neverWarns(e.plan(apply(whole)), "orphan")
		e.does(prune(whole)).WritesNothing()
		e.does(destroy(whole))
		e.lacks(groupID)
	})
}

func TestAManagedGroupIsNeverOurs(t *testing.T) {
	each(t, copiers, func(e estate, copied copier) {
		e.given(inHub(appGroup))
		marks := tagged(copied(e.read(appID).Tags))
		e.remove(appID)
		managed := e.put(hubID+"/resourceGroups/rg-nodes", located, marks, `"managedBy": "`+sharedID+`/providers/Microsoft.ContainerService/managedClusters/aks"`)
		e.does(prune(inHub())).WritesNothing()
		e.spares(destroy(inHub(appGroup)), managed)
	})
}

func TestAGroupWithItsSubscriptionsTagsIsNotOurs(t *testing.T) {
	inEstate(t, func(e estate) {
		whole := manifest(hub(), vended("team"))
		team := e.given(whole).Step("subscriptions.team").ResourceID
		theirs := e.put(team+"/resourceGroups/rg-team", located, tagged(e.read(team).Tags))
		for _, c := range []command{prune(whole), destroy(whole), prune(inHub())} {
			e.does(c).WritesNothing()
		}
		e.has(theirs)
	})
}

func TestASubscriptionWithCopiedTagsIsNotCancelled(t *testing.T) {
	inEstate(t, func(e estate) {
		team := e.given(manifest(hub(), vended("team"))).Step("subscriptions.team").ResourceID
		theirs := e.subscription("theirs")
		e.byHand(http.MethodPut, theirs+"/providers/Microsoft.Resources/tags/default", `{"properties": {`+tagged(e.read(team).Tags)+`}}`)
		e.refuses(prune(inHub(), "--cancel-subscription", guid(theirs)), "cannot be cancelled")
	})
}

func TestAGroupWithANewNameIsPrunedThoughItsKeyStays(t *testing.T) {
	inEstate(t, func(e estate) {
		e.given(inHub(appGroup))
		copied := e.put(hubID+"/resourceGroups/rg-team", located, tagged(e.read(appID).Tags))
		e.lists(deletes(e.does(prune(inHub("resourceGroups: {rg-app: {name: rg-new}}")))), appID)
		e.has(copied, hubID+"/resourceGroups/rg-new")
	})
}

func TestAnUnmarkedStackIsAConflictUntilItIsTakenOver(t *testing.T) {
	type stack struct {
		action string
		marks  tags
	}
	each(t, map[string]stack{
		"set to detach":          {"detach", tags{}},
		"set to delete":          {"delete", tags{}},
		"with a group's marks":   {"delete", tags{"azvend-owner": "estate", "azvend-key": "subscriptions.hub.resourceGroups.rg-app"}},
		"with another's seal on": {"delete", tags{"azvend-owner": "estate", "azvend-key": "subscriptions.hub.deployments.data", "azvend-seal": "0123456789abcdef"}},
	}, func(e estate, c stack) {
		stackID := e.put(e.put(appID, located)+stacks+"data", theirStack(c.action), tagged(c.marks))
		data, whole := e.fill(appID+accounts+"sttheirs"), inHub(appGroup, appStack)
		e.refuses(apply(whole), "--take-over")
		e.spares(destroy(whole), stackID, data)

		e.lists(deletes(e.does(apply(whole, "--take-over"))))
		e.has(data, appID+accounts+"stdata")
		e.isSettled(whole)
		e.lists(deletes(e.does(destroy(whole))), stackID, appID+accounts+"stdata")
		e.has(data)
	})
}

func TestAStackWithAnUnsealedCopyOfOurMarksIsAConflict(t *testing.T) {
	inEstate(t, func(e estate) {
		e.given(inHub(appGroup, appStack))
		e.put(sharedID+stacks+"theirs", theirStack("delete"), tagged(copiers["without the seal"](e.read(appID+stacks+"data").Tags)))
		both := strings.Replace(appStack, "{data:", "{more: {name: theirs, template: data.json, stack: true, resourceGroup: "+sharedID+"}, data:", 1)
		e.refuses(apply(inHub(appGroup, both)), "--take-over")
	})
}
