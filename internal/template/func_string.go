package template

import (
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

func stringFunctions() map[string]function {
	return map[string]function{
		"string":      pure(1, 1, "*", func(args []*Node) (*Node, error) { return String(display(args[0])), nil }),
		"format":      shallow(contextual(1, many, "s*", format)),
		"join":        shallow(contextual(2, 2, "as", join)),
		"split":       shallow(contextual(2, 2, "s*", split)),
		"replace":     pure(3, 3, "s", replace),
		"substring":   pure(1, 3, "si", substring),
		"padleft":     pure(2, 3, "*is", padLeft),
		"tolower":     shallow(textual(strings.ToLower)),
		"toupper":     textual(strings.ToUpper),
		"trim":        shallow(textual(strings.TrimSpace)),
		"startswith":  affix(strings.HasPrefix),
		"endswith":    affix(strings.HasSuffix),
		"like":        affix(like),
		"indexof":     search("indexOf", false),
		"lastindexof": search("lastIndexOf", true),
	}
}

// display gives a value as .NET prints it.
func display(n *Node) string {
	switch n.Kind() {
	case KindBool:
		if n.True() {
			return "True"
		}
		return "False"
	case KindArray, KindObject:
		return n.String()
	default:
		return n.Text()
	}
}

var collators = sync.Pool{New: func() any { return collate.New(language.Und) }}

// compareText orders strings as .NET's invariant culture does: by letter first, and lower case before upper.
func compareText(a, b string) int {
	collator := collators.Get().(*collate.Collator)
	defer collators.Put(collator)
	return collator.CompareString(a, b)
}

func textual(f func(string) string) function {
	return pure(1, 1, "s", func(args []*Node) (*Node, error) { return String(f(args[0].text)), nil })
}

func affix(has func(s, part string) bool) function {
	return pure(2, 2, "s", func(args []*Node) (*Node, error) {
		return Bool(has(strings.ToUpper(args[0].text), strings.ToUpper(args[1].text))), nil
	})
}

func like(s, pattern string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return s == pattern
	}
	s, matches := strings.CutPrefix(s, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		var found bool
		_, s, found = strings.Cut(s, part)
		matches = matches && found
	}
	return matches && strings.HasSuffix(s, parts[len(parts)-1])
}

func search(name string, last bool) function {
	return pure(2, 2, "*", func(args []*Node) (*Node, error) {
		if args[0].is(KindArray) {
			found := -1
			for i, item := range args[0].items {
				if (last || found < 0) && item.Equal(args[1]) {
					found = i
				}
			}
			return Int(int64(found)), nil
		}
		if i := slices.IndexFunc(args, func(arg *Node) bool { return !arg.is(KindString) }); i >= 0 {
			return nil, wrongType(name, args[i])
		}
		text, part := strings.ToUpper(args[0].text), strings.ToUpper(args[1].text)
		found := strings.Index(text, part)
		if last {
			found = strings.LastIndex(text, part)
		}
		if found > 0 {
			found = len(utf16Units(text[:found]))
		}
		if last && part == "" {
			found = max(0, found-1)
		}
		return Int(int64(found)), nil
	})
}

func join(e env, args []*Node) (*Node, error) {
	if args[0].holdsUnknown() {
		return args[0].firstUnknown(), nil
	}
	size := args[0].size + len(args[0].items)*len(args[1].text)
	if err := checkSize(size); err != nil {
		return nil, err
	}
	parts := make([]string, len(args[0].items))
	for i, item := range args[0].items {
		parts[i] = display(item)
	}
	return String(strings.Join(parts, args[1].text)), e.run.budget.spend(size / 16)
}

func split(e env, args []*Node) (*Node, error) {
	given, _ := toArray(args[1:]) // it never fails
	var delimiters []string
	for _, delimiter := range given.items {
		switch {
		case !delimiter.Known():
			return delimiter.firstUnknown(), nil
		case !delimiter.is(KindString):
			return nil, wrongType("split", delimiter)
		case !args[0].Known() && !strings.Contains(delimiter.text, "/"):
			// Any other delimiter might fall inside the unknown subscription ID.
			return args[0].firstUnknown(), nil
		case delimiter.text != "":
			delimiters = append(delimiters, delimiter.text)
		}
	}
	text := args[0].text
	if err := e.run.budget.spend(len(text) * (given.size + 8) / 64); err != nil {
		return nil, err
	}
	var parts []string
	for i := 0; i < len(text); {
		found := slices.IndexFunc(delimiters, func(d string) bool { return strings.HasPrefix(text[i:], d) })
		if found < 0 {
			i++
			continue
		}
		parts = append(parts, text[:i])
		text, i = text[i+len(delimiters[found]):], 0
	}
	if err := e.run.budget.spend(2 * len(parts)); err != nil {
		return nil, err
	}
	return stringArray(append(parts, text)), nil
}

func replace(args []*Node) (*Node, error) {
	text, old, replacement := args[0].text, args[1].text, args[2].text
	if old == "" {
		return nil, failf("The template language function 'replace' cannot replace an empty string.")
	}
	if err := checkSize(strings.Count(text, old) * len(replacement)); err != nil {
		return nil, err
	}
	return String(strings.ReplaceAll(text, old, replacement)), nil
}

func substring(args []*Node) (*Node, error) {
	text := utf16Units(args[0].text)
	start, size := Array(args...).item(1).integer(), int64(len(text))
	count := size - start
	if len(args) == 3 {
		count = args[2].integer()
	}
	if start < 0 || count < 0 || start > size || count > size-start {
		return nil, failf("Unable to evaluate the template language function 'substring'. The index and length parameters must refer to a location within the string. The index parameter: '%d', the length parameter: '%d', the length of the string parameter: '%d'.", start, count, size)
	}
	return fromUTF16Units(text[start : start+count]), nil
}

func padLeft(args []*Node) (*Node, error) {
	if !args[0].is(KindString) && !args[0].is(KindNumber) {
		return nil, wrongType("padLeft", args[0])
	}
	padding, width := " ", args[1].integer()
	if len(args) == 3 {
		padding = args[2].text
	}
	if len(utf16Units(padding)) != 1 || width < 0 || width > maxTemplateBytes {
		return nil, failf("The template language function 'padLeft' expects a length from 0 to %d, and a single character.", maxTemplateBytes)
	}
	return String(strings.Repeat(padding, max(0, int(width)-len(utf16Units(args[0].text)))) + args[0].text), nil
}
