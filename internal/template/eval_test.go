package template

import (
	"errors"
	"strings"
	"testing"
)

const inTestGroup = "/subscriptions/s/resourceGroups/g/providers/"

var expressionResults = map[string]string{
	"[[literal]":                             `"[literal]"`,
	"[json('.25')]":                          `0.25`,
	"[providers('A.B', 'c').apiVersions[0]]": `"2024-01-01"`,
	"[a] b":                                  `"[a] b"`,
	"[ CONCAT (\n'it''s', -1, true()) ]":     `"it's-1True"`,
	"[createObject('Key', createArray(1, 2)).key[1]]":                     `2`,
	"[if(false(), div(1, 0), coalesce(null(), 'lazy'))]":                  `"lazy"`,
	"[or(and(true(), false()), not(less('a', 'B')))]":                     `false`,
	"[uniqueString('a')]":                                                 `"eveiun73364hy"`,
	"[uniqueString('héllo wörld ☃')]":                                     `"i6kzdetvvze7w"`,
	"[guid('a')]":                                                         `"3703365d-5a9f-59b4-bca7-b9681389e4c1"`,
	"[format('{0}-{1:D3}-{2:N0}{{}}', 'x', 7, 8175133)]":                  `"x-007-8,175,133{}"`,
	`[union(json('{"a": {"x": 1}}'), json('{''a'': {y: 2}}'))]`:           `{"a":{"x":1,"y":2}}`,
	"[intersection(range(1, 4), distinct(createArray(4, 2, 2)))]":         `[2,4]`,
	"[items(createObject('b', 1, 'A', 2))[0].key]":                        `"A"`,
	"[tryGet(createObject('a', createArray(5)), 'a', 0)]":                 `5`,
	"[tryGet(null(), 'a', 'b')]":                                          `null`,
	"[indexFromEnd(split('a/b;c', createArray('/', ';')), 2)]":            `"b"`,
	"[tryIndexFromEnd(createArray(), 1)]":                                 `null`,
	"[padLeft(substring(toUpper(trim(' abcd ')), 1, 2), 4, '_')]":         `"__BC"`,
	"[createArray(startsWith('Ab', 'a'), contains('Ab', 'a'))]":           `[true,false]`,
	"[createArray(lastIndexOf('aXbx', 'X'), like('abc', 'a*c'))]":         `[3,true]`,
	"[createArray(div(-7, 2), mod(-7, 2), max(1, 3), float('2'))]":        `[-3,-1,3,2.0]`,
	"[dataUriToString(dataUri(base64ToJson(base64('\"é\"'))))]":           `"é"`,
	"[uri('https://a.example/x/y.json', uriComponent('b c'))]":            `"https://a.example/x/b%20c"`,
	"[buildUri(parseUri('https://a.example:8443/p?q=1'))]":                `"https://a.example:8443/p?q=1"`,
	"[dateTimeAdd(dateTimeFromEpoch(0), 'P1DT2H', 'd MMM yy H')]":         `"2 Jan 70 2"`,
	"[dateTimeToEpoch('1970-01-01T01:00:00+01:00')]":                      `0`,
	"[cidrHost(cidrSubnet('10.0.0.0/16', 24, 3), 0)]":                     `"10.0.3.1"`,
	"[parseCidr('10.0.0.9/29').lastUsable]":                               `"10.0.0.14"`,
	"[createArray(length(newGuid()), length(utcNow()))]":                  `[36,16]`,
	"[pickZones('Microsoft.Compute', 'disks', 'westeurope', 2, 2)]":       `["3","1"]`,
	"[toLogicalZone('s', 'x', toPhysicalZones('s', 'x', array('2'))[0])]": `"2"`,
	"[environment().suffixes.storage]":                                    `"core.windows.net"`,
	"[concat(tenant().id, subscription().id, deployment().name)]":         `"/tenants/t/subscriptions/sd"`,
	"[resourceId('A.B/c/d/', 'x', 'y')]":                                  `"` + inTestGroup + `A.B/c/x/d/y"`,
	"[resourceId('s2', 'g2', 'A.B/c', 'x')]":                              `"/subscriptions/s2/resourceGroups/g2/providers/A.B/c/x"`,
	"[subscriptionResourceId('Microsoft.Resources/resourceGroups', 'x')]": `"/subscriptions/s/resourceGroups/x"`,
	"[extensionResourceId(tenantResourceId('A.B/c', 'x'), 'D.E/f', 'y')]": `"/providers/A.B/c/x/providers/D.E/f/y"`,
	"[managementGroupResourceId('m', 'A.B/c', 'x')]":                      `"/providers/Microsoft.Management/managementGroups/m/providers/A.B/c/x"`,
	"[sort(filter(range(0, 4), lambda('x', greater(lambdaVariables('x'), 1))), lambda('a', 'b', greater(lambdaVariables('a'), lambdaVariables('b'))))]": `[3,2]`,
	"[reduce(map(range(5, 2), lambda('x', 'i', lambdaVariables('i'))), 9, lambda('s', 'x', add(lambdaVariables('s'), lambdaVariables('x'))))]":          `10`,
	"[mapValues(groupBy(range(0, 3), lambda('x', string(mod(lambdaVariables('x'), 2)))), lambda('g', length(lambdaVariables('g'))))]":                   `{"0":2,"1":1}`,
	"[objectKeys(shallowMerge(array(toObject(flatten(createArray(array('k'))), lambda('x', lambdaVariables('x'))))))]":                                  `["k"]`,
}

