package template

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Equal reports whether two values are the same JSON, whatever their key order and the spelling of their numbers.
func (n *Node) Equal(other *Node) bool {
	if n.Kind() != other.Kind() {
		return false
	}
	switch n.Kind() {
	case KindNull:
		return true
	case KindBool:
		return n.True() == other.True()
	case KindNumber:
		return n.text == other.text || canonicalNumber(n.text) == canonicalNumber(other.text)
	case KindArray:
		return slices.EqualFunc(n.items, other.items, (*Node).Equal)
	case KindObject:
		return len(n.members) == len(other.members) && slices.EqualFunc(n.sorted(), other.sorted(),
			func(a, b Member) bool { return a.Key == b.Key && a.Value.Equal(b.Value) })
	default:
		return n.text == other.text
	}
}

func (n *Node) sorted() []Member {
	return slices.SortedFunc(slices.Values(n.members), func(a, b Member) int { return strings.Compare(a.Key, b.Key) })
}

// Digest gives a SHA-256 in hex that is the same for values that are [Node.Equal].
func (n *Node) Digest() string {
	sum := sha256.Sum256(n.appendCanonical(make([]byte, 0, n.jsonSize())))
	return hex.EncodeToString(sum[:])
}

func (n *Node) appendCanonical(out []byte) []byte {
	switch n.Kind() {
	case KindNumber:
		return append(out, canonicalNumber(n.text)...)
	case KindArray:
		out = append(out, '[')
		for _, item := range n.items {
			out = append(item.appendCanonical(out), ',')
		}
		return append(out, ']')
	case KindObject:
		out = append(out, '{')
		for _, m := range n.sorted() {
			out = append(m.Value.appendCanonical(appendQuoted(out, m.Key, true)), ',')
		}
		return append(out, '}')
	default:
		return n.appendJSON(out)
	}
}

// canonicalNumber gives significant digits and an exponent, without the rounding of a float.
func canonicalNumber(text string) string {
	text, negative := strings.CutPrefix(strings.ToLower(text), "-")
	mantissa, power, _ := strings.Cut(text, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	exponent, _ := strconv.Atoi(power) // an absent exponent is zero
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return "0"
	}
	if negative {
		digits, padded = "-"+digits, "-"+padded
	}
	return digits + "e" + strconv.Itoa(exponent-len(fraction)+len(padded)-len(digits))
}

// Diff describes in a few lines how after differs from before. It is empty if they are [Node.Equal].
func Diff(before, after *Node) []string {
	var d differences
	d.compare("", before, after)
	if d.more > 0 {
		return append(d.lines, fmt.Sprintf("and %d more", d.more))
	}
	return d.lines
}

type differences struct {
	lines []string
	more  int
}

func (d *differences) compare(path string, before, after *Node) {
	const mostLines = 10
	switch {
	case before.Kind() == KindObject && after.Kind() == KindObject:
		d.compareObjects(path, before, after)
	case before.Kind() == KindArray && after.Kind() == KindArray:
		for i := range max(len(before.items), len(after.items)) {
			d.compare(indexPath(path, i), before.item(i), after.item(i))
		}
	case (before == nil) == (after == nil) && before.Equal(after):
	case len(d.lines) == mostLines:
		d.more++
	case before == nil:
		d.lines = append(d.lines, fmt.Sprintf("+ %s: %s", path, excerpt(after.String(), 0)))
	case after == nil:
		d.lines = append(d.lines, fmt.Sprintf("- %s: %s", path, excerpt(before.String(), 0)))
	default:
		was, now := before.String(), after.String()
		same := 0
		for same < min(len(was), len(now)) && was[same] == now[same] {
			same++
		}
		d.lines = append(d.lines, fmt.Sprintf("~ %s: %s -> %s", path, excerpt(was, same), excerpt(now, same)))
	}
}

func (d *differences) compareObjects(path string, before, after *Node) {
	added := make(map[string]*Node, len(after.members))
	for _, m := range after.members {
		added[m.Key] = m.Value
	}
	for _, m := range before.members {
		d.compare(keyPath(path, m.Key), m.Value, added[m.Key])
		delete(added, m.Key)
	}
	for _, m := range after.members {
		d.compare(keyPath(path, m.Key), nil, added[m.Key])
	}
}

// excerpt shortens text to the part around a byte offset.
func excerpt(text string, around int) string {
	const width, lead = 60, 30
	if around > lead {
		text = "..." + text[around-lead:]
	}
	if len(text) > width {
		text = text[:width] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

func (n *Node) item(i int) *Node {
	if i < 0 || i >= len(n.Items()) {
		return nil
	}
	return n.items[i]
}

func keyPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func indexPath(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }
