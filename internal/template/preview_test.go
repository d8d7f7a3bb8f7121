package template

import (
	"slices"
	"strings"
	"sync"
	"testing"
)

func thing(name, more string) string {
	return `{"type": "A.B/things", "apiVersion": "1", "name": "` + name + `"` + more + `}`
}

func nestedIn(scope, name, more, sections string) string {
	return `{"type": "Microsoft.Resources/deployments", "apiVersion": "1", "name": "` + name + `"` + more +
		`, "properties": {"expressionEvaluationOptions": {"scope": "` + scope + `"}, "template": ` + templateText(sections) + `}}`
}

func nested(name, more, sections string) string { return nestedIn("inner", name, more, sections) }

func resourcesOf(resources ...string) string {
	return `"resources": [` + strings.Join(resources, ",") + `]`
}

func namesOf(resources []*Resource) (names []string) {
	for _, res := range resources {
		names = append(names, res.Name)
	}
	return names
}

func preview(t *testing.T, scope Scope, sections string, parameters ...Member) *Forecast {
	t.Helper()
	return Preview(Deployment{Name: "d", Scope: scope, Bundle: &Bundle{Main: mustParse(t, templateText(sections))}, Parameters: Object(parameters...)}, PreviewOptions{})
}

func TestResourceIDs(t *testing.T) {
	const inCorp = managementGroups + "corp/providers/"
	for _, c := range []struct {
		scope    Scope
		resource string
		want     string
	}{
		{testGroup, thing("a", `, "resources": [{"type": "parts", "apiVersion": "1", "name": "b"}]`), "A.B/things/parts " + inTestGroup + "A.B/things/a/parts/b"},
		{testGroup, thing("a", `, "scope": "C.D/e/f"`), "A.B/things " + inTestGroup + "C.D/e/f/providers/A.B/things/a"},
		{testGroup, `{"type": "C.D/e/providers/locks", "apiVersion": "1", "name": "f/A.B/a"}`, "A.B/locks " + inTestGroup + "C.D/e/f/providers/A.B/locks/a"},
		{testGroup, nested("n", `, "subscriptionId": "s2", "location": "x"`, resourcesOf(thing("a", ""))), "A.B/things /subscriptions/s2/providers/A.B/things/a"},
		{Scope{SubscriptionID: "s"}, nested("n", `, "resourceGroup": "g"`, resourcesOf(thing("a", ""))), "A.B/things " + inTestGroup + "A.B/things/a"},
		{Scope{SubscriptionID: "s"}, `{"type": "` + groupType + `", "apiVersion": "1", "name": "g"}`, groupType + " /subscriptions/s/resourceGroups/g"},
		{Scope{ManagementGroup: "corp"}, thing("a", ""), "A.B/things " + inCorp + "A.B/things/a"},
		{Scope{ManagementGroup: "corp"}, thing("a", `, "scope": "/"`), "A.B/things /providers/A.B/things/a"},
		{Scope{}, nested("n", `, "scope": "`+managementGroupType+`/corp"`, resourcesOf(thing("a", ""))), "A.B/things " + inCorp + "A.B/things/a"},
	} {
		forecast := preview(t, c.scope, resourcesOf(c.resource))
		if forecast.Err != nil {
			t.Fatal(forecast.Err)
		}
		if last := forecast.Resources[len(forecast.Resources)-1]; last.Type+" "+last.ID != c.want {
			t.Errorf("got %s %s, want %s", last.Type, last.ID, c.want)
		}
	}
}

func TestEveryFormOfDependsOn(t *testing.T) {
	part := `{"type": "A.B/things/parts", "apiVersion": "1", "name": "a/p"}`
	for _, form := range []string{"a/p", "p", "A.B/things/a/parts/p", "[resourceId('A.B/things/parts', 'A', 'P')]", "a, a/p"} {
		forecast := preview(t, testGroup, resourcesOf(thing("last", `, "dependsOn": ["`+form+`"]`), thing("a", ""), part))
		if got := namesOf(forecast.Resources); forecast.Err != nil || slices.Index(got, "a/p") > slices.Index(got, "last") {
			t.Errorf("%s gave %q, %v", form, got, forecast.Err)
		}
	}
}

func TestAllFourKindsOfCopy(t *testing.T) {
	forecast := preview(t, testGroup, `
		"variables": {"copy": [{"name": "names", "count": "3", "input": "[format('t{0}', copyIndex('names', 1))]"}]},
		`+resourcesOf(thing("[variables('names')[copyIndex()]]", `, "copy": {"name": "things", "count": 3}, "condition": "[not(equals(copyIndex(), 1))]",
			"properties": {"copy": [{"name": "parts", "count": 2, "input": "[add(mul(10, copyIndex()), copyIndex('parts'))]"}]}`))+`,
		"outputs": {"o": {"type": "array", "copy": {"count": 2, "input": "[copyIndex(5)]"}}, "off": {"condition": false, "type": "int", "value": "[div(1, 0)]"}}`)
	if got := namesOf(forecast.Resources); !slices.Equal(got, []string{"t1", "t3"}) {
		t.Fatalf("got %q, %v", got, forecast.Err)
	}
	if got := forecast.Resources[1].Body.String() + forecast.Outputs.String(); got != `{"properties":{"parts":[20,21]}}{"o":{"type":"Array","value":[5,6]}}` {
		t.Errorf("got %s", got)
	}
}

