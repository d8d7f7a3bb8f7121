package addresses

import (
	"slices"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/sandbox"
)

// In these manifests the thing that is made, and no other, has "novel" in its name.
var twoSubscriptions = manifest{
	in("hub", adopted+`, resourceGroups: {home: , rg-shared: }, identities: {holder: {resourceGroup: home}}`),
	in("app", `alias: app, `+billing+`, resourceGroups: {home: }`),
	`secrets: {devOps: {env: DEVOPS_PAT, revision: 1}, gitHub: {env: GITHUB_PAT, revision: 1}, appKey: {env: APP_KEY, revision: 1}}`,
}

// A use is a part of a manifest that names what another part makes.
type use struct{ name, maker, user string }

const (
	vaultSecret = `secrets: {written: {keyVault: "${vars.shared}/Microsoft.KeyVault/vaults/contoso-ci", name: novel}}` + "\n"
	waits       = `dependsOn: [subscriptions.hub.deployments.maker]`
	inHome      = `${vars.groups}/home/providers/`
	devOpsAgent = `resourceGroup: home, identity: holder, registry: "${vars.registry}", image: "contoso.azurecr.io/ci/azure-devops-agent:1"`
	gitHubAgent = `resourceGroup: home, identity: holder, registry: "${vars.registry}", image: "contoso.azurecr.io/ci/github-runner:1"`
)

func deploys(settings string) string { return in("hub", `deployments: {maker: {`+settings+`}}`) }

func writes(secret string) string {
	return deploys(`template: secret.json, resourceGroup: rg-shared, parameters: {value: "${secrets.` + secret + `}"}`)
}

func set(settings string) string {
	return in("hub", `agents: {user: {`+waits+`, `+settings+`}}`)
}

var makesRegistry = deploys(`template: registry.json, resourceGroup: home`)

func importing(image, providers string) string {
	return `resourceGroup: home, identity: holder, image: "novel.azurecr.io/` + image + `:1", import: "nginx:1.27",
		registry: "` + providers + `Microsoft.ContainerRegistry/registries/novel"`
}

// twoSets share a registry, and only the second waits for its maker.
func twoSets(first, second, providers string) string {
	return in("hub", `agents: {first: {`+importing(first, providers)+`}, second: {`+importing(second, providers)+`, `+waits+`}}`)
}

