package removal

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/problem"
)

// A guard gives the lines that declare rg-app, with protect set on it or above it.
type guard func(setting string) []string

var guards = map[string]guard{
	"on a group":        func(setting string) []string { return []string{"resourceGroups: {rg-app: {protect: " + setting + "}}"} },
	"on a subscription": func(setting string) []string { return []string{"protect: " + setting, appGroup} },
}

func TestProtectHoldsUntilARunAppliesFalse(t *testing.T) {
	type site = func(lines ...string) string
	under(t, guards, func(t *testing.T, protect guard) {
		each(t, map[string]site{
			"adopted": func(lines ...string) string { return adopted("team", hubID, lines...) },
			"vended":  func(lines ...string) string { return vended("team", lines...) },
		}, func(e estate, team site) {
			with := func(lines ...string) string { return manifest(vended("other"), team(lines...)) }
			groupID := e.given(with(protect("true")...)).Step("subscriptions.team.resourceGroups.rg-app").ResourceID
			e.isSettled(with(protect("true")...))
			e.refuses(destroy(with(protect("true")...)), "protect")

			// Neither leaving the key out nor planning its end lifts it.
			e.does(apply(with(appGroup))).WritesNothing()
			e.succeeds(e.plan(apply(with(protect("false")...))))
			for _, c := range []command{
				destroy(with(appGroup)), destroy(with(protect("false")...)), prune(with()), prune(manifest(vended("other"))),
				prune(with(), "--only", "subscriptions.team.resourceGroups.rg-app", "--max-deletes", "10", "--take-over"),
			} {
				e.refuses(c, "protect: false")
			}

			e.does(apply(with(protect("false")...)))
			e.isSettled(with(protect("false")...))
			e.lists(deletes(e.does(prune(manifest(vended("other"))))), groupID)
		})
	})
}

func TestProtectCoversAllInside(t *testing.T) {
	type loss struct {
		before, after []string
		// template replaces the one that makes an account, and a network with two subnets.
		template string
	}
	under(t, guards, func(t *testing.T, protect guard) {
		each(t, map[string]loss{
			"an identity":      {[]string{appIdentity}, nil, ""},
			"a credential":     {[]string{appTrust}, []string{appIdentity}, ""},
			"a role":           {[]string{appRole}, nil, ""},
			"a budget":         {[]string{appBudget}, nil, ""},
			"a set":            {[]string{appWeb}, nil, ""},
			"a stack":          {[]string{appStack}, nil, ""},
			"a stack's update": {[]string{appStack}, []string{appStack}, groupTemplate(network("web", "old"))},
			"a dropped subnet": {[]string{appPlain}, []string{appPlain}, groupTemplate(account("stdata"), network("web"))},
		}, func(e estate, c loss) {
			with := func(setting string, lines []string) string { return inHub(slices.Concat(protect(setting), lines)...) }
			e.Write("data.json", groupTemplate(account("stdata"), network("web", "old")))
			e.given(with("false", c.before))
			e.given(with("true", c.before))
			if c.template != "" {
				e.Write("data.json", c.template)
			}
			e.refuses(prune(with("true", c.after)), "protect")
			e.refuses(prune(inHub(append(c.after, appGroup)...)), "protect")
			if deletes(e.does(prune(with("false", c.after)))) == nil {
				e.Error("nothing was deleted")
			}
		})
	})
}

func TestProtectCountsInTheRunThatSetsIt(t *testing.T) {
	each(t, guards, func(e estate, protect guard) {
		e.given(inHub(appGroup, appIdentity))
		e.refuses(prune(inHub(protect("true")...)), "protect")
	})
}

func TestProtectLetsAgentsRoll(t *testing.T) {
	each(t, guards, func(e estate, protect guard) {
		with := func(agents string) string { return inHub(append(protect("true"), appIdentity, agents)...) }
		e.given(with(pooled(2, 1)))
		e.lists(deletes(e.does(apply(with(pooled(1, 2))))), appID+containerGroups+"build-0", appID+containerGroups+"build-1")
	})
}

func TestProtectStopsACancel(t *testing.T) {
	each(t, guards, func(e estate, protect guard) {
		team := e.given(manifest(hub(), vended("team", protect("true")...))).Step("subscriptions.team").ResourceID
		e.put(team+"/resourceGroups/rg-app"+accounts+"stteam", accountBody)
		e.refuses(prune(inHub(), "--cancel-subscription", guid(team), "--abandon-resources"), "protect")
	})
}

