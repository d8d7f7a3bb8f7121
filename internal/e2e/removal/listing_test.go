package removal

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
)

func stackThat(action string) string {
	return "deployments: {data: {template: data.json, resourceGroup: rg-app, stack: {actionOnUnmanage: {resources: " + action + "}}}}"
}

func TestAStepListsWhatItDeletes(t *testing.T) {
	const dataID, spareID = appID + accounts + "stdata", appID + accounts + "stspare"
	type listing struct {
		before, after []string
		// template replaces the one that makes stdata and stspare.
		template string
		step     string
		want     []string
	}
	drops := groupTemplate(account("stdata"))
	each(t, map[string]listing{
		"a group, with what we deployed": {[]string{appGroup, appPlain}, nil, "", "resourceGroups.rg-app", []string{appID, dataID, spareID}},
		"an identity":                    {[]string{appGroup, appIdentity}, []string{appGroup}, "", "identities.id-app", []string{appID + identities + "id-app"}},
		"a budget":                       {[]string{appGroup, appBudget}, []string{appGroup}, "", "budgets.monthly", []string{appID + budgets + "monthly"}},
		"a lock":                         {[]string{"resourceGroups: {rg-app: {lock: ReadOnly}}"}, []string{appGroup}, "", "resourceGroups.rg-app.lock", []string{appID + locks + "azvend"}},
		"a plain deployment":             {[]string{appGroup, appPlain}, []string{appGroup}, "", "deployments.data", []string{appID + records + "data"}},
		"a stack":                        {[]string{appGroup, appStack}, []string{appGroup}, "", "deployments.data", []string{appID + stacks + "data", dataID, spareID}},
		"a stack that detaches":          {[]string{appGroup, stackThat("detach")}, []string{appGroup}, "", "deployments.data", []string{appID + stacks + "data"}},
		"a renamed stack":                {[]string{appGroup, appStack}, []string{appGroup, strings.Replace(appStack, "{data:", "{new:", 1)}, "", "deployments.data", []string{appID + stacks + "data"}},
		"a stack's update":               {[]string{appGroup, appStack}, []string{appGroup, appStack}, drops, "deployments.data", []string{spareID}},
		"an update that detaches":        {[]string{appGroup, stackThat("detach")}, []string{appGroup, stackThat("detach")}, drops, "deployments.data", nil},
		"an update that begins to":       {[]string{appGroup, appStack}, []string{appGroup, stackThat("detach")}, drops, "deployments.data", nil},
		"an update that ceases to":       {[]string{appGroup, stackThat("detach")}, []string{appGroup, appStack}, drops, "deployments.data", []string{spareID}},
		"a plain deployment's update":    {[]string{appGroup, appPlain}, []string{appGroup, appPlain}, drops, "deployments.data", nil},
		"a replace":                      {[]string{appGroup, appIdentity, pooled(1, 1)}, []string{appGroup, appIdentity, pooled(1, 2)}, "", "agents.build[0]", []string{appID + containerGroups + "build-0"}},
		"a lower count":                  {[]string{appGroup, appIdentity, pooled(2, 1)}, []string{appGroup, appIdentity, pooled(1, 1)}, "", "agents.build[1]", []string{appID + containerGroups + "build-1"}},
	}, func(e estate, c listing) {
		e.Write("data.json", groupTemplate(account("stdata"), account("stspare")))
		e.given(inHub(c.before...))
		if c.template != "" {
			e.Write("data.json", c.template)
		}
		result := e.does(prune(inHub(c.after...)))
		e.lists(result.Step("subscriptions.hub."+c.step).Deletes, c.want...)

		// A script reads the field by this name, which decoding into the report's own type would not show.
		var raw struct{ Steps []map[string]any }
		if err := json.Unmarshal([]byte(result.Stdout), &raw); err != nil {
			e.Fatal(err)
		}
		for _, step := range raw.Steps {
			if ids, _ := step["deletes"].([]any); step["id"] == "subscriptions.hub."+c.step && len(ids) != len(c.want) {
				e.Errorf("deletes is %v", step["deletes"])
			}
		}
		for _, step := range result.Steps {
			for _, difference := range step.Differences {
				if strings.Contains(difference.Field, "stdata") && difference.Action == "delete" && e.exists(dataID) {
					e.Errorf("%s says delete of an account that stays", step.ID)
				}
			}
		}
	})
}

func TestAnOrphanIsNotListedAsDeletedWithoutPrune(t *testing.T) {
	inEstate(t, func(e estate) {
		e.given(inHub(appGroup, appStack, appIdentity))
		result := e.does(apply(inHub(), "--max-deletes", "0")).WritesNothing()
		e.lists(deletes(result))
		e.warns(result, "orphan", appID)
	})
}

func TestTheReportOfAPruneHasTheRecordThatWentWithItsGroup(t *testing.T) {
	each(t, map[string]string{"beside an account": groupTemplate(account("stdata")), "alone in it": groupTemplate()}, func(e estate, template string) {
		e.Write("data.json", template)
		e.given(inHub(appGroup, appPlain))
		e.does(prune(inHub()))
	})
}