func TestExpressions(t *testing.T) {
	for expression, want := range expressionResults {
		if got, err := evaluateNode(String(expression)); err != nil || got.String() != want {
			t.Errorf("%s gave %s (%v), want %s", expression, got, err, want)
		}
	}
}

func TestExpressionErrors(t *testing.T) {
	for expression, want := range map[string]string{
		"[concat('a']":                          "expected token 'RightParenthesis'",
		"[concat('a)]":                          "expected token 'SingleQuote'",
		"[length()]":                            "cannot take '0' argument",
		"[toLower(1)]":                          "unexpected type 'Integer'",
		"[createObject('a', 1).b]":              "property 'b' doesn't exist, available properties are 'a'",
		"[createArray()[0]]":                    "out of bounds",
		"[substring('abc', 2, 2)]":              "must refer to a location within the string",
		"[format('{1}', 0)]":                    "format is invalid",
		"[resourceId('A.B/c/d', 'x')]":          "requires '2' resource name argument",
		"[cidrSubnet('10.0.0.0/24', 25, 2)]":    "does not fit",
		"[copyIndex()]":                         "not expected at this location",
		"[reference('a')]":                      "not expected at this location",
		"[managementGroup()]":                   "not expected at this location",
		"[fail('on purpose')]":                  "on purpose",
		"[" + strings.Repeat("not(", 999) + "]": "deeper than the limit",
	} {
		if got, err := evaluateNode(String(expression)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %s (%v), want %q", expression, got, err, want)
		}
	}
}

func TestBlowUpMeetsALimit(t *testing.T) {
	doubled := func(call string) string {
		return "[reduce(range(0, 99), 'x', lambda('a', 'b', " + call + "(lambdaVariables('a'), lambdaVariables('a'))))]"
	}
	for _, expression := range []string{
		doubled("concat"),
		doubled("createArray"),
		"[map(range(0, 9999), lambda('a', length(map(range(0, 9999), lambda('b', 0)))))]",
		"[map(range(0, 9999), lambda('a', length(padLeft('', 4000000))))]",
		"[replace(padLeft('', 99999), ' ', padLeft('', 99999))]",
		"[join(range(0, 9999), padLeft('', 999999))]",
		"[format(replace(padLeft('', 9999), ' ', '{0,99999}'), 0)]",
	} {
		_, err := evaluateNode(String(expression))
		if e, ok := errors.AsType[*Error](err); !ok || !e.limit && !e.Unsupported {
			t.Errorf("%s gave %v", expression, err)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for expression := range expressionResults {
		f.Add(expression)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		got, err := evaluateNode(String(expression))
		if err != nil {
			return
		}
		if _, err := Parse([]byte(strings.ToValidUTF8(got.String(), "?"))); err != nil && !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s gave %s, which is not JSON: %v", expression, got, err)
		}
	})
}
