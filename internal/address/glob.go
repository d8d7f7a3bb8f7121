package address

import (
	"regexp"
	"slices"
	"strings"
)

// Glob is a printed address in which "*" is any text and "?" any character.
type Glob struct {
	text string
	// whole matches all of the text, set what stands before an index, and subscription its first two words.
	whole, set, subscription *regexp.Regexp
}

// NewGlob reads a glob. A word after "*." that is among sections matches only that section, and no key of that name.
func NewGlob(text string, sections []string) Glob {
	g := Glob{text: text, whole: compile(text, sections)}
	if set, _, indexed := strings.Cut(text, "["); indexed {
		g.set = compile(set, sections)
	}
	if subscription := SubscriptionIn(text); !subscription.IsZero() {
		g.subscription = compile(subscription.String(), nil)
	}
	return g
}

// Sections and keys take turns in an address. For matching, a key follows a tab in place of the separator.
const beforeKey = "\t"

func (a Address) spelled() string {
	var text strings.Builder
	for i, segment := range strings.Split(a.path, separator)[1:] {
		if i > 0 && !strings.HasPrefix(segment, "[") {
			text.WriteString([]string{separator, beforeKey}[i%2])
		}
		text.WriteString(segment)
	}
	return text.String()
}

var wildcards = strings.NewReplacer(`\*`, `.*`, `\?`, `.`)

func compile(text string, sections []string) *regexp.Regexp {
	words, pattern := strings.Split(strings.ToValidUTF8(text, ""), "."), ""
	for i, word := range words {
		switch {
		case i == 0:
		case strings.HasSuffix(words[i-1], Any) && slices.Contains(sections, word):
			pattern += separator
		default:
			pattern += "[." + separator + beforeKey + "]"
		}
		pattern += wildcards.Replace(regexp.QuoteMeta(word))
	}
	return regexp.MustCompile(`(?s)^` + pattern + `($|[\[` + separator + beforeKey + `])`)
}

// Covers reports whether the glob matches an address, or one above it. A match ends only where a segment does.
func (g Glob) Covers(a Address) bool { return g.whole.MatchString(a.spelled()) }

// PicksFrom reports whether the glob has an index, and so picks members of the set with that address.
func (g Glob) PicksFrom(set Address) bool { return g.set != nil && g.set.MatchString(set.spelled()) }

// NamesFormer reports whether the glob is for something that a step made before it came to mean another.
func (g Glob) NamesFormer() bool { return slices.Contains(strings.Split(g.text, "."), former) }

// Reaches reports whether the glob may cover anything in a subscription.
func (g Glob) Reaches(subscription Address) bool {
	return g.Covers(subscription) || strings.HasPrefix(g.text, Any) || g.subscription != nil && g.subscription.MatchString(subscription.spelled())
}
