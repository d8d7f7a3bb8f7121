package removal

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/engine"
)

// sharedStacks gives stacks in the hub's rg-shared, from any subscription. Each is a key, and further settings after a comma.
func sharedStacks(entries ...string) string {
	for i, text := range entries {
		key, more, _ := strings.Cut(text, ",")
		entries[i] = fmt.Sprintf("%s: {resourceGroup: %s, stack: true, %s}", key, sharedID, more)
	}
	return "deployments: {" + strings.Join(entries, ", ") + "}"
}

// The cases across shards rest on this.
func TestWestIsAloneInItsShard(t *testing.T) {
	inEstate(t, func(e estate) {
		all := manifest(hub(), vended("south"), vended("west"))
		if steps := e.plan(apply(all, "--shard", "1/2")).Steps; len(steps) != 1 || steps[0].ID != "subscriptions.west" {
			e.Errorf("the first shard has %v", steps)
		}
	})
}

func TestARenamedStackLeavesItsResourcesToItsSuccessor(t *testing.T) {
	old, successor := sharedStacks("old, template: data.json"), sharedStacks("new, template: data.json")
	atHome, away := manifest(hub(old), vended("south"), vended("west")), manifest(hub(), vended("south", old), vended("west"))
	beside, elsewhere := manifest(hub(successor), vended("south"), vended("west")), manifest(hub(), vended("south"), vended("west", successor))
	rekeyed := manifest(hub(), entry("north", "alias: south", billing, old), vended("west"))
	type rename struct {
		before, after string
		// narrow has the flags of each prune that comes before a whole one.
		narrow []string
	}
	each(t, map[string]rename{
		"beside it":                               {atHome, beside, nil},
		"beside it, outside --only":               {atHome, beside, []string{"--only subscriptions.hub.deployments.old"}},
		"in another subscription":                 {atHome, elsewhere, nil},
		"in another subscription, outside --only": {atHome, elsewhere, []string{"--only subscriptions.hub"}},
		"in another subscription, which is first": {atHome, elsewhere, []string{"--only subscriptions.west", "--only subscriptions.hub"}},
		"in a shard that runs later":              {atHome, elsewhere, []string{"--shard 0/2", "--shard 2/2", "--shard 1/2"}},
		"in a shard that runs earlier":            {atHome, elsewhere, []string{"--shard 1/2", "--shard 2/2"}},
		"in a subscription that is still to come": {atHome, manifest(hub(), vended("south"), vended("west"), vended("east", successor)), nil},
		"from one visitor to another":             {away, elsewhere, nil},
		"from one visitor to another, in shards":  {away, elsewhere, []string{"--shard 2/2", "--shard 1/2"}},
		"after its subscription has left":         {away, manifest(hub(), vended("west", successor)), nil},
		"under its subscription's new key":        {away, rekeyed, nil},
		"under that key, outside --only":          {away, rekeyed, []string{"--only subscriptions.south --only subscriptions.hub"}},
	}, func(e estate, c rename) {
		accountID, made := sharedID+accounts+"stdata", e.given(c.before).Steps
		oldID := made[slices.IndexFunc(made, func(step engine.StepResult) bool { return strings.HasSuffix(step.ID, ".old") })].ResourceID
		data := e.fill(accountID)
		for _, flags := range c.narrow {
			e.spares(prune(c.after, strings.Fields(flags)...), accountID, data)
		}
		e.does(prune(c.after))
		e.has(data)
		e.lacks(oldID)
		e.isSettled(c.after)
		e.does(destroy(c.after))
		e.lacks(accountID)
	})
}

