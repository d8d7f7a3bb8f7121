//go:build conformance

package sandbox

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/azvend/azvend/internal/template"
)

const (
	publicTemplates  = "../../../shared/data/templates"
	recordedSpecs    = "../../../shared/data/recordings/specs"
	corpusGroup      = builtInSubscription + "/resourceGroups/rg-corpus"
	corpusSpec       = builtInSubscription + "/resourceGroups/TemplateLibrary/providers/" + specType + "/corpus"
	recordedOmission = "<omitted>"
)

// A corpusCase says how to deploy one public template, and what should come of it.
type corpusCase struct {
	Template, Scope, ParametersFile string
	// Parameters override those of the file.
	Parameters *template.Node
	// Outside is what must exist first.
	Outside []struct {
		ID   string
		Body json.RawMessage
	}
	Outputs *template.Node
	// Makes is a resource that exists afterwards.
	Makes string
	// WantError is a part of the error, for a template that Azure would not deploy.
	WantError string
}

func readJSONFile(t *testing.T, file string, into any) {
	t.Helper()
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformancePublicTemplatesDeploy(t *testing.T) {
	var cases []corpusCase
	readJSONFile(t, "testdata/corpus.json", &cases)
	folders, err := os.ReadDir(publicTemplates)
	if err != nil {
		t.Fatal(err)
	}
	for _, folder := range folders {
		listed := slices.ContainsFunc(cases, func(c corpusCase) bool { return filepath.Dir(c.Template) == folder.Name() })
		if folder.IsDir() && folder.Name() != "_LICENSES" && !listed {
			t.Errorf("no case deploys %s", folder.Name())
		}
	}
	for _, c := range cases {
		t.Run(filepath.Dir(c.Template), func(t *testing.T) { synctest.Test(t, c.check) })
	}
}

func (c corpusCase) check(t *testing.T) {
	bundle, problems := template.Load(t.Context(), filepath.Join(publicTemplates, c.Template))
	if bundle == nil {
		if c.WantError == "" || !strings.Contains(problems.Error(), c.WantError) {
			t.Fatal(problems)
		}
		return
	}
	d := newDeployer(t, New(Options{}), ClientID)
	d.put(corpusGroup, object{"location": defaultLocation})
	// A deployment registers the network provider, which the outside resources need.
	d.put(deploymentAt(corpusGroup, "register"), deploymentOf(`"resources": [{"type": "Microsoft.Network/routeTables", "apiVersion": "2024-01-01", "name": "first", "location": "westeurope"}]`, "{}"))
	for _, outside := range c.Outside {
		d.put(outside.ID, outside.Body)
	}
	version := d.publish(corpusSpec, bundle)
	if stored, _ := decode[template.Bundle](d.send(http.MethodGet, version, nil).Get("properties")); !stored.Content().Equal(bundle.Content()) {
		t.Errorf("the spec reads back changed: %v", template.Diff(bundle.Content(), stored.Content()))
	}
	body := object{"properties": object{"mode": "Incremental", "templateLink": object{"id": version}, "parameters": c.parameters(t)}}
	if c.Scope != corpusGroup {
		body["location"] = defaultLocation
	}
	if c.WantError != "" {
		d.refused(deploymentAt(c.Scope, "corpus"), body, c.WantError)
		return
	}
	outputs := d.put(deploymentAt(c.Scope, "corpus"), body).Get("properties", "outputs")
	for _, want := range c.Outputs.Members() {
		if got := outputs.Get(want.Key, "value"); !got.Equal(want.Value) {
			t.Errorf("output %s is %s, want %s", want.Key, got, want.Value)
		}
	}
	if c.Makes != "" && !d.exists(c.Makes) {
		t.Errorf("%s was not made", c.Makes)
	}
}

func (c corpusCase) parameters(t *testing.T) *template.Node {
	parameters := template.Object()
	if c.ParametersFile != "" {
		read, problems := template.LoadParameters(t.Context(), filepath.Join(publicTemplates, c.ParametersFile))
		if parameters = read; read == nil {
			t.Fatal(problems)
		}
	}
	for _, m := range c.Parameters.Members() {
		parameters = parameters.With(m.Key, template.Object(template.Member{Key: "value", Value: m.Value}))
	}
	return parameters
}

type recordedSpecExchange struct {
	Request struct {
		Method, URL string
		Body        *template.Node
	}
	Response struct {
		Status  int
		Headers map[string]string
		Body    *template.Node
	}
}

// recordedStandIn has the resources and parameters that the recordings show of their template, which they omit.
const recordedStandIn = `
	"parameters": {
		"storageAccountName": {"type": "string", "defaultValue": "demo"},
		"nestedRGName": {"type": "string", "defaultValue": "nested"},
		"denyLocation": {"type": "string", "defaultValue": "northeurope"}},
	"resources": [
		{"type": "Microsoft.Authorization/policyDefinitions", "apiVersion": "2018-05-01", "name": "a-policy", "properties": {"mode": "Indexed", "policyType": "Custom",
			"policyRule": {"if": {"field": "location", "equals": "[parameters('denyLocation')]"}, "then": {"effect": "deny"}}}},
		{"type": "Microsoft.Authorization/policyAssignments", "apiVersion": "2018-05-01", "name": "lock", "dependsOn": ["a-policy"], "properties": {}}]`

func TestConformanceSpecRecordings(t *testing.T) {
	for _, name := range []string{"spec-create-linked", "spec-deploy-subscription", "spec-what-if-subscription"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var recording struct{ Exchanges []recordedSpecExchange }
				readJSONFile(t, filepath.Join(recordedSpecs, name+".json"), &recording)
				replaySpecExchanges(t, recording.Exchanges)
			})
		})
	}
}

