package template

import (
	"fmt"
	"strconv"
	"strings"
)

// MarshalJSON gives strict, compact JSON. An unknown value has none.
func (n *Node) MarshalJSON() ([]byte, error) {
	if n.holdsUnknown() {
		return nil, fmt.Errorf("the value is not known yet: %s", n.firstUnknown().text)
	}
	return n.appendJSON(make([]byte, 0, n.jsonSize())), nil
}

// String gives compact JSON, with a note in place of each unknown.
func (n *Node) String() string { return string(n.appendJSON(nil)) }

func (n *Node) appendJSON(out []byte) []byte {
	switch n.Kind() {
	case KindNull:
		return append(out, "null"...)
	case KindBool:
		return strconv.AppendBool(out, n.True())
	case KindNumber:
		return append(out, n.text...)
	case KindString:
		return appendQuoted(out, n.text, true)
	case KindArray:
		out = append(out, '[')
		for i, item := range n.items {
			out = item.appendJSON(appendComma(out, i))
		}
		return append(out, ']')
	case KindObject:
		out = append(out, '{')
		for i, m := range n.members {
			out = m.Value.appendJSON(append(appendQuoted(appendComma(out, i), m.Key, true), ':'))
		}
		return append(out, '}')
	default:
		return append(out, `"(known after apply)"`...)
	}
}

func appendComma(out []byte, index int) []byte {
	if index == 0 {
		return out
	}
	return append(out, ',')
}

// appendQuoted escapes control characters, and with all set also quotes and backslashes. Unlike encoding/json
// it leaves <, > and & alone, as ARM's string() does.
func appendQuoted(out []byte, s string, all bool) []byte {
	out = append(out, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case all && (c == '"' || c == '\\'):
			out = append(out, '\\', c)
		case c >= ' ':
			out = append(out, c)
		case strings.IndexByte("\b\f\n\r\t", c) >= 0:
			out = append(out, '\\', "bfnrt"[strings.IndexByte("\b\f\n\r\t", c)])
		default:
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return append(out, '"')
}