func TestNestedTemplatesSeeTheRightScope(t *testing.T) {
	own := `"variables": {"v": "own"}, `
	forecast := preview(t, testGroup, `"variables": {"v": "parent"}, `+resourcesOf(
		nestedIn("outer", "outer", `, "resourceGroup": "other"`, own+resourcesOf(
			thing("[concat(variables('v'), resourceGroup().name)]", ""),
			nested("deep", "", own+resourcesOf(thing("[[concat(variables('v'), resourceGroup().name)]", ""))))),
		nested("inner", "", own+resourcesOf()+`, "outputs": {"v": {"type": "string", "value": "[variables('v')]"}}`),
	)+`, "outputs": {"v": {"type": "string", "value": "[reference('inner').outputs.v.value]"}}`)
	if got := namesOf(forecast.Resources); !slices.Equal(got, []string{"outer", "parentg", "deep", "ownother", "inner"}) || forecast.Outputs.Get("v", "value").Text() != "own" {
		t.Errorf("got %q, %s, %v", got, forecast.Outputs, forecast.Err)
	}
}

func TestSymbolsAndUserFunctions(t *testing.T) {
	forecast := preview(t, testGroup, `"languageVersion": "2.0",
		"functions": [{"namespace": "my", "members": {"tag": {"parameters": [{"name": "n", "type": "int"}], "output": {"type": "string", "value": "[format('m{0}', parameters('n'))]"}}}}],
		"resources": {
			"last": `+thing("last", `, "dependsOn": ["modules"]`)+`,
			"modules": `+nested("[my.tag(copyIndex())]", `, "copy": {"name": "loop", "count": 2}`, resourcesOf()+`, "outputs": {"name": {"type": "string", "value": "[deployment().name]"}}`)+`},
		"outputs": {"o": {"type": "string", "value": "[concat(reference('modules[1]').outputs.name.value, references('modules')[0].outputs.name.value, resourceInfo('last').name)]"}}`)
	if got := namesOf(forecast.Resources); !slices.Equal(got, []string{"m0", "m1", "last"}) || forecast.Outputs.Get("o", "value").Text() != "m1m0last" {
		t.Errorf("got %q, %s, %v", got, forecast.Outputs, forecast.Err)
	}
}

func TestPreviewNeverGuesses(t *testing.T) {
	scope := Scope{SubscriptionID: UnknownSubscription, ResourceGroup: "g"}
	forecast := preview(t, scope, `"parameters": {"p": {"type": "array"}}, `+resourcesOf(
		thing("[last(split(resourceId('A.B/things', 'plain'), '/'))]", `, "location": "[resourceGroup().location]"`),
		thing("[uniqueString(resourceGroup().id)]", ""),
		thing("[novel()]", `, "dependsOn": ["[parameters('p')[0]]"]`),
		thing("maybe", `, "condition": "[empty(parameters('p'))]", "properties": "[div(1, 0)]"`),
		thing("[string(copyIndex())]", `, "copy": {"name": "c", "count": "[length(parameters('p'))]"}`),
		thing("[if(equals(subscription().subscriptionId, 'x'), 'a', 'b')]", ""),
	), Member{"p", Object(Member{"value", Unknown("pending")})})
	if got := namesOf(forecast.Resources); forecast.Err != nil || !slices.Equal(got, []string{"plain", "", "", "maybe", "", ""}) {
		t.Fatalf("got %q, %v", got, forecast.Err)
	}
	for i, res := range forecast.Resources {
		if res.Scope != scope.ID() || res.Uncertain != (i == 3 || i == 4) || (res.ID == "") != (res.Name == "") {
			t.Errorf("resource %d is %+v", i, res)
		}
	}
	if !slices.ContainsFunc(forecast.Gaps, func(g Gap) bool { return strings.Contains(g.String(), "does not know the template function 'novel'") }) {
		t.Errorf("the gaps are %v", forecast.Gaps)
	}
}

