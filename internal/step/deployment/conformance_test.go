//go:build conformance

package deployment_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/cli/clitest"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/template"
)

const corpusGroup = subscription + "/resourceGroups/rg-corpus"

// corpusCase is a row of the table that the sandbox is held to as well.
type corpusCase struct {
	Template, Scope, ParametersFile string
	Parameters, Outputs             *template.Node
	Outside                         []struct {
		ID   string
		Body json.RawMessage
	}
	Makes, WantError string
}

func TestConformancePublicTemplatesPublishAndDeploy(t *testing.T) {
	corpus, err := filepath.Abs("../../../../shared/data/templates")
	if err != nil {
		t.Fatal(err)
	}
	var cases []corpusCase
	table, err := os.ReadFile("../../sandbox/testdata/corpus.json")
	if err == nil {
		err = json.Unmarshal(table, &cases)
	}
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, c := range cases {
		t.Run(filepath.Dir(c.Template), func(t *testing.T) {
			inCalmWorld(t, func(t *testing.T, w *clitest.World) { c.check(t, w, corpus) })
		})
	}
}

func (c corpusCase) check(t *testing.T, w *clitest.World, corpus string) {
	file := filepath.Join(corpus, c.Template)
	specs := library(fmt.Sprintf("corpus: {version: 1, template: %q}", file))
	bundle, _ := template.Load(t.Context(), file)
	if bundle == nil {
		c.wantFault(t, w.Do("apply", header+specs).Exits(2))
		return
	}
	w.Do("apply", header+specs).Exits(0)
	var stored template.Bundle
	published := read(t, w, libraryGroup+"/providers/Microsoft.Resources/templateSpecs/corpus/versions/1").Get("properties")
	if err := json.Unmarshal([]byte(published.String()), &stored); err != nil || !stored.Content().Equal(bundle.Content()) {
		t.Fatalf("it reads back changed (%v): %v", err, template.Diff(bundle.Content(), stored.Content()))
	}

	admin(t, w, http.MethodPut, corpusGroup, `{"location": "westeurope"}`)
	admin(t, w, http.MethodPost, subscription+"/providers/Microsoft.Network/register", nil)
	for _, outside := range c.Outside {
		admin(t, w, http.MethodPut, outside.ID, string(outside.Body))
	}
	manifest := c.manifest(corpus) + specs
	if c.WantError != "" {
		c.wantFault(t, w.Do("apply", manifest))
		return
	}
	w.Do("plan", manifest).Exits(0).WritesNothing()
	outputs, err := template.Parse([]byte(w.Do("apply", manifest).Exits(0).Outputs.Get("all").String()))
	for _, want := range c.Outputs.Members() {
		if got := outputs.Get(want.Key); !got.Equal(want.Value) {
			t.Errorf("output %s is %s, want %s (%v)", want.Key, got, want.Value, err)
		}
	}
	if c.Makes != "" {
		wantPresent(t, w, true, c.Makes)
	}
	w.Do("apply", manifest).Exits(0).WritesNothing()
}

func (c corpusCase) manifest(corpus string) string {
	entry := "corpus: {spec: corpus@1, parameters: " + c.Parameters.String()
	if c.ParametersFile != "" {
		entry += fmt.Sprintf(", parametersFile: %q", filepath.Join(corpus, c.ParametersFile))
	}
	const top = "}\noutputs:\n  all: ${deployments.corpus.outputs}\n"
	switch scope := template.ScopeOf(c.Scope); {
	case scope.ManagementGroup != "":
		return header + "deployments:\n  " + entry + ", managementGroup: " + c.Scope + top
	case scope.SubscriptionID == "":
		return header + "deployments:\n  " + entry + ", tenant: true" + top
	case scope.ResourceGroup != "":
		entry += ", resourceGroup: " + c.Scope
	}
	return app(entry+"}") + "outputs:\n  all: ${subscriptions.app.deployments.corpus.outputs}\n"
}

func (c corpusCase) wantFault(t *testing.T, result clitest.Result) {
	// azvend reads the vault itself, before Azure is asked to.
	fault := strings.Replace(c.WantError, "KeyVaultParameterReferenceNotFound", "Microsoft.KeyVault/vaults", 1)
	if fault == "" || !result.Problems.Failed() || !strings.Contains(result.Problems.Error(), fault) {
		t.Fatalf("want the fault %q, got exit code %d and:\n%v", fault, result.Exit, result.Problems)
	}
	t.Logf("not deployable: %s", result.Problems[0].Message)
}

