package template

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

func logicFunctions() map[string]function {
	constant := func(n *Node) function { return pure(0, 0, "", func([]*Node) (*Node, error) { return n, nil }) }
	return map[string]function{
		"true":            constant(Bool(true)),
		"false":           constant(Bool(false)),
		"null":            constant(Null()),
		"if":              lazy(3, 3, ifFunction),
		"and":             shortCircuit("and", false),
		"or":              shortCircuit("or", true),
		"coalesce":        lazy(1, many, coalesce),
		"not":             pure(1, 1, "b", func(args []*Node) (*Node, error) { return Bool(!args[0].True()), nil }),
		"bool":            pure(1, 1, "*", toBool),
		"equals":          shallow(contextual(2, 2, "*", equals)),
		"less":            comparison("less", func(order int) bool { return order < 0 }),
		"lessorequals":    comparison("lessOrEquals", func(order int) bool { return order <= 0 }),
		"greater":         comparison("greater", func(order int) bool { return order > 0 }),
		"greaterorequals": comparison("greaterOrEquals", func(order int) bool { return order >= 0 }),
		"fail":            pure(1, 1, "s", func(args []*Node) (*Node, error) { return nil, failf("%s", args[0].text) }),
	}
}

// evalBool evaluates a boolean argument, which may turn out unknown.
func (e env) evalBool(name string, x *expression) (*Node, error) {
	value, err := e.eval(x)
	if err != nil || value.Kind() == KindBool || value.Kind() == KindUnknown || value.isPlaceholder() {
		return value, err
	}
	return nil, wrongType(name, value)
}

func ifFunction(e env, args []*expression) (*Node, error) {
	condition, err := e.evalBool("if", args[0])
	switch {
	case err != nil || condition.Kind() == KindUnknown:
		return condition, err
	case condition.True():
		return e.eval(args[1])
	default:
		return e.eval(args[2])
	}
}

// shortCircuit makes and() or or(), which stop at the first argument that decides the result. An error in an argument
// after an unknown one is ignored, since Azure might never evaluate it.
func shortCircuit(name string, decisive bool) function {
	return lazy(2, many, func(e env, args []*expression) (*Node, error) {
		result := Bool(!decisive)
		for _, arg := range args {
			value, err := e.evalBool(name, arg)
			switch {
			case err != nil && result.Known():
				return nil, err
			case err != nil:
				return result, nil
			case value.Kind() == KindUnknown:
				result = value
			case value.True() == decisive:
				return Bool(decisive), nil
			}
		}
		return result, nil
	})
}

func coalesce(e env, args []*expression) (*Node, error) {
	for _, arg := range args {
		if value, err := e.eval(arg); err != nil || value.Kind() != KindNull {
			return value, err
		}
	}
	return Null(), nil
}

func toBool(args []*Node) (*Node, error) {
	if number, ok := args[0].Int(); ok {
		return Bool(number != 0), nil
	}
	if value := Scalar(strings.TrimSpace(args[0].Text())); value.kind == KindBool {
		return Bool(value.True()), nil
	}
	return nil, wrongType("bool", args[0])
}

func equals(e env, args []*Node) (*Node, error) {
	a, b := args[0], args[1]
	if a.Kind() != b.Kind() {
		return Bool(false), nil
	}
	same := a.Equal(b)
	if open := Array(a, b); !open.Known() && (!same || open.holdsUnknown()) && a.jsonSize() > 2 && b.jsonSize() > 2 {
		return open.firstUnknown(), nil
	}
	return Bool(same), e.run.budget.spend(min(a.jsonSize(), b.jsonSize()) / 16)
}

func comparison(name string, holds func(order int) bool) function {
	return pure(2, 2, "*", func(args []*Node) (*Node, error) {
		a, b := args[0], args[1]
		switch {
		case a.is(KindNumber) && b.is(KindNumber):
			return Bool(holds(cmp.Compare(a.integer(), b.integer()))), nil
		case a.Kind() == KindNumber && b.Kind() == KindNumber:
			return Bool(holds(cmp.Compare(a.float(), b.float()))), nil
		case a.is(KindString) && b.is(KindString):
			return Bool(holds(compareText(a.text, b.text))), nil
		}
		return nil, failf("The template language function '%s' expects two parameters of matching types. The function was invoked with values of type '%s' and '%s'.", name, a.Kind(), b.Kind())
	})
}

func (n *Node) float() float64 {
	f, _ := strconv.ParseFloat(n.text, 64) // out of range gives an infinity, which still compares
	return f
}

func numberFunctions() map[string]function {
	return map[string]function{
		"add":   arithmetic(func(a, b int64) int64 { return a + b }),
		"sub":   arithmetic(func(a, b int64) int64 { return a - b }),
		"mul":   arithmetic(func(a, b int64) int64 { return a * b }),
		"div":   division("div", func(a, b int64) int64 { return a / b }),
		"mod":   division("mod", func(a, b int64) int64 { return a % b }),
		"min":   extreme("min", slices.Min[[]int64]),
		"max":   extreme("max", slices.Max[[]int64]),
		"int":   pure(1, 1, "*", toInt),
		"float": pure(1, 1, "*", toFloat),
	}
}

func arithmetic(operate func(a, b int64) int64) function {
	return pure(2, 2, "i", func(args []*Node) (*Node, error) { return Int(operate(args[0].integer(), args[1].integer())), nil })
}

func division(name string, operate func(a, b int64) int64) function {
	return pure(2, 2, "i", func(args []*Node) (*Node, error) {
		if args[1].integer() == 0 {
			return nil, failf("The template language function '%s' cannot divide by zero.", name)
		}
		return Int(operate(args[0].integer(), args[1].integer())), nil
	})
}

func extreme(name string, pick func([]int64) int64) function {
	return pure(1, many, "*", func(args []*Node) (*Node, error) {
		if len(args) == 1 && len(args[0].Items()) > 0 {
			args = args[0].items
		}
		numbers := make([]int64, len(args))
		for i, arg := range args {
			if !arg.is(KindNumber) {
				return nil, wrongType(name, arg)
			}
			numbers[i] = arg.integer()
		}
		return Int(pick(numbers)), nil
	})
}

func toInt(args []*Node) (*Node, error) {
	if number, err := strconv.ParseInt(strings.TrimSpace(args[0].Text()), 10, 64); err == nil {
		return Int(number), nil
	}
	if args[0].Kind() == KindNumber && math.Abs(args[0].float()) < math.MaxInt64 {
		return Int(int64(args[0].float())), nil
	}
	return nil, failf("The template language function 'int' cannot convert the provided value of type '%s' to an integer value.", args[0].Kind())
}

func toFloat(args []*Node) (*Node, error) {
	number, err := strconv.ParseFloat(strings.TrimSpace(args[0].Text()), 64)
	if err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
		return nil, wrongType("float", args[0])
	}
	text := strconv.FormatFloat(number, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return leaf(KindNumber, text), nil
}