func replaySpecExchanges(t *testing.T, exchanges []recordedSpecExchange) {
	d := newDeployer(t, New(Options{Profile: Realistic}), ClientID)
	here := strings.NewReplacer("00000000-0000-0000-0000-000000000000", SubscriptionID).Replace
	first := exchanges[0].Request
	version := here(first.Body.Get("properties", "templateLink", "id").Text())
	d.put(template.ScopeOf(cmp.Or(version, here(strings.TrimPrefix(first.URL, "https://management.azure.com")))).ID(), object{"location": "westus"})
	if version != "" {
		d.put(mustID(version).parent, object{"location": "eastus"})
		d.put(version, `{"location": "eastus", "properties": {"mainTemplate": `+templateOf(recordedStandIn)+`}}`)
		d.put(deploymentAt(builtInSubscription, "earlier"), object{"location": "westus", "properties": object{"mode": "Incremental", "templateLink": object{"id": version}}})
	}
	var poll string
	for _, x := range exchanges {
		address := here(x.Request.URL)
		if strings.Contains(address, "/operationStatuses/") || strings.Contains(address, "/operationresults/") {
			address = poll
		}
		if x.Response.Body.Get("status").Text() == "Succeeded" {
			time.Sleep(time.Minute)
		}
		got := d.send(x.Request.Method, address, here(x.Request.Body.String()))
		poll = cmp.Or(got.header.Get("Azure-AsyncOperation"), got.header.Get("Location"), poll)
		if got.status != x.Response.Status {
			t.Fatalf("%s %s: status %d, recorded %d: %s", x.Request.Method, address, got.status, x.Response.Status, got)
		}
		for header := range x.Response.Headers {
			if got.header.Get(header) == "" {
				t.Errorf("%s %s: no header %s", x.Request.Method, address, header)
			}
		}
		checkRecordedShape(t, x.Request.Method+" "+address, x.Response.Body, got.Node)
	}
}

// checkRecordedShape wants every recorded key in its spelling and type, and the same codes and states.
func checkRecordedShape(t *testing.T, path string, recorded, got *template.Node) {
	t.Helper()
	if recorded.Kind() != got.Kind() && recorded.Text() != recordedOmission {
		t.Errorf("%s is %s, recorded %s", path, got, recorded)
		return
	}
	for _, m := range recorded.Members() {
		fixed := slices.Contains([]string{"code", "status", "provisioningState", "changeType", "propertyChangeType", "type", "mode"}, m.Key)
		if !slices.Contains(got.Keys(), m.Key) || fixed && !m.Value.Equal(got.Get(m.Key)) {
			t.Errorf("%s.%s is %s, recorded %s", path, m.Key, got.Get(m.Key), m.Value)
			continue
		}
		checkRecordedShape(t, path+"."+m.Key, m.Value, got.Get(m.Key))
	}
	if len(recorded.Items()) > 0 {
		checkRecordedShape(t, path+"[0]", recorded.Items()[0], append(slices.Clone(got.Items()), nil)[0])
	}
}
