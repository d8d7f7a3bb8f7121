package template

import (
	"math"
	"slices"
	"strings"
	"unicode/utf16"
)

func collectionFunctions() map[string]function {
	return map[string]function{
		"array":           shallow(pure(1, 1, "*", toArray)),
		"createarray":     shallow(pure(0, many, "?", func(args []*Node) (*Node, error) { return Array(args...), nil })),
		"createobject":    shallow(pure(0, many, "?", createObject)),
		"concat":          shallow(pure(0, many, "*", concat)),
		"contains":        shallow(contextual(2, 2, "*", contains)),
		"empty":           shallow(pure(1, 1, "*", empty)),
		"length":          shallow(pure(1, 1, "*", length)),
		"first":           firstOrLast("first", func(int) int { return 0 }),
		"last":            firstOrLast("last", func(length int) int { return length - 1 }),
		"skip":            slice("skip", func(count, length int) (int, int) { return count, length }),
		"take":            slice("take", func(count, _ int) (int, int) { return 0, count }),
		"range":           pure(2, 2, "i", integerRange),
		"flatten":         shallow(pure(1, 1, "a", flatten)),
		"distinct":        pure(1, 1, "a", func(args []*Node) (*Node, error) { return Array(distinct(args[0].items)...), nil }),
		"union":           shallow(contextual(1, many, "*", union)),
		"intersection":    pure(2, many, "*", intersection),
		"shallowmerge":    shallow(contextual(1, 1, "a", shallowMerge)),
		"items":           shallow(contextual(1, 1, "o", objectItems)),
		"objectkeys":      pure(1, 1, "o", func(args []*Node) (*Node, error) { return stringArray(Object(alphabetical(args[0])...).Keys()), nil }),
		"tryget":          shallow(pure(2, many, "*", tryGet)),
		"indexfromend":    shallow(pure(2, 2, "ai", func(args []*Node) (*Node, error) { return index(args[0], fromEnd(args)) })),
		"tryindexfromend": shallow(pure(2, many, "*i*", tryIndexFromEnd)),
	}
}

func toArray(args []*Node) (*Node, error) {
	if args[0].is(KindArray) {
		return args[0], nil
	}
	return Array(args[0]), nil
}

func createObject(args []*Node) (*Node, error) {
	if len(args)%2 != 0 {
		return nil, failf("The template language function 'createObject' expects an even number of parameters.")
	}
	members := make([]Member, 0, len(args)/2)
	for pair := range slices.Chunk(args, 2) {
		if pair[0].Kind() == KindUnknown {
			return pair[0], nil
		}
		if !pair[0].is(KindString) {
			return nil, wrongType("createObject", pair[0])
		}
		members = append(members, Member{pair[0].text, pair[1]})
	}
	return Object(members...), nil
}

func concat(args []*Node) (*Node, error) {
	if len(args) > 0 && args[0].is(KindArray) {
		return joinArrays("concat", args)
	}
	var text strings.Builder
	for _, arg := range args {
		if arg.is(KindArray) || arg.is(KindObject) {
			return nil, failf("The provided parameters for language function 'concat' are invalid. Either all or none of the parameters must be an array.")
		}
		text.WriteString(display(arg))
	}
	return String(text.String()), nil
}

func flatten(args []*Node) (*Node, error) { return joinArrays("flatten", args[0].items) }

func joinArrays(name string, arrays []*Node) (*Node, error) {
	var items []*Node
	for _, array := range arrays {
		if array.Kind() == KindUnknown {
			return array, nil
		}
		if !array.is(KindArray) {
			return nil, wrongType(name, array)
		}
		items = append(items, array.items...)
	}
	return Array(items...), nil
}

func contains(e env, args []*Node) (*Node, error) {
	container, wanted := args[0], args[1]
	var found bool
	switch container.Kind() {
	case KindObject:
		if wanted.Known() {
			return Bool(container.Get(display(wanted)) != nil), nil
		}
	case KindArray:
		found = wanted.Known() && slices.ContainsFunc(container.items, wanted.Equal)
	case KindString:
		found = wanted.Known() && strings.Contains(strings.ReplaceAll(container.text, UnknownSubscription, "\x00"), display(wanted))
	default:
		return nil, wrongType("contains", container)
	}
	if open := Array(args...); !found && !open.Known() {
		return open.firstUnknown(), nil
	}
	return Bool(found), e.run.budget.spend(min(container.jsonSize(), len(container.items)*wanted.jsonSize()) / 32)
}

