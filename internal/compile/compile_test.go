package compile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/manifest"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
)

const (
	header  = "version: 1\nname: test\nlocation: westeurope\n"
	adopted = "subscriptions:\n  a:\n    id: 22222222-2222-2222-2222-222222222222\n"
)

func compileText(t *testing.T, text string) (*Program, problem.List) {
	t.Helper()
	tree, problems := manifest.Load(manifest.Inputs{Inline: text})
	if problems != nil {
		t.Fatal(problems)
	}
	environment := map[string]string{"STAGE": "test", "TOKEN": "hunter22"}
	return Compile(tree, &step.Env{Getenv: func(name string) string { return environment[name] }, Mask: func(string) {}})
}

func repeated(format string, times int) string {
	var text strings.Builder
	for i := range times {
		fmt.Fprintf(&text, format, i+1, i)
	}
	return text.String()
}

func TestVariablesAreScopedAndKeepTheirType(t *testing.T) {
	program, problems := compileText(t, header+"vars:\n  stage: ${env.STAGE}\n  sizes: {small: [1, 2]}\n"+adopted+`
    vars:
      stage: ${vars.stage}-${subscription.key}
      label: ${vars.stage}/${vars.sizes.small[1]}
    tags:
      label: ${vars.label}
outputs:
  stage: ${vars.stage}
  sizes: ${vars.sizes.small}
`)
	if program == nil {
		t.Fatal(problems)
	}
	root := program.Top.Tree
	got := root.Get("subscriptions", "a", "tags").String() + root.Get("outputs").String()
	if want := `{"label":"test-a/2"}{"stage":"test","sizes":[1,2]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachMistakeIsOneProblem(t *testing.T) {
	const secret = "secrets: {token: {env: TOKEN}}\n"
	const agents = "    resourceGroups: {rg: }\n    identities: {id-a: {resourceGroup: rg}}\n    agents: {ci: {resourceGroup: rg, identity: id-a, image: ci, "
	for text, want := range map[string]string{
		"version: 2\nname: test":                            "inline:1:10: manifest: version cannot be",
		"version: 1":                                        `the key "name" is required`,
		header + "tags:\n  a: ${env.UNSET}":                 "inline:5:6: manifest: ${env.UNSET}: the environment variable UNSET is blank",
		header + "tags:\n  a: ${var.x}":                     `did you mean "vars"?`,
		header + "tags:\n  a: ${subscription.key}":          "outside any subscription",
		header + secret + "tags:\n  a: ${secrets.token}":    "cannot hold a secret",
		header + secret + "tags:\n  a: ${env.TOKEN}":        "TOKEN holds a secret",
		header + "secrets: {token: hunter22}":               "cannot be written into the manifest",
		header + "secrets: {token: {keyVault: contoso-ci}}": "must be a vault's resource ID",
		header + "outputs: {report: x}":                     "is taken",
		header + strings.Replace(adopted, " a:", " a.b:", 1) + "    resourceGroups: {rg: }":            "cannot be a subscription's key",
		header + adopted + "    managementGroup: ''":                                                   "managementGroup is blank",
		header + adopted + "    deployments: {d: {existing: d, resourceGroup: }}":                      "resourceGroup is blank",
		header + adopted + agents + "azureDevOps: {pool: p}}}":                                         `"organization" is required`,
		header + adopted + agents + "registry: contoso}}":                                              "is not the ID of",
		header + adopted + "    location: ''\n    resourceGroups: {rg: }":                              "location is blank",
		header + "vars: {a: {}}\nsubscriptions: ${vars.a}":                                             "this section cannot be a reference",
		header + "subscriptions: [a]":                                                                  "must be a map of keys",
		header + adopted + "outputs:\n  x: ${subscriptions.a.name}":                                    "a subscription has no such value",
		header + adopted + "    identities: {id-a: {resourceGroup: rg}}":                               "under resourceGroups",
		header + adopted + "    tags:\n      a: ${subscription.id}":                                    "these steps need each other",
		header + "vars:\n  v0: 0123456789\n" + repeated("  v%d: ${vars.v%d}${vars.v%[2]d}\n", 40):      "expands to more than 1048576 bytes",
		header + "vars:\n  v0: [1]\n" + repeated("  v%d: [\"${vars.v%d}\", \"${vars.v%[2]d}\"]\n", 40): "expand past the limit",
	} {
		program, problems := compileText(t, text)
		if program != nil || len(problems) != 1 || !strings.Contains(problems.Error(), want) || strings.Contains(problems.Error(), "hunter22") {
			t.Errorf("%.200s\ngot %q\nwant only %q", text, problems, want)
		}
	}
}

func TestAMissingVariableNamesTheSubscriptionThatLacksIt(t *testing.T) {
	_, problems := compileText(t, header+"archetypes:\n  zone:\n    displayName: ${vars.title}\n"+adopted+"    archetype: zone\n")
	if len(problems) != 1 || problems[0].Step != "subscriptions.a" || problems[0].Line != 6 {
		t.Errorf("got %v", problems)
	}
}
