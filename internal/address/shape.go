package address

import (
	"slices"
	"strings"
)

// Any stands in a Shape for one key. No key may hold a star.
const Any = "*"

// Shape is the form of one kind's addresses below a subscription, or at the top level, such as {"budgets", Any}.
type Shape []string

// Fits reports whether an address has the shape.
func (s Shape) Fits(a Address) bool {
	return slices.EqualFunc(s, a.local(), func(wanted, segment string) bool { return wanted == Any || wanted == segment })
}

// Parse reads a printed address of this shape. Where dots leave a choice, the earlier key is the shorter.
func (s Shape) Parse(text string) (Address, bool) {
	site := SubscriptionIn(text)
	if site.String() == text {
		return site, len(s) == 0 && text != ""
	}
	if !site.IsZero() {
		text = text[len(site.String())+1:]
	}
	return s.parse(site, strings.Split(text, "."))
}

func (s Shape) parse(above Address, words []string) (Address, bool) {
	if len(s) == 0 || len(words) == 0 {
		return above, len(s) == len(words)
	}
	for taken := 1; taken <= len(words); taken++ {
		segment := strings.Join(words[:taken], ".")
		if s[0] != Any && s[0] != segment {
			continue
		}
		if whole, ok := s[1:].parse(above.Child(segment), words[taken:]); ok {
			return whole, true
		}
	}
	return Address{}, false
}

// SubscriptionIn gives the subscription that a printed address is in, or zero. A subscription's key holds no dot.
func SubscriptionIn(text string) Address {
	rest, inside := strings.CutPrefix(text, subscriptions+".")
	if !inside {
		return Address{}
	}
	key, _, _ := strings.Cut(rest, ".")
	return New(subscriptions, key)
}
