package removal

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/problem"
)

func TestMaxDeletesCountsResources(t *testing.T) {
	whole := inHub(appGroup, appStack)
	type removal struct {
		command func(manifest string, flags ...string) command
		after   string
		count   int
	}
	each(t, map[string]removal{
		"a prune of a stack": {prune, inHub("resourceGroups: {rg-app: , rg-new: }"), 3},
		"a destroy":          {destroy, whole, 4},
		"a stack's update":   {apply, whole, 1},
	}, func(e estate, c removal) {
		e.Write("data.json", groupTemplate(account("stdata"), account("stspare")))
		e.does(apply(whole, "--max-deletes", "0"))
		e.Write("data.json", groupTemplate(account("stdata")))
		for _, limit := range []int{0, c.count - 1} {
			e.refuses(c.command(c.after, "--max-deletes", fmt.Sprint(limit)), fmt.Sprintf("--max-deletes %d", c.count))
		}
		e.succeeds(e.plan(c.command(c.after, "--max-deletes", fmt.Sprint(c.count+1))))
		if listed := deletes(e.does(c.command(c.after, "--max-deletes", fmt.Sprint(c.count)))); len(listed) != c.count {
			e.Errorf("want %d deletions, got %v", c.count, listed)
		}
	})
}

func TestMaxDeletesIsAWholeNumber(t *testing.T) {
	each(t, map[string]string{"negative": "-1", "text": "all", "blank": ""}, func(e estate, limit string) {
		e.World.Run("apply", "-f", e.Write("azvend.yaml", inHub(appGroup)), "--max-deletes="+limit).Exits(2).WritesNothing()
	})
}

func TestMaxDeletesLeavesOutWhatTheManifestItselfAsksFor(t *testing.T) {
	each(t, map[string]string{"a replace": pooled(2, 2), "a lower count": pooled(1, 1), "both": pooled(1, 2), "a count of 0": pooled(0, 1)}, func(e estate, agents string) {
		e.given(inHub(appGroup, appIdentity, pooled(2, 1)))
		e.refuses(prune(inHub(appGroup, appIdentity), "--max-deletes", "1"), "--max-deletes")
		if deletes(e.does(apply(inHub(appGroup, appIdentity, agents), "--max-deletes", "0"))) == nil {
			e.Error("nothing is listed")
		}
	})
	t.Run("lifting our lock", func(t *testing.T) {
		inEstate(t, func(e estate) {
			const locked = "resourceGroups: {rg-app: {lock: CanNotDelete}}"
			e.given(inHub(locked, appIdentity))
			e.lists(deletes(e.does(prune(inHub(locked), "--max-deletes", "1"))), appID+identities+"id-app")
			e.has(appID + locks + "azvend")
		})
	})
}

// A consent is some flags, and whether they let a prune go on that looks like the result of missing input.
type consent struct {
	flags  []string
	allows bool
}

func consents(names ...string) map[string]consent {
	var naming []string
	for _, name := range names {
		naming = append(naming, "--only", "subscriptions."+name)
	}
	return map[string]consent{
		"no flag":          {nil, false},
		"a glob":           {[]string{"--only", "subscriptions.*"}, false},
		"a deeper glob":    {[]string{"--only", "subscriptions.*.resourceGroups.*"}, false},
		"the section":      {[]string{"--only", "subscriptions"}, false},
		"the only shard":   {[]string{"--shard", "1/1"}, false},
		"the first of two": {[]string{"--shard", "1/2"}, false},
		"--take-over":      {[]string{"--take-over"}, false},
		"their names":      {naming, true},
		"--max-deletes":    {[]string{"--max-deletes", "10"}, true},
	}
}

// prunesOnlyWith checks a prune that would delete the groups.
func (e estate) prunesOnlyWith(c consent, manifest string, groups ...string) {
	e.Helper()
	if c.allows {
		e.lists(deletes(e.does(prune(manifest, c.flags...))), groups...)
	} else {
		e.refuses(prune(manifest, c.flags...), "missing")
	}
}

func TestAManifestWithNoSubscriptionsOrRequestsPrunesOnlyWithConsent(t *testing.T) {
	under(t, map[string]string{"adopted": hub(appGroup), "vended": entry("hub", "alias: hub", billing, appGroup)}, func(t *testing.T, lone string) {
		each(t, consents("hub"), func(e estate, c consent) {
			groupID := e.given(manifest(lone)).Step("subscriptions.hub.resourceGroups.rg-app").ResourceID
			e.does(apply(header)).WritesNothing()
			e.prunesOnlyWith(c, header, groupID)
		})
	})
}

func TestAFolderPrunesWhereItsHeaderAloneIsRefused(t *testing.T) {
	inEstate(t, func(e estate) {
		production := func(groups string) []string {
			return []string{"-f", e.Write("production.yaml", strings.TrimPrefix(inHub(groups), header))}
		}
		e.does(apply(header, production("resourceGroups: {rg-app: , rg-kept: }")...))
		e.refuses(prune(header), "missing")
		e.lists(deletes(e.does(prune(header, production("resourceGroups: {rg-kept: }")...))), appID)
	})
}