func TestAResourceMovesBetweenTwoStacks(t *testing.T) {
	const giver, taker = "giver, template: giver.json", "taker, template: taker.json"
	apart := manifest(hub(), vended("west", sharedStacks(giver)), vended("south", sharedStacks(taker)))
	type move struct {
		manifest string
		narrow   []string
	}
	each(t, map[string]move{
		"side by side":         {inHub(sharedStacks(giver, taker)), nil},
		"the giver first":      {inHub(sharedStacks(giver, taker+", dependsOn: giver")), nil},
		"the taker first":      {inHub(sharedStacks(giver+", dependsOn: taker", taker)), nil},
		"the giver alone":      {inHub(sharedStacks(giver, taker)), []string{"--only subscriptions.hub.deployments.giver"}},
		"across subscriptions": {apart, nil},
		"across shards":        {apart, []string{"--shard 1/2", "--shard 2/2"}},
	}, func(e estate, c move) {
		moved := sharedID + accounts + "stmoved"
		e.Write("giver.json", groupTemplate(account("stgiver"), account("stmoved")))
		e.Write("taker.json", groupTemplate(account("sttaker")))
		e.given(c.manifest)
		data := e.fill(moved)

		e.Write("giver.json", groupTemplate(account("stgiver")))
		e.Write("taker.json", groupTemplate(account("sttaker"), account("stmoved")))
		for _, flags := range append(c.narrow, "") {
			e.lists(deletes(e.does(apply(c.manifest, strings.Fields(flags)...))))
			e.has(data)
		}
		e.isSettled(c.manifest)

		// Each stack still deletes what it drops.
		e.Write("giver.json", groupTemplate())
		e.Write("taker.json", groupTemplate(account("sttaker")))
		e.lists(deletes(e.does(apply(c.manifest))), sharedID+accounts+"stgiver", moved)
	})
}

func TestWhatAnEntryStillWantsOutlivesItsOwnEntry(t *testing.T) {
	const (
		accountID  = appID + accounts + "stdata"
		identityID = appID + identities + "id-app"
		intoApp    = "deployments: {data: {name: data, template: data.json, resourceGroup: " + appID + "}}"
	)
	passing := func(id string) string {
		return "deployments: {user: {template: takes.json, resourceGroup: " + sharedID + ", parameters: {id: " + id + "}}}"
	}
	type want struct {
		before []string
		// after are the manifest's entries once the maker has left.
		after, kept string
	}
	cases := map[string]want{
		"a group that is deployed into":    {[]string{appGroup, appPlain}, hub(intoApp), accountID},
		"that, from another subscription":  {[]string{appGroup, appPlain}, hub() + vended("team", intoApp), accountID},
		"a group that holds an identity":   {[]string{appGroup, appIdentity}, hub("identities: {id-app: {resourceGroup: " + appID + "}}"), identityID},
		"a group that is a role's scope":   {[]string{appGroup}, hub("roles: {readers: {" + reader + ", scope: " + appID + "}}"), appID},
		"a group in a parameter":           {[]string{appGroup}, hub(passing(appID)), appID},
		"an ID in another case":            {[]string{appGroup, appIdentity}, hub(appGroup, passing(strings.ToUpper(identityID))), identityID},
		"an identity that a set names":     {[]string{appGroup, appIdentity}, hub(appGroup, "agents: {web: {resourceGroup: rg-app, identity: "+identityID+", "+webImage+"}}"), identityID},
		"a stack's account in a parameter": {[]string{appGroup, appStack}, hub(appGroup, passing(accountID)), accountID},
		"a stack's account as a scope":     {[]string{appGroup, appStack}, hub(appGroup) + vended("team", "roles: {readers: {"+reader+", scope: "+accountID+"}}"), accountID},
		"a stack read by name":             {[]string{appGroup, appStack}, hub(appGroup, "deployments: {read: {existing: data, resourceGroup: rg-app}}"), appID + stacks + "data"},
		"a stack read by ID":               {[]string{appGroup, appStack}, hub() + vended("team", "deployments: {read: {existing: "+appID+stacks+"data}}"), accountID},
		"a deployment read by name":        {[]string{appGroup, appPlain}, hub(appGroup, "deployments: {read: {existing: data, resourceGroup: rg-app}}"), appID + records + "data"},
		"a template's existing resource":   {[]string{appGroup, appStack}, hub(appGroup, "deployments: {user: {template: reads.json, resourceGroup: rg-app}}"), accountID},
		"an identity that a template took": {[]string{appGroup, appIdentity}, hub(appGroup, "deployments: {user: {template: makes.json, resourceGroup: rg-app}}"), identityID},
	}
	each(t, cases, func(e estate, c want) {
		e.Write("takes.json", strings.Replace(groupTemplate(), `"resources"`, `"parameters": {"id": {"type": "string"}}, "resources"`, 1))
		e.Write("makes.json", groupTemplate(identity("id-app")))
		e.Write("reads.json", strings.Replace(groupTemplate(), `"resources": []`, `"languageVersion": "2.0", "resources": {"data": `+
			resource("Microsoft.Storage/storageAccounts", "2023-01-01", "stdata", `"existing": true`)+"}", 1))
		e.given(inHub(c.before...))
		kept := []string{c.kept}
		if c.kept == accountID {
			kept = append(kept, e.fill(accountID))
		}
		after := manifest(c.after)
		e.succeeds(e.plan(apply(after)))
		e.spares(prune(after, "--only", "subscriptions.hub.resourceGroups", "--only", "subscriptions.hub.identities", "--only", "subscriptions.hub.deployments.data"), kept...)
		e.spares(prune(after), kept...)
		e.spares(prune(after), kept...)

		// A stack may go and detach it, and then it is nobody's.
		if slices.Contains(c.before, appStack) && !e.exists(appID+stacks+"data") {
			e.remove(accountID)
		}
		e.does(prune(inHub(), "--max-deletes", "10"))
		e.lacks(appID)
	})
}