var ofDeployments = []use{
	{"a secret in secureEnv", writes("gitHub"), vaultSecret + set(container+`, secureEnv: {TOKEN: "${secrets.written}"}`)},
	{"a secret as a parameter", writes("gitHub"),
		vaultSecret + in("app", `deployments: {user: {template: empty.json, resourceGroup: home, parameters: {password: "${secrets.written}"}, `+waits+`}}`)},
	{"a secret inside a parameter", writes("gitHub"),
		vaultSecret + in("hub", `deployments: {user: {template: empty.json, resourceGroup: home, parameters: {password: "Bearer ${secrets.written}"}, `+waits+`}}`)},
	{"a secret as an Azure DevOps token", writes("devOps"),
		vaultSecret + set(devOpsAgent+`, azureDevOps: {organization: contoso, pool: app, projects: [Platform], token: "${secrets.written}"}`)},
	{"a secret as a GitHub token", writes("gitHub"), vaultSecret + set(gitHubAgent+`, github: {url: "https://github.com/contoso", token: "${secrets.written}"}`)},
	{"a secret as an App's key", writes("appKey"), vaultSecret + set(gitHubAgent+`, github: {url: "https://github.com/contoso", appId: 1001, appKey: "${secrets.written}"}`)},
	{"a registry", makesRegistry, set(importing("web", inHome))},
	{"a registry that two sets share by reference", makesRegistry, twoSets("web", "api", "${resourceGroups.home.id}/providers/")},
	{"an image that two sets share by reference", makesRegistry, twoSets("web", "web", "${resourceGroups.home.id}/providers/")},
	{"a spec version by ID", deploys(`template: spec.json, resourceGroup: home`),
		in("app", `deployments: {user: {spec: "`+inHome+`Microsoft.Resources/templateSpecs/novel/versions/1.0.0", resourceGroup: home, `+waits+`}}`)},
	{"a further version of a library's spec", deploys(`template: spec.json, resourceGroup: home`),
		`libraries: {main: {resourceGroup: "${vars.groups}/home", specs: {novel: {version: 0.9.0, template: empty.json}}}}` + "\n" +
			in("app", `deployments: {user: {spec: main/novel@1.0.0, resourceGroup: home, `+waits+`}}`)},
	{"the first version of a library's spec", deploys(`template: spec.json, resourceGroup: home`), `libraries: {main: {resourceGroup: "${vars.groups}/home"}}` + "\n" +
		in("app", `deployments: {user: {spec: main/novel@1.0.0, resourceGroup: home, `+waits+`}}`)},
	{"a subnet by ID", deploys(`template: subnet.json, resourceGroup: home`), set(container + `, subnet: "` + inHome + `Microsoft.Network/virtualNetworks/vnet/subnets/novel"`)},
	{"a subnet by name", deploys(`template: subnet.json, resourceGroup: home`), set(container + `, subnet: {resourceGroup: home, virtualNetwork: vnet, name: novel}`)},
	{"a role definition", deploys(`template: role.json`), in("hub", `roles: {user: {principal: "${vars.team}", role: novel, `+waits+`}}`)},
	{"a role definition for an identity", deploys(`template: role.json`), in("hub", `identities: {holder: {roles: {user: {role: novel, `+waits+`}}}}`)},
	{"a role definition for a new group", deploys(`template: role.json`),
		in("hub", `resourceGroups: {rg-new: }, roles: {user: {principal: "${vars.team}", role: novel, resourceGroup: rg-new, `+waits+`}}`)},
	{"an image that another set imports", makesRegistry, in("hub", `agents: {first: {`+importing("web", inHome)+`, `+waits+`}, second: {resourceGroup: home,
		identity: holder, registry: "${vars.registry}", image: "contoso.azurecr.io/copy:1", import: "novel.azurecr.io/web:1", dependsOn: first}}`)},
	{"a workspace", deploys(`template: workspace.json, resourceGroup: home`),
		set(container + `, diagnostics: {workspace: "` + inHome + `Microsoft.OperationalInsights/workspaces/novel"}`)},
}

// ofAnotherSubscription gives each use of a group or an identity of the hub, by reference and by written-out ID.
func ofAnotherSubscription() (uses []use) {
	const plain = `image: "mcr.microsoft.com/hello:1"`
	group, identity := in("hub", `resourceGroups: {rg-novel: }`), in("hub", `identities: {id-novel: {resourceGroup: home}}`)
	for way, ids := range map[string][]string{
		"by reference": {"GROUP", `"${subscriptions.hub.resourceGroups.rg-novel.id}"`, "IDENTITY", `"${subscriptions.hub.identities.id-novel.id}"`},
		"by ID":        {"GROUP", `"${vars.groups}/rg-novel"`, "IDENTITY", `"` + inHome + `Microsoft.ManagedIdentity/userAssignedIdentities/id-novel"`},
	} {
		for _, u := range []use{
			{"a group for a deployment", group, in("app", `deployments: {user: {template: identity.json, parameters: {name: id-app}, resourceGroup: GROUP}}`)},
			{"a group for a stack", group, in("app", `deployments: {user: {template: identity.json, parameters: {name: id-app}, resourceGroup: GROUP, stack: true}}`)},
			{"a group for a set", group, in("app", `agents: {user: {`+plain+`, resourceGroup: GROUP}}`)},
			{"a group as a role's scope", group, in("app", `roles: {user: {principal: "${vars.team}", role: Reader, scope: GROUP}}`)},
			{"a group as a role's resourceGroup", group, in("app", `identities: {id-app: {resourceGroup: home, roles: {user: {role: Reader, resourceGroup: GROUP}}}}`)},
			{"a group for a library", group, `libraries: {main: {resourceGroup: GROUP, sharedWith: {principals: ["${vars.team}"]},
				specs: {thing: {version: 1.0.0, template: empty.json}}}}` + "\n" + in("app", `deployments: {user: {spec: thing@1.0.0, resourceGroup: home}}`)},
			{"an identity for a set", identity, in("app", `agents: {user: {`+agent+`, identity: IDENTITY}}`)},
			{"a further identity for a set", identity, in("app", `agents: {user: {`+container+`, identities: [IDENTITY]}}`)},
			{"an identity as a role's scope", identity, in("app", `roles: {user: {principal: "${vars.team}", role: Reader, scope: IDENTITY}}`)},
		} {
			uses = append(uses, use{u.name + " " + way, u.maker, manifest{u.user}.replacing(ids...)[0]})
		}
	}
	return uses
}