func TestConformanceBicepIsPublishedAndItsParametersRead(t *testing.T) {
	inCalmWorld(t, func(t *testing.T, w *clitest.World) {
		w.Write("part.bicep", "param word string\noutput loud string = toUpper(word)\n")
		w.Write("main.bicep", "param word string\nmodule part 'part.bicep' = {\n  name: 'part'\n  params: { word: word }\n}\noutput loud string = part.outputs.loud\n")
		w.Write("main.bicepparam", "using 'main.bicep'\nparam word = 'a${'b'}'\n")
		manifest := app("web: {spec: loud@1, resourceGroup: rg-app, parametersFile: main.bicepparam}") + library("loud: {version: 1, template: main.bicep}") +
			"outputs:\n  loud: ${subscriptions.app.deployments.web.outputs.loud}\n"
		wantOutput(t, w.Do("apply", manifest).Exits(0), "loud", "AB")
		w.Write("part.bicep", "param word string\noutput loud string = absent\n")
		w.Do("validate", manifest).Exits(2).Problem(problem.Template, "part.bicep:2")
	})
}

// azSession has each tool deploy the linked spec that the other published, and azvend find az's copy equal to its own.
const azSession = `set -e
az login --service-principal -u "$AZURE_CLIENT_ID" -p "$AZURE_CLIENT_SECRET" --tenant "$AZURE_TENANT_ID" -o none
az ts create -g TemplateLibrary -n by-az -v 1.0 -l westeurope -f main.json --yes -o none
./azvend apply -f consume.yaml >&2
az identity show -g rg-app -n from-az-spec --query name -o tsv
./azvend plan -f same.yaml --exit-code >&2
az deployment group create -g rg-app -n by-az -p name=from-our-spec --query 'properties.outputs.made.value' -o tsv \
  --template-spec ` + libraryGroup + `/providers/Microsoft.Resources/templateSpecs/ours/versions/1.0
az deployment group show -g rg-app -n web --query 'tags."azvend-source"' -o tsv`

func TestConformanceSpecsPassBetweenAzAndAzvend(t *testing.T) {
	dir := t.TempDir()
	nested := func(path, parameter, given string) string {
		return `"resources": [{"type": "Microsoft.Resources/deployments", "apiVersion": "2022-09-01", "name": "` + parameter + `-link", "properties": {
			"mode": "Incremental", "templateLink": {"relativePath": "` + path + `"}, "parameters": {"` + parameter + `": {"value": ` + given + `}}}}]`
	}
	const takesName = `"parameters": {"name": {"type": "string"}}, `
	for name, content := range map[string]string{
		"main.json": armTemplate(takesName + nested("parts/middle.json", "name", `"[parameters('name')]"`) +
			`, "outputs": {"made": {"type": "string", "value": "[reference('name-link').outputs.made.value]"}}`),
		"parts/middle.json": armTemplate(takesName + nested("identity.json", "names", `["[parameters('name')]"]`) +
			`, "outputs": {"made": {"type": "string", "value": "[reference('names-link').outputs.FIRST_NAME.value]"}}`),
		"parts/identity.json": identityTemplate,
		"consume.yaml":        app("web: {spec: by-az@^1, resourceGroup: rg-app, parameters: {name: from-az-spec}}") + library("ours: {version: 1.0, template: main.json}"),
		"same.yaml":           header + library("by-az: {version: 1.0, template: main.json}"),
	} {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	if output, err := exec.Command("go", "build", "-o", filepath.Join(dir, "azvend"), "../../../cmd/azvend").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	command := exec.Command("unshare", "-rn", "sh", "-c", `ip link set lo up && exec ./azvend sandbox -- sh -c "$1"`, "sh", azSession)
	command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), "AZURE_CORE_COLLECT_TELEMETRY=false"), t.Output()
	output, err := command.Output()
	if want := "from-az-spec\nfrom-our-spec\nby-az@1.0\n"; err != nil || string(output) != want {
		t.Errorf("az printed %q (%v), want %q", output, err, want)
	}
}
