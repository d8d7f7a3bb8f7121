package removal

import (
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/problem"
)

const (
	dataID    = appID + accounts + "stdata"
	subnetsID = appID + networks + "vnet/subnets/"
	groupLock = `{"type": "Microsoft.Authorization/locks", "apiVersion": "2020-05-01", "name": "keep", "dependsOn": ["stdata"], ` + theirLock + `}`
)

func TestSubnetsThatOnlyAzureCanWorkOutAreNamedAndProtected(t *testing.T) {
	const model = "reference(resourceId('Microsoft.Network/virtualNetworks', 'model'), '2024-05-01').subnets"
	each(t, map[string]string{
		"the list": strings.Replace(network(), `"subnets": []`, `"subnets": "[`+model+`]"`, 1),
		"a name":   network("[" + model + "[0].name]"),
	}, func(e estate, next string) {
		e.Write("data.json", groupTemplate(network("web")))
		e.given(inHub(appGroup, appPlain))
		team := e.put(subnetsID+"team", theirSubnet)
		e.Write("data.json", groupTemplate(next))
		e.warns(e.plan(apply(inHub(appGroup, appPlain))), "may delete", team)
		e.refuses(apply(inHub("resourceGroups: {rg-app: {protect: true}}", appPlain)), "protected")
	})
}

func TestANestedDeploymentCannotBeComplete(t *testing.T) {
	inEstate(t, func(e estate) {
		e.Write("data.json", groupTemplate(resource("Microsoft.Resources/deployments", "2022-09-01", "inner",
			`"properties": {"mode": "Complete", "template": `+groupTemplate()+`}`)))
		e.try(apply(inHub(appGroup, appPlain))).Exits(1).WritesNothing().Problem(problem.Template, "Complete")
	})
}

func TestAnothersChildIsListedWithItsParent(t *testing.T) {
	const serverID = appID + "/providers/Microsoft.Sql/servers/sql"
	type family struct{ parent, parentID, child, body string }
	under(t, map[string]bool{"an update": true, "a destroy": false}, func(t *testing.T, updates bool) {
		each(t, map[string]family{
			"a subnet":   {network("web"), appID + networks + "vnet", "/subnets/team", theirSubnet},
			"a database": {resource("Microsoft.Sql/servers", "2023-08-01", "sql", located), serverID, "/databases/team", located},
		}, func(e estate, c family) {
			whole := inHub(appGroup, appStack)
			e.Write("data.json", groupTemplate(c.parent))
			e.given(whole)
			child, removal := e.put(c.parentID+c.child, c.body), destroy(whole)
			if updates {
				e.Write("data.json", groupTemplate())
				removal = apply(whole)
			}
			e.warns(e.plan(removal), "no record", child)
			listed := e.does(removal).Step("subscriptions.hub.deployments.data").Deletes
			e.lists(listed[max(len(listed)-2, 0):], c.parentID, child)
		})
	})
}

func TestAStackKeepsWhatATemplateStillUses(t *testing.T) {
	const reads = `"tags": {"at": "[reference(resourceId('Microsoft.Storage/storageAccounts', 'stdata'), '2023-01-01', 'Full').location]"}`
	bare := strings.Replace(network(), `, "subnets": []`, "", 1)
	subnet := resource("Microsoft.Network/virtualNetworks/subnets", "2024-05-01", "vnet/web", `"dependsOn": ["vnet"], "properties": {"addressPrefix": "10.0.0.0/24"}`)
	type use struct{ before, after, other, kept string }
	each(t, map[string]use{
		"a subnet that is now inline": {bare + ", " + subnet, network("web"), "", subnetsID + "web"},
		"an account that it reads":    {account("stdata"), identity("id-reader", reads), "", dataID},
		"one that another reads":      {account("stdata"), "", identity("id-reader", reads), dataID},
	}, func(e estate, c use) {
		whole := inHub(appGroup, "deployments: {data: {template: data.json, resourceGroup: rg-app, stack: true}, other: {template: other.json, resourceGroup: rg-app, dependsOn: data}}")
		e.Write("data.json", groupTemplate(c.before))
		e.Write("other.json", groupTemplate(c.other))
		e.given(whole)
		e.Write("data.json", groupTemplate(c.after))
		e.lists(deletes(e.does(apply(whole))))
		e.has(c.kept)
	})
}