func TestWhatTheRunMakesCanBeUsedInIt(t *testing.T) {
	t.Parallel()
	for _, u := range slices.Concat(ofAnotherSubscription(), ofDeployments) {
		m := twoSubscriptions.with(u.maker, u.user)
		play(t, u.name+"/from nothing", sandbox.Realistic, func(w world) {
			w.run("plan", m).WritesNothing()
			w.run("apply", m)
			w.hasEmptyPlan(m)
		})
		// Here the plan can read everything around the missing thing, so it has no other reason to wait.
		play(t, u.name+"/in subscriptions that stand", sandbox.Realistic, func(w world) {
			w.run("apply", twoSubscriptions)
			w.run("plan", m).WritesNothing()
			w.run("apply", m)
			w.hasEmptyPlan(m)
		})
	}
}

func TestDestroyFindsAnEntryInAnotherSubscriptionsGroup(t *testing.T) {
	t.Parallel()
	for _, u := range ofAnotherSubscription() {
		for section, name := range map[string]string{"agents": "a group for a set", "deployments": "a group for a stack"} {
			if !strings.HasPrefix(u.name, name) {
				continue
			}
			without, entry := twoSubscriptions.with(u.maker), "subscriptions.app."+section+".user"
			play(t, u.name, sandbox.Instant, func(w world) {
				w.run("apply", without.with(u.user))
				removed := changes(w.run("destroy --yes", without.with(u.user), entry))
				if len(removed) != 1 || !strings.HasSuffix(strings.TrimSuffix(removed[0], "[0]"), entry) {
					w.t.Errorf("want %s removed under its own address, got %v", entry, removed)
				}
			})
		}
	}
}

func TestATypoIsRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	for _, u := range slices.Concat(ofAnotherSubscription(), ofDeployments) {
		// A library makes its own group if there is none.
		if u.name == "a group for a library by ID" {
			continue
		}
		play(t, u.name, sandbox.Instant, func(w world) {
			w.run("apply", twoSubscriptions)
			// The maker stays, so that the run has something to write.
			typo := manifest{u.user}.replacing("novel", "nowel", waits, "dependsOn: null")
			result := w.try("apply", twoSubscriptions.with(u.maker).with(typo...))
			// No plan reads a workspace, or a role's written-out scope, so only their own step finds the typo.
			if u.name != "a workspace" && (!strings.Contains(u.name, "role's") || !strings.HasSuffix(u.name, "by ID")) {
				result.WritesNothing()
			}
			if result.Exit == 0 || !slices.ContainsFunc(result.Problems, func(p *problem.Problem) bool {
				return p.Severity == problem.Error && strings.Contains(p.Error(), "nowel")
			}) {
				w.t.Errorf("exit code %d, and no error names the typo:\n%s", result.Exit, result.Stderr)
			}
		})
	}
}