func TestTemplateErrors(t *testing.T) {
	for sections, want := range map[string]string{
		`"parameters": {"p": {"type": "int"}}, ` + resourcesOf():                                          "Deployment template validation failed: 'The value for the template parameter 'p' at line '1' and column '90' is not provided.'.",
		`"parameters": {"p": {"type": "int", "defaultValue": 3, "allowedValues": [1]}}, ` + resourcesOf(): "not part of the allowed value(s)",
		`"variables": {"a": "[variables('b')]", "b": "[variables('a')]"}, ` + resourcesOf():               "Circular dependency detected in the template variable",
		`"variables": {"a": "[utcNow()]"}, ` + resourcesOf():                                              "'utcNow' is not expected",
		resourcesOf(thing("a", ""), thing("A", "")):                                                       "defined multiple times",
		resourcesOf(thing("a/b", "")):                                                                     "incorrect segment lengths",
		resourcesOf(thing("a", `, "dependsOn": ["b"]`)):                                                   "'b' is not defined in the template",
		resourcesOf(thing("a", `, "dependsOn": ["b"]`), thing("b", `, "dependsOn": ["a"]`)):               "Circular dependency detected on resource",
		resourcesOf(thing("a", `, "dependsOn": ["b"]`), thing("b", `, "tags": "[reference('a')]"`)):       "Circular dependency detected on resource",
		resourcesOf(thing("a", `, "copy": {"name": "c", "count": 801}`)):                                  "cannot exceed '800'",
		resourcesOf(thing("a", `, "tags": "[parameters('absent')]"`)):                                     "Unable to process template language expressions for resource",
		resourcesOf() + `, "outputs": {"o": {"type": "int", "value": "1"}}`:                               "Expected 'Integer'. Actual 'String'",
	} {
		if err := preview(t, testGroup, sections).Err; err == nil || !strings.Contains(err.Message, want) || err.Path == "" {
			t.Errorf("%s gave %v, want %q", sections, err, want)
		}
	}
}

func TestRunawayTemplateCannotBeChecked(t *testing.T) {
	fanOut := resourcesOf()
	for range 4 {
		fanOut = resourcesOf(nested("[string(copyIndex())]", `, "copy": {"name": "c", "count": 800}`, fanOut))
	}
	recursive := `"functions": [{"namespace": "n", "members": {"f": {"output": {"value": "[n.f()]"}}}}], "variables": {"v": "[n.f()]"}, ` + resourcesOf()
	for _, sections := range []string{fanOut, recursive} {
		if forecast := preview(t, testGroup, sections); forecast.Err != nil || !strings.Contains(forecast.Gaps[0].Reason, "limit") {
			t.Errorf("got %v and %v", forecast.Err, forecast.Gaps)
		}
	}
}

// slowCloud ends no write by itself.
type slowCloud struct {
	previewer
	started []*Resource
}

func (c *slowCloud) Write(res *Resource) error {
	c.started = append(c.started, res)
	return ErrPending
}

func TestSerialCopiesWaitForTheirBatch(t *testing.T) {
	cloud := &slowCloud{}
	main := mustParse(t, templateText(resourcesOf(thing("[string(copyIndex())]", `, "copy": {"name": "c", "count": 5, "mode": "Serial", "batchSize": 2}`))))
	run, err := Prepare(Deployment{Scope: testGroup, Bundle: &Bundle{Main: main}}, cloud)
	if err != nil {
		t.Fatal(err)
	}
	var batches []string
	for _, finished := run.Apply(); !finished; _, finished = run.Apply() {
		batches = append(batches, strings.Join(namesOf(cloud.started), ""))
		for _, res := range cloud.started {
			run.Finish(res, nil)
		}
		cloud.started = nil
	}
	if !slices.Equal(batches, []string{"01", "23", "4"}) {
		t.Errorf("got %q", batches)
	}
}

func TestPreviewsShareOneTemplate(t *testing.T) {
	bundle := &Bundle{Main: mustParse(t, templateText(resourcesOf(thing("[resourceGroup().name]", ""))))}
	var previews sync.WaitGroup
	for _, group := range strings.Fields("a b c d e f g h") {
		previews.Go(func() {
			if got := Preview(Deployment{Scope: Scope{SubscriptionID: "s", ResourceGroup: group}, Bundle: bundle}, PreviewOptions{}); got.Resources[0].Name != group {
				t.Errorf("%s got %s", group, got.Resources[0].Name)
			}
		})
	}
	previews.Wait()
}

func FuzzPreview(f *testing.F) {
	f.Add(`"parameters": {"p": {"type": "array", "defaultValue": [1]}}, "variables": {"copy": [{"name": "v", "count": 1, "input": 1}]}, ` + resourcesOf(
		thing("[string(copyIndex())]", `, "condition": true, "scope": "/", "copy": {"name": "c", "count": 2, "mode": "serial"}, "resources": [{"type": "p", "apiVersion": "1", "name": "n"}]`),
		nestedIn("outer", "n", `, "dependsOn": ["c"]`, resourcesOf(nested("m", "", resourcesOf()))), linkTo("l", "a.json"),
	) + `, "outputs": {"o": {"type": "object", "value": "[reference('n')]"}}`)
	f.Fuzz(func(t *testing.T, sections string) {
		main, err := Parse([]byte(templateText(sections)))
		if err != nil {
			return
		}
		if err := Preview(Deployment{Scope: testGroup, Bundle: &Bundle{Main: main}}, PreviewOptions{}).Err; err != nil && err.Message == "" {
			t.Errorf("a fault with no message: %+v", err)
		}
	})
}
