package value

import (
	"slices"

	"github.com/invopop/jsonschema"
)

// AsWritten widens a schema to what the decoder takes: a reference anywhere, a scalar typed by its use, a lone value
// for a list, and an empty entry. Where archetypes merge, any key may come from the other side or be dropped by false.
func AsWritten(schema *jsonschema.Schema, merged bool) *jsonschema.Schema {
	if schema == nil || schema == jsonschema.FalseSchema || schema.Type == "" {
		return schema
	}
	strict := *schema
	strict.Description = ""
	forms := []*jsonschema.Schema{&strict, {Type: "string", Pattern: `\$\{`}, {Type: "null"}}
	switch strict.Type {
	case "object":
		for property := strict.Properties.Oldest(); property != nil; property = property.Next() {
			property.Value = AsWritten(property.Value, merged)
		}
		strict.AdditionalProperties = AsWritten(strict.AdditionalProperties, merged)
		if merged {
			strict.Required = nil
		}
	case "array":
		strict.Items = AsWritten(strict.Items, merged)
		if strict.Items != nil {
			forms = append(forms, strict.Items)
		}
	case "string":
		if strict.Enum == nil || slices.Contains(strict.Enum, "1") {
			forms = append(forms, &jsonschema.Schema{Type: "number"}, &jsonschema.Schema{Type: "boolean"})
		}
	case "integer", "number":
		forms = append(forms, &jsonschema.Schema{Type: "string", Pattern: `^[0-9.]+$`})
	}
	if merged {
		forms = append(forms, &jsonschema.Schema{Enum: []any{false}})
	}
	return &jsonschema.Schema{Description: schema.Description, AnyOf: forms}
}