const teamArchetype = "archetypes:\n  team:\n    alias: zone-${subscription.key}\n    " + billing + "\n    " + appGroup + "\n"

func TestAGlobThatMatchesNoRequestPrunesOnlyWithConsent(t *testing.T) {
	each(t, consents("orders", "search"), func(e estate, c consent) {
		whole := inHub("resourceGroups: {rg-hub: }") + teamArchetype + "requests: teams/*.yaml\n"
		e.Write("teams/orders.yaml", "archetype: team")
		e.Write("teams/search.yaml", "archetype: team")
		made := e.given(whole)
		if err := os.Rename(filepath.Join(e.Dir, "teams"), filepath.Join(e.Dir, "squads")); err != nil {
			e.Fatal(err)
		}
		e.prunesOnlyWith(c, whole, made.Step("subscriptions.orders.resourceGroups.rg-app").ResourceID, made.Step("subscriptions.search.resourceGroups.rg-app").ResourceID)
	})
}

func TestAPruneMayEmptyOneSubscriptionOrUpToHalf(t *testing.T) {
	// Each letter is a subscription. A capital's entry is bare.
	fleet := func(letters string) string {
		var entries []string
		for _, letter := range strings.Split(letters, "") {
			if key := strings.ToLower(letter); key == letter {
				entries = append(entries, vended(key, appGroup))
			} else {
				entries = append(entries, vended(key))
			}
		}
		return manifest(entries...)
	}
	type shrink struct {
		before, after string
		// emptied is 0 for a refusal.
		emptied int
	}
	each(t, map[string]shrink{
		"one of one":                {"a", "A", 1},
		"one of two":                {"ab", "a", 1},
		"two of four":               {"abcd", "ab", 2},
		"two of three":              {"abc", "a", 0},
		"three of five":             {"abcde", "ab", 0},
		"two whose entries stay":    {"abc", "aBC", 0},
		"one of each":               {"abc", "aB", 0},
		"two, while three are made": {"ab", "xyz", 0},
	}, func(e estate, c shrink) {
		e.given(fleet(c.before))
		if c.emptied == 0 {
			e.refuses(prune(fleet(c.after)), "missing")
		} else if listed := deletes(e.does(prune(fleet(c.after)))); len(listed) != c.emptied {
			e.Errorf("want %d groups deleted, got %v", c.emptied, listed)
		}
	})
}

func TestDestroyIsNeverMissingInput(t *testing.T) {
	inEstate(t, func(e estate) {
		whole := manifest(vended("orders", appGroup), vended("search", appGroup))
		e.given(whole)
		if listed := deletes(e.does(destroy(whole))); len(listed) != 2 {
			e.Errorf("want both groups deleted, got %v", listed)
		}
	})
}

func TestNamingOneSubscriptionIsNoConsentForTheRest(t *testing.T) {
	each(t, map[string]string{"a part of one": "subscriptions.a.budgets", "one": "subscriptions.a"}, func(e estate, only string) {
		e.given(manifest(hub(), vended("a", appGroup), vended("b", appGroup)))
		e.refuses(prune(inHub(), "--only", "subscriptions.*", "--only", only), "missing")
	})
}

func TestAMistypedGlobAmongSeveralIsMissingInput(t *testing.T) {
	inEstate(t, func(e estate) {
		for _, file := range []string{"prod/a", "prod/b", "test/c", "test/d"} {
			e.Write(file+".yaml", "archetype: team")
		}
		e.given(header + teamArchetype + "requests: [prod/*.yaml, test/*.yaml]")
		e.refuses(prune(header+teamArchetype+"requests: [prd/*.yaml, test/*.yaml]"), "missing")
	})
}

func TestExpectRefusesAnIDThatTheReviewedPlanDidNotList(t *testing.T) {
	each(t, map[string]string{"after an empty plan": account("stone") + ", " + account("sttwo"), "after one that listed another": account("sttwo")}, func(e estate, reviewed string) {
		whole := inHub(appGroup, appStack)
		e.Write("data.json", groupTemplate(account("stone"), account("sttwo")))
		e.given(whole)
		e.Write("data.json", groupTemplate(reviewed))
		expecting := apply(whole, "--expect", e.Write("plan.json", e.plan(apply(whole)).Stdout))
		e.Write("data.json", groupTemplate())
		e.try(expecting).Exits(1).WritesNothing().Problem(problem.Conflict, "did not show")
		e.Write("data.json", groupTemplate(reviewed))
		e.succeeds(e.try(expecting))
	})
}

func TestReplacingAnothersContainerGroupIsNoRoll(t *testing.T) {
	inEstate(t, func(e estate) {
		e.given(inHub(appGroup))
		theirs := e.given(strings.Replace(inHub("agents: {web: {resourceGroup: "+appID+", "+webImage+"}}"), "name: estate", "name: other", 1))
		next := strings.Replace(inHub(appGroup, appWeb), "helloworld:1", "helloworld:2", 1)
		e.refuses(apply(next, "--take-over", "--max-deletes", "0"), "--max-deletes")
		e.lists(deletes(e.does(apply(next, "--take-over"))), theirs.Step("subscriptions.hub.agents.web[0]").ResourceID)
	})
}
