package value

import (
	"reflect"

	"github.com/azvend/azvend/internal/problem"
)

// Wires says which value each field of a step's input is to be decoded from. Its keys are pointers to those fields.
type Wires map[any]*Value

// Wire gives the map v with the values that wires chooses for the fields of an Input. So the code that adds a value and
// the step that reads it name the same field, and the compiler checks that. Nil values are left out.
func Wire[Input any](v *Value, wires func(*Input) Wires) *Value {
	input := new(Input)
	chosen, fields, found := wires(input), Fields{}, 0
	whole := reflect.ValueOf(input).Elem()
	for _, f := range fieldsOf(whole.Type()) {
		if wired, isChosen := chosen[whole.FieldByIndex(f.index).Addr().Interface()]; isChosen {
			fields[f.key] = wired
			found++
		}
	}
	if found != len(chosen) {
		panic("a wire leads to no key of " + whole.Type().String())
	}
	return v.With(fields)
}

// Empty makes a map with no keys, whose problems are placed at a position.
func Empty(at problem.Position) *Value { return &Value{Kind: Map, Position: at} }