func TestASubnetThatATemplateLeavesOutIsListed(t *testing.T) {
	const subnets = appID + networks + "vnet/subnets/"
	type drop struct {
		byTeam bool
		next   string
		want   []string
	}
	under(t, map[string]string{"a plain deployment": appPlain, "a stack": appStack}, func(t *testing.T, deployment string) {
		each(t, map[string]drop{
			"the team's":          {true, network("web", "old", "new"), []string{subnets + "team"}},
			"the template's own":  {false, network("web"), []string{subnets + "old"}},
			"one of each":         {true, network("web"), []string{subnets + "old", subnets + "team"}},
			"none, with the team": {true, network("web", "old", "team"), nil},
		}, func(e estate, c drop) {
			whole := inHub(appGroup, deployment)
			e.Write("data.json", groupTemplate(network("web", "old")))
			e.given(whole)
			if c.byTeam {
				e.put(subnets+"team", theirSubnet)
			}
			e.isSettled(whole)

			e.Write("data.json", groupTemplate(c.next))
			plan := e.plan(apply(whole))
			if warned := reports(plan, problem.Warning, subnets+"team"); warned != slices.Contains(c.want, subnets+"team") {
				e.Errorf("warned of the team's subnet: %v\n%v", warned, plan.Problems)
			}
			e.neverWarns(plan, subnets+"old")
			if c.want != nil {
				e.refuses(apply(whole, "--max-deletes", fmt.Sprint(len(c.want)-1)), "--max-deletes")
			}
			e.lists(e.does(apply(whole)).Step("subscriptions.hub.deployments.data").Deletes, c.want...)
		})
	})
}

func TestAnApplyNeverDeletesWhatItsPlanDidNotList(t *testing.T) {
	const (
		// second waits for a write, so it is planned again after the arrival.
		second = "deployments: {first: {template: empty.json, resourceGroup: rg-app}, data: {template: data.json, resourceGroup: rg-app, dependsOn: first%s}}"
		both   = "resourceGroups: {rg-app: , rg-new: }"
	)
	type arrival struct {
		before []string
		next   func(team string) command
		arrive func(e estate, team string) (id string)
	}
	inHubAndTeam := func(lines ...string) func(string) command {
		return func(string) command { return prune(manifest(hub(lines...), vended("team"))) }
	}
	cancel := func(flags ...string) func(string) command {
		return func(team string) command {
			return prune(inHub(newGroup), append(flags, "--cancel-subscription", guid(team))...)
		}
	}
	workload := func(e estate, team string) string {
		return e.put(e.put(team+"/resourceGroups/rg-team", located)+accounts+"stteam", accountBody)
	}
	subnet := func(e estate, _ string) string { return e.put(appID+networks+"vnet/subnets/team", theirSubnet) }
	each(t, map[string]arrival{
		"an account in a group that goes": {[]string{appGroup}, inHubAndTeam(newGroup), func(e estate, _ string) string {
			return e.put(appID+accounts+"stteam", accountBody)
		}},
		"an orphan": {[]string{appGroup}, inHubAndTeam(both), func(e estate, _ string) string {
			return e.put(hubID+"/resourceGroups/rg-late", located, tagged(tags{"azvend-owner": "estate", "azvend-key": "subscriptions.hub.resourceGroups.rg-late"}))
		}},
		"a resource of a stack that goes": {[]string{appGroup, appStack}, inHubAndTeam(both), func(e estate, _ string) string {
			e.put(appID+stacks+"data", theirStack("delete"), tagged(e.read(appID+stacks+"data").Tags))
			return appID + accounts + "sttheirs"
		}},
		"a resource of a stack that is updated": {[]string{appGroup, appStack}, inHubAndTeam(appGroup, fmt.Sprintf(second, ", stack: true")), func(e estate, _ string) string {
			e.put(appID+stacks+"data", theirStack("detach"), tagged(e.read(appID+stacks+"data").Tags))
			return appID + accounts + "sttheirs"
		}},
		"a subnet under a deployment":    {[]string{appGroup, appPlain}, inHubAndTeam(appGroup, fmt.Sprintf(second, "")), subnet},
		"a subnet under a stack":         {[]string{appGroup, appStack}, inHubAndTeam(appGroup, fmt.Sprintf(second, ", stack: true")), subnet},
		"a workload before a cancel":     {nil, cancel(), workload},
		"that, with --abandon-resources": {nil, cancel("--abandon-resources"), workload},
	}, func(e estate, c arrival) {
		e.Write("empty.json", groupTemplate())
		e.Write("data.json", groupTemplate(network("web")))
		team := e.given(manifest(hub(c.before...), vended("team"))).Step("subscriptions.team").ResourceID
		e.Write("data.json", groupTemplate(network("web", "new")))

		var arrived string
		e.atFirstWrite(func() { arrived = c.arrive(e, team) })
		result := e.try(c.next(team))
		if arrived == "" {
			e.Fatalf("the run wrote nothing:\n%s", result.Text())
		}
		if e.has(arrived); e.isCancelled(team) {
			e.Error("the subscription was cancelled")
		}
		fellShort := slices.ContainsFunc(result.Steps, func(step engine.StepResult) bool { return step.Status != engine.Done })
		if fellShort && !reports(result, problem.Warning, arrived) && !reports(result, problem.Error, arrived) {
			e.Errorf("a step was not done, and no problem names %s:\n%s", arrived, result.Text())
		}
	})
}
