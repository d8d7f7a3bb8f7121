package template

import (
	"strings"
	"testing"
)

const declaring = `{
	"definitions": {
		"subnet": {"type": "object", "additionalProperties": false, "properties": {
			"name": {"type": "string"}, "size": {"type": "int", "nullable": true, "maxValue": 29}, "peer": {"$ref": "#/definitions/subnet", "nullable": true}}},
		"login": {"type": "object", "discriminator": {"propertyName": "kind", "mapping": {
			"password": {"type": "object", "properties": {"value": {"type": "securestring"}}}}}}},
	"parameters": {
		"Name": {"type": "String", "minLength": 2},
		"sku": {"type": "string", "defaultValue": "Basic", "allowedValues": ["Basic", "Premium"]},
		"zones": {"type": "array", "defaultValue": [], "allowedValues": ["1", "2"]},
		"subnets": {"type": "array", "nullable": true, "items": {"$ref": "#/definitions/subnet"}},
		"login": {"$ref": "#/definitions/login", "nullable": true},
		"exported": {"type": "SecureString", "defaultValue": null}},
	"outputs": {"IOT_HUB": {"$ref": "#/definitions/subnet"}, "login": {"$ref": "#/definitions/login"}}}`

func TestCheckNamesTheMistake(t *testing.T) {
	declared := Declare(mustParse(t, declaring))
	for given, want := range map[string]string{
		`"SKU": {"value": "premium"}, "zones": {"value": ["2"]}, "exported": {"reference": {}}`: "",
		`"sku": {"value": "Gold"}`:                                       "use one of: Basic, Premium",
		`"skus": {"value": ""}`:                                          `did you mean "sku"?`,
		`"name": {"value": "x"}`:                                         "length of at least 2",
		`"name": {"value": null}`:                                        `needs a value for parameter "Name"`,
		`"subnets": {"value": [{"name": "a", "size": 30}]}`:              `"subnets[0].size" must be at most 29`,
		`"subnets": {"value": [{"name": "a", "peer": {}}]}`:              `"subnets[0].peer" lacks the required property "name"`,
		`"subnets": {"value": [{"name": "a", "extra": 1}]}`:              "is not a declared property",
		`"login": {"value": {"kind": "key"}}`:                            "use one of: password",
		`"login": {"value": {"kind": "password", "value": ["hunter2"]}}`: "must be of type String, not Array",
	} {
		got := errorsOf(declared.Check(mustParse(t, `{"name": {"value": "ok"}, `+given+`}`)))
		if (got == "") != (want == "") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s gave %q, want %q", given, got, want)
		}
	}
	if problems := declared.Check(Object(Member{"name", Object(Member{"value", Unknown("pending")})})); problems != nil {
		t.Errorf("an unknown value gave %v", problems)
	}
}

func TestCoerceTypesScalarsAtAnyDepth(t *testing.T) {
	declared := Declare(mustParse(t, declaring))
	subnets, _ := declared.Parameter("subnets")
	given := Array(Object(Member{"name", Scalar("1.10")}, Member{"size", String("24")}, Member{"peer", Object(Member{"name", Scalar("True")})}))
	if got := subnets.Type.Coerce(given).String(); got != `[{"name":"1.10","size":24,"peer":{"name":"True"}}]` {
		t.Errorf("got %s", got)
	}
	zones, _ := declared.Parameter("zones")
	if got := zones.Type.Coerce(Array(Scalar("1"))).String(); got != `["1"]` {
		t.Errorf("got %s", got)
	}
}

func TestOutputsKeepTheirSpellingAndSecrecy(t *testing.T) {
	declared := Declare(mustParse(t, declaring))
	hub, _ := declared.Output("ioT_HUB")
	login, _ := declared.Output("login")
	if hub.Name != "IOT_HUB" || hub.Type.Secure() || !login.Type.Secure() {
		t.Errorf("got %+v and %+v", hub, login)
	}
}
