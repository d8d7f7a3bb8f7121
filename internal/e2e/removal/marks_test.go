package removal

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/azvend/azvend/internal/cli/clitest"
)

var replacesTags = resource("Microsoft.Resources/tags", "2021-04-01", "default", `"properties": {"tags": {"by": "template"}}`)

// A wipe is a template that replaces all the tags of what a step made.
type wipe struct{ step, template, settings string }

var groupWipes = map[string]wipe{
	"a group, by a tags resource": {".resourceGroups.rg-app", groupTemplate(replacesTags), "resourceGroup: rg-app"},
	"a group, declared again":     {".resourceGroups.rg-app", subscriptionTemplate(group("rg-app")), "dependsOn: subscriptions.team.resourceGroups.rg-app"},
}

// marked gives a manifest whose subscription, group and identity have receipts, and the first two have protect.
func marked(protect string, lines ...string) string {
	return manifest(vended("team", append(lines, "protect: "+protect, "tags: {team: orders}", "resourceGroups: {rg-app: {protect: "+protect+"}}", appTrust,
		"budgets: {all: {amount: 10}, app: {amount: 10, resourceGroup: rg-app}}")...))
}

func (w wipe) deployment() string {
	return "deployments: {wipe: {template: wipe.json, " + w.settings + "}}"
}

// undisturbed gives the ID and the tags of the wipe's target in a world that has no such template.
func (w wipe) undisturbed(t *testing.T) (string, tags) {
	calm := newEstate(t)
	id := calm.given(marked("true")).Step("subscriptions.team" + w.step).ResourceID
	return id, calm.read(id).Tags
}

func (e estate) hasTags(id string, want tags) {
	e.Helper()
	got := e.read(id).Tags
	for name, text := range want {
		if got[name] != text {
			e.Errorf("the tag %s is %q, want %q", name, got[name], text)
		}
	}
}

func TestMarksThatATemplateWipesAreBackInTheSameRun(t *testing.T) {
	wipes := map[string]wipe{
		"a group, by a stack": {".resourceGroups.rg-app", groupTemplate(replacesTags), "resourceGroup: rg-app, stack: {actionOnUnmanage: {resources: detach}}"},
		"a group, by a nested template": {".resourceGroups.rg-app", groupTemplate(resource("Microsoft.Resources/deployments", "2022-09-01", "inner",
			`"properties": {"mode": "Incremental", "template": `+groupTemplate(replacesTags)+`}`)), "resourceGroup: rg-app"},
		"an identity":    {".identities.id-app", groupTemplate(identity("id-app")), "resourceGroup: rg-app, dependsOn: subscriptions.team.identities.id-app"},
		"a subscription": {"", subscriptionTemplate(replacesTags), ""},
	}
	for name, w := range groupWipes {
		wipes[name] = w
	}
	under(t, map[string]bool{"in the first run": false, "in a later run": true}, func(t *testing.T, later bool) {
		each(t, wipes, func(e estate, w wipe) {
			id, want := w.undisturbed(e.T)
			if later {
				e.given(marked("true"))
			}
			e.Write("wipe.json", w.template)
			e.given(marked("true", w.deployment()))
			e.hasTags(id, want)
			e.isSettled(marked("true", w.deployment()))

			groupID := e.given(marked("false", w.deployment())).Step("subscriptions.team.resourceGroups.rg-app").ResourceID
			team, _, _ := strings.Cut(groupID, "/resourceGroups/")
			e.succeeds(e.try(destroy(marked("false", w.deployment()))))
			e.lacks(groupID, team+budgets+"all")
		})
	})
}

func TestProtectThatOnlyAzureRemembersOutlivesAWipe(t *testing.T) {
	each(t, groupWipes, func(e estate, w wipe) {
		e.given(manifest(vended("team", "resourceGroups: {rg-app: {protect: true}}")))
		e.Write("wipe.json", w.template)
		whole := manifest(vended("team", appGroup, w.deployment()))
		e.given(whole)
		e.refuses(destroy(whole), "protect")
	})
}

// killAtDeployment runs an apply until Azure has accepted the deployment wipe. The wire is dead from then on.
func (e estate) killAtDeployment(manifest string) {
	life, end := context.WithCancel(e.Context())
	defer end()
	e.Wire = clitest.WireFunc(func(r *http.Request) (*http.Response, error) {
		if life.Err() != nil {
			return nil, errors.New("connection reset")
		}
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, records+"wipe") {
			defer end()
		}
		return e.Transport().RoundTrip(r)
	})
	e.RunContext(life, "apply", "-f", e.Write("azvend.yaml", manifest))
	e.Wire = e.Transport()
	time.Sleep(time.Minute)
}

func TestTheRunAfterAKillPutsAGroupsMarksBack(t *testing.T) {
	under(t, map[string]string{"with protect in the manifest": "{protect: true}", "with protect only in Azure": ""}, func(t *testing.T, settings string) {
		each(t, groupWipes, func(e estate, w wipe) {
			id, want := w.undisturbed(e.T)
			e.given(marked("true"))
			e.Write("wipe.json", w.template)
			whole := strings.Replace(marked("true", w.deployment()), "{protect: true}", settings, 1)
			if e.killAtDeployment(whole); e.read(id).Tags["azvend-owner"] != "" {
				e.Fatal("the kill did not come between the deployment and the repair")
			}
			e.given(whole)
			e.hasTags(id, want)
			e.isSettled(whole)

			e.given(marked("false", w.deployment()))
			e.does(destroy(marked("false", w.deployment())))
			e.lacks(id)
		})
	})
}

func TestWhatAnEarlierVersionMadeIsNamedAndStaysOurs(t *testing.T) {
	library := "libraries: {platform: {resourceGroup: " + hubID + "/resourceGroups/TemplateLibrary, specs: {" +
		"one: {name: data, version: 1, template: 1.json}, two: {name: data, version: 2, template: 2.json}, three: {name: data, version: 3, template: 3.json}}}}\n"
	type source struct{ top, setting string }
	each(t, map[string]source{"a file": {"", "template: N.json"}, "a spec": {library, "spec: data@N"}}, func(e estate, s source) {
		at := func(version string) string {
			return inHub(appGroup, "deployments: {data: {resourceGroup: rg-app, "+strings.Replace(s.setting, "N", version, 1)+"}}") + s.top
		}
		e.Write("1.json", groupTemplate(account("stdata")))
		e.Write("2.json", groupTemplate(account("stdata"), account("stextra")))
		e.Write("3.json", groupTemplate(account("stdata"), account("stlast")))
		extra := appID + accounts + "stextra"
		e.given(at("2"))
		e.warns(e.plan(apply(at("1"))), extra)
		e.warns(e.does(apply(at("1"))), extra)
		e.has(extra)
		e.isSettled(at("1"))

		// The record of a further run must remember it too, and still nothing of anyone else's.
		e.given(at("3"))
		theirs := e.put(appID+accounts+"stteam", accountBody)
		e.refuses(destroy(at("3")), theirs)
		e.remove(theirs)
		e.lists(e.does(destroy(at("3"))).Step("subscriptions.hub.resourceGroups.rg-app").Deletes, appID, appID+accounts+"stdata", extra, appID+accounts+"stlast")
	})
}