func empty(args []*Node) (*Node, error) {
	if args[0].Kind() == KindBool || args[0].Kind() == KindNumber {
		return nil, wrongType("empty", args[0])
	}
	return Bool(len(args[0].Text())+len(args[0].Items())+len(args[0].Members()) == 0), nil
}

func length(args []*Node) (*Node, error) {
	switch n := args[0]; {
	case n.is(KindArray) || n.is(KindObject):
		return Int(int64(len(n.items) + len(n.members))), nil
	case !n.is(KindString):
		return nil, wrongType("length", n)
	case !n.Known():
		return n.firstUnknown(), nil
	default:
		return Int(int64(len(utf16Units(n.text)))), nil
	}
}

func fromUTF16Units(text []uint16) *Node { return String(string(utf16.Decode(text))) }

func firstOrLast(name string, place func(length int) int) function {
	return shallow(pure(1, 1, "*", func(args []*Node) (*Node, error) {
		switch n := args[0]; {
		case n.is(KindArray) && len(n.items) == 0:
			return Null(), nil
		case n.is(KindArray):
			return n.items[place(len(n.items))], nil
		case !n.is(KindString):
			return nil, wrongType(name, n)
		case !n.Known():
			return n.firstUnknown(), nil
		case n.text == "":
			return n, nil
		default:
			text := utf16Units(n.text)
			return fromUTF16Units(text[place(len(text)):][:1]), nil
		}
	}))
}

func slice(name string, bounds func(count, length int) (from, to int)) function {
	return shallow(pure(2, 2, "*i", func(args []*Node) (*Node, error) {
		within := func(length int) (int, int) { return bounds(int(min(max(args[1].integer(), 0), int64(length))), length) }
		switch n := args[0]; {
		case n.is(KindArray):
			from, to := within(len(n.items))
			return Array(n.items[from:to]...), nil
		case !n.is(KindString):
			return nil, wrongType(name, n)
		case !n.Known():
			return n.firstUnknown(), nil
		default:
			text := utf16Units(n.text)
			from, to := within(len(text))
			return fromUTF16Units(text[from:to]), nil
		}
	}))
}

func integerRange(args []*Node) (*Node, error) {
	start, count := args[0].integer(), args[1].integer()
	if count < 0 || count > maxRangeLength || start > math.MaxInt32-count {
		return nil, failf("The template language function 'range' expects a count from 0 to %d, and a start and count whose sum is at most %d.", maxRangeLength, math.MaxInt32)
	}
	items := make([]*Node, count)
	for i := range items {
		items[i] = Int(start + int64(i))
	}
	return Array(items...), nil
}

func alphabetical(object *Node) []Member {
	return slices.SortedStableFunc(slices.Values(object.members), func(a, b Member) int { return compareText(a.Key, b.Key) })
}

func objectItems(e env, args []*Node) (*Node, error) {
	var items []*Node
	for _, m := range alphabetical(args[0]) {
		items = append(items, Object(Member{"key", String(m.Key)}, Member{"value", m.Value}))
	}
	return Array(items...), e.run.budget.spend(4 * len(items))
}

// tryGet gives null only if the first key is missing. A later one is an error: Bicep compiles a.?b.c to tryGet(a, 'b', 'c').
func tryGet(args []*Node) (*Node, error) {
	if !args[1].Known() {
		return args[1].firstUnknown(), nil
	}
	found := args[0].Get(args[1].Text())
	if i, ok := args[1].Int(); ok {
		found = args[0].item(int(i))
	}
	if found.is(KindNull) {
		return Null(), nil
	}
	for _, key := range args[2:] {
		var err error
		if found, err = index(found, key); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func fromEnd(args []*Node) *Node { return Int(int64(len(args[0].Items())) - args[1].integer()) }

func tryIndexFromEnd(args []*Node) (*Node, error) {
	args[1] = fromEnd(args)
	return tryGet(args)
}