func TestOnlyTheOldKeySparesWhatTheNewKeyNames(t *testing.T) {
	type kind struct {
		// lines have KEY for the key that changes.
		lines   []string
		address string
	}
	agents := strings.Replace(pooled(1, 1), "build: {", "KEY: {name: build, ", 1)
	each(t, map[string]kind{
		"a stack":           {[]string{appGroup, "deployments: {KEY: {name: data, template: data.json, resourceGroup: rg-app, stack: true}}"}, "deployments.old"},
		"a deployment":      {[]string{appGroup, "deployments: {KEY: {name: data, template: data.json, resourceGroup: rg-app}}"}, "deployments.old"},
		"a role":            {[]string{appGroup, "roles: {KEY: {" + reader + ", resourceGroup: rg-app}}"}, "roles.old"},
		"an identity's own": {[]string{appGroup, "identities: {id-app: {resourceGroup: rg-app, roles: {KEY: {role: Reader}}}}"}, "identities.id-app.roles.old"},
		"a set of agents":   {[]string{appGroup, appIdentity, agents}, "agents.old[0]"},
		"a plain set":       {[]string{appGroup, "agents: {KEY: {name: web, resourceGroup: rg-app, " + webImage + "}}"}, "agents.old[0]"},
		"a group":           {[]string{"resourceGroups: {KEY: {name: rg-app}}"}, "resourceGroups.old"},
		"a group's lock":    {[]string{"resourceGroups: {KEY: {name: rg-app, lock: CanNotDelete}}"}, "resourceGroups.old.lock"},
		"an identity":       {[]string{appGroup, "identities: {KEY: {name: id-app, resourceGroup: rg-app}}"}, "identities.old"},
		"a budget":          {[]string{"budgets: {KEY: {name: monthly, amount: 10}}"}, "budgets.old"},
	}, func(e estate, c kind) {
		keyed := func(key string) string { return strings.ReplaceAll(inHub(c.lines...), "KEY", key) }
		id := e.given(keyed("old")).Step("subscriptions.hub." + c.address).ResourceID
		oldKey := "subscriptions.hub." + strings.TrimSuffix(c.address, "[0]")
		e.does(prune(keyed("new"), "--only", oldKey)).WritesNothing()
		e.spares(destroy(keyed("new"), "--only", oldKey), id)

		e.does(prune(inHub(c.lines[:len(c.lines)-1]...), "--only", oldKey))
		e.lacks(id)
	})
}

func TestAStackInAnotherSubscriptionThanItsEntryIsFound(t *testing.T) {
	with := manifest(hub(), vended("team", sharedStacks("old, template: data.json")))
	each(t, map[string]command{
		"destroy": destroy(with, "--only", "subscriptions.team.deployments.old"),
		"prune":   prune(manifest(hub(), vended("team"))),
	}, func(e estate, removal command) {
		stackID := e.given(with).Step("subscriptions.team.deployments.old").ResourceID
		e.lists(deletes(e.does(removal)), stackID, sharedID+accounts+"stdata")
	})
}
