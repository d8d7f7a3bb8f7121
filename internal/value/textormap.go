package value

import "github.com/invopop/jsonschema"

// TextOrMap is a setting with a short form, which is the text of its main key.
type TextOrMap[Long any] struct{ long Long }

// DecodeValue checks the long form. The setting is read through LongForm.
func (t *TextOrMap[Long]) DecodeValue(v *Value) error {
	if _, isText := v.Scalar(); isText {
		return nil
	}
	_, problems := Decode(v, &t.long)
	return problems.Err()
}

// JSONSchema describes both forms.
func (TextOrMap[Long]) JSONSchema() *jsonschema.Schema {
	long := (&jsonschema.Reflector{Anonymous: true, DoNotReference: true, RequiredFromJSONSchemaTags: true}).Reflect(new(Long))
	long.Version = ""
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, AsWritten(long, true)}}
}

// LongForm gives a TextOrMap as a map.
func LongForm(v *Value, mainKey string) *Value {
	if v.IsNull() || v.Is(Map) {
		return v
	}
	return Object(Fields{mainKey: v}).At(v.Position)
}