func TestProtectOnAGroupReachesNoFurther(t *testing.T) {
	inEstate(t, func(e estate) {
		e.given(inHub("resourceGroups: {rg-app: , rg-app2: {protect: true}}"))
		e.lists(deletes(e.does(prune(inHub("resourceGroups: {rg-app2: {protect: true}}")))), appID)
	})
}

func TestProtectOnAnAdoptedGroupHoldsAgainstAnotherSubscription(t *testing.T) {
	inEstate(t, func(e estate) {
		e.given(manifest(hub("resourceGroups: {rg-shared: {protect: true}}"), vended("team", sharedStacks("data, template: data.json"))))
		e.refuses(prune(manifest(hub(), vended("team"))), "protect")

		// A run that leaves the group's entry out does not apply its false.
		freed := manifest(hub("resourceGroups: {rg-shared: {protect: false}}"), vended("team"))
		e.refuses(prune(freed, "--only", "subscriptions.team", "--only", "subscriptions.hub.deployments"), "protect")
		e.does(prune(freed))
		e.lacks(sharedID + accounts + "stdata")
	})
}

func TestARequestCannotSetProtect(t *testing.T) {
	type attempt struct{ archetype, request string }
	const byVariable = "allow: [vars.*], "
	under(t, map[string]string{"true": "true", "false": "false"}, func(t *testing.T, setting string) {
		each(t, map[string]attempt{
			"directly":                  {"allow: [protect]", "protect: SETTING"},
			"under a wildcard":          {"allow: ['*']", "protect: SETTING"},
			"by a merge key":            {"allow: ['*']", "<<: {protect: SETTING}"},
			"under an allowed section":  {"allow: [resourceGroups], resourceGroups: {rg-app: {protect: true}}", "resourceGroups: {rg-app: {protect: SETTING}}"},
			"on a new group":            {"allow: [resourceGroups.*]", "resourceGroups: {rg-new: {protect: SETTING}}"},
			"by a variable":             {byVariable + "protect: '${vars.keep}'", "vars: {keep: SETTING}"},
			"by a variable, on a group": {byVariable + "resourceGroups: {rg-app: {protect: '${vars.keep}'}}", "vars: {keep: SETTING}"},
			"by a variable's field":     {byVariable + "protect: '${vars.all.keep}'", "vars: {all: {keep: SETTING}}"},
			"by a chain of variables":   {byVariable + "vars: {keep: '${vars.asked}'}, protect: '${vars.keep}'", "vars: {asked: SETTING}"},
			"by a variable in text":     {byVariable + "vars: {blank: ''}, protect: '${vars.keep}${vars.blank}'", "vars: {keep: SETTING}"},
			"by a group's variable":     {byVariable + "resourceGroups: {rg-app: '${vars.group}'}", "vars: {group: {protect: SETTING}}"},
		}, func(e estate, c attempt) {
			e.Write("teams/orders.yaml", "archetype: team\n"+strings.ReplaceAll(c.request, "SETTING", setting))
			result := e.try(apply(header + "requests: teams/*.yaml\narchetypes: {team: {alias: orders, " + billing + ", " + c.archetype + "}}"))
			if result.Exit != 2 || !reports(result, problem.Error, "may not set protect") {
				e.Errorf("exit code %d:\n%s", result.Exit, result.Text())
			}
		})
	})
}

func TestAnArchetypeProtectsARequestsGroupEvenIfTheRequestDropsIt(t *testing.T) {
	inEstate(t, func(e estate) {
		whole := header + "vars: {keep: true}\nrequests: teams/*.yaml\narchetypes: {team: {alias: orders, " + billing +
			", allow: [resourceGroups], resourceGroups: {rg-app: {protect: '${vars.keep}'}}}}"
		e.Write("teams/orders.yaml", "archetype: team\nresourceGroups: {rg-app: {tags: {team: orders}}}")
		e.given(whole)
		e.Write("teams/orders.yaml", "archetype: team\nresourceGroups: {rg-app: false}")
		e.refuses(prune(whole), "protect")
	})
}

func TestProtectThatHasNoRoomIsRefusedInThePlan(t *testing.T) {
	each(t, map[string][2]string{
		"a group":        {appID, "resourceGroups: {rg-app: {protect: true}}"},
		"a subscription": {hubID, "protect: true"},
	}, func(e estate, c [2]string) {
		e.put(appID, located)
		full := tags{}
		for i := range 50 {
			full[fmt.Sprint("tag", i)] = "x"
		}
		e.put(c[0]+"/providers/Microsoft.Resources/tags/default", `"properties": {`+tagged(full)+`}`)
		e.refuses(apply(inHub(c[1])), "51 tags")
	})
}