func TestWhatOurTemplateWroteOverStaysAnothers(t *testing.T) {
	const identityID = appID + identities + "id-app"
	theirs := func(line string) func(estate) {
		return func(e estate) { e.given(strings.Replace(inHub(line), "name: estate", "name: other", 1)) }
	}
	type overlap struct {
		resource, id string
		make         func(estate)
	}
	under(t, map[string]string{"a plain deployment": appPlain, "a stack": appStack}, func(t *testing.T, deployment string) {
		each(t, map[string]overlap{
			"another manifest's identity": {identity("id-app"), identityID, theirs("identities: {id-app: {resourceGroup: " + appID + "}}")},
			"its stack's account":         {account("stdata"), dataID, theirs("deployments: {theirs: {template: data.json, resourceGroup: " + appID + ", stack: true}}")},
			"an account in someone's stack": {account("sttheirs"), appID + accounts + "sttheirs", func(e estate) {
				e.put(hubID+stacks+"theirs", located, strings.Replace(theirStack("detach"), `{"template"`, `{"deploymentScope": "`+appID+`", "template"`, 1))
			}},
		}, func(e estate, c overlap) {
			e.given(inHub(appGroup))
			c.make(e)
			e.Write("data.json", groupTemplate(c.resource))
			e.given(inHub(appGroup, deployment))
			e.refuses(destroy(inHub(appGroup, deployment)), c.id)
			e.does(prune(inHub(appGroup)))
			e.refuses(prune(inHub()), c.id)
		})
	})
}

func TestOurOwnTemplatesDoNotBlockADestroy(t *testing.T) {
	const denying = "{template: data.json, resourceGroup: rg-app, stack: {denySettings: {mode: denyDelete}}}}"
	each(t, map[string][]string{
		"a stack that locks its group": {"deployments: {data: {template: locked.json, resourceGroup: rg-app, stack: true}}"},
		"a plain deployment's lock over a stack": {"deployments: {data: {template: locked.json, resourceGroup: rg-app}, " +
			"more: {template: more.json, resourceGroup: rg-app, stack: true}}"},
		"a renamed stack's deny settings": {"deployments: {old: " + denying, "deployments: {new: " + denying},
	}, func(e estate, turns []string) {
		e.Write("locked.json", groupTemplate(account("stdata"), groupLock))
		e.Write("more.json", groupTemplate(account("stmore")))
		for _, deployments := range turns {
			e.given(inHub(appGroup, deployments))
		}
		e.does(destroy(inHub(appGroup, turns[len(turns)-1])))
		e.lacks(appID)
	})
}

func TestALockThatATemplateStillDeploysIsNotLifted(t *testing.T) {
	inEstate(t, func(e estate) {
		e.Write("data.json", groupTemplate(account("stdata"), groupLock))
		e.given(inHub(appGroup, appPlain, appIdentity))
		e.refuses(prune(inHub(appGroup, appPlain)), "a template deploys")
	})
}

func TestWhatARemovedDeploymentLeftGoesWithItsGroupLater(t *testing.T) {
	each(t, map[string]string{
		"a plain deployment":    appPlain,
		"a stack that detaches": "deployments: {data: {template: data.json, resourceGroup: rg-app, stack: {actionOnUnmanage: {resources: detach}}}}",
	}, func(e estate, deployment string) {
		e.given(inHub(appGroup, deployment))
		e.warns(e.does(prune(inHub(appGroup))), "leaves behind", dataID)
		e.isSettled(inHub(appGroup))
		e.lists(deletes(e.does(prune(inHub()))), appID, dataID)
	})
}

func TestAnAdoptedGroupThatAStackDeletesIsNotSaidToStay(t *testing.T) {
	inEstate(t, func(e estate) {
		e.put(appID, located)
		e.Write("data.json", subscriptionTemplate(group("rg-app")))
		whole := inHub(appGroup, "deployments: {data: {template: data.json, stack: {actionOnUnmanage: {resourceGroups: delete}}}}")
		e.given(whole)
		e.neverWarns(e.does(destroy(whole)), "since they were adopted")
		e.lacks(appID)
	})
}
