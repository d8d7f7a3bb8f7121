package template

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// format is .NET's composite formatting: {index[,alignment][:format]}.
func format(e env, args []*Node) (*Node, error) {
	if !args[0].Known() {
		return args[0].firstUnknown(), nil
	}
	var out strings.Builder
	for rest := args[0].text; ; {
		brace := strings.IndexAny(rest, "{}")
		if brace < 0 {
			out.WriteString(rest)
			return String(out.String()), e.run.budget.spend(out.Len() / 32)
		}
		out.WriteString(rest[:brace])
		if rest = rest[brace:]; len(rest) > 1 && rest[1] == rest[0] {
			out.WriteByte(rest[0])
			rest = rest[2:]
			continue
		}
		item, after, closed := strings.Cut(rest[1:], "}")
		if rest[0] == '}' || !closed {
			return nil, badFormat()
		}
		text, err := formatItem(e, item, args[1:])
		if err != nil || text.Kind() == KindUnknown {
			return text, err
		}
		if err := checkSize(out.Len() + len(text.text)); err != nil {
			return nil, err
		}
		out.WriteString(text.text)
		rest = after
	}
}

func badFormat() error {
	return failf("Unable to evaluate language function 'format': the format is invalid, or names an argument that is not given.")
}

func formatItem(e env, item string, values []*Node) (*Node, error) {
	item, style, _ := strings.Cut(item, ":")
	item, alignment, _ := strings.Cut(item, ",")
	i, indexErr := strconv.ParseUint(strings.TrimRight(item, " "), 10, 16)
	width, widthErr := strconv.ParseInt(cmp.Or(strings.TrimSpace(alignment), "0"), 10, 20)
	if indexErr != nil || widthErr != nil || int(i) >= len(values) {
		return nil, badFormat()
	}
	value := values[i]
	if !value.Known() && (width != 0 || !value.is(KindString)) {
		return value.firstUnknown(), nil
	}
	text := display(value)
	if style != "" && value.Kind() == KindNumber {
		var ok bool
		if text, ok = formatNumber(value, style); !ok {
			return e.run.unknownOrError(unsupportedf("azvend does not know the number format '%s'", style))
		}
	}
	switch {
	case width > 0:
		text = strings.Repeat(" ", max(0, int(width)-len(utf16Units(text)))) + text
	case width < 0:
		text += strings.Repeat(" ", max(0, int(-width)-len(utf16Units(text))))
	}
	return String(text), nil
}

var (
	standardNumberFormat = regexp.MustCompile(`^([DdXxNnFfGg])([0-9]{0,2})$`)
	customNumberFormat   = regexp.MustCompile(`^(#*,?#*)(0+)(?:\.(0+))?$`)
)

func formatNumber(n *Node, style string) (string, bool) {
	if m := customNumberFormat.FindStringSubmatch(style); m != nil {
		return decimal(n, len(m[2]), len(m[3]), strings.Contains(m[1], ",")), true
	}
	m := standardNumberFormat.FindStringSubmatch(style)
	if m == nil {
		return "", false
	}
	precision, err := strconv.Atoi(m[2])
	switch letter := strings.ToUpper(m[1]); letter {
	case "D":
		return decimal(n, precision, 0, false), n.is(KindNumber)
	case "X":
		digits := zeroPad(strconv.FormatUint(uint64(n.integer()), 16), precision)
		if m[1] == "X" {
			digits = strings.ToUpper(digits)
		}
		return digits, n.is(KindNumber)
	case "G":
		return n.text, m[2] == ""
	default:
		if err != nil {
			precision = 2
		}
		return decimal(n, 1, precision, letter == "N"), true
	}
}

func zeroPad(digits string, width int) string {
	return strings.Repeat("0", max(0, width-len(digits))) + digits
}

func decimal(n *Node, wholeDigits, places int, grouped bool) string {
	text := n.text
	if !n.is(KindNumber) {
		text = strconv.FormatFloat(n.float(), 'f', places, 64)
	}
	text, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(text, ".")
	whole = zeroPad(whole, wholeDigits)
	for i := len(whole) - 3; grouped && i > 0; i -= 3 {
		whole = whole[:i] + "," + whole[i:]
	}
	if places > 0 {
		whole += "." + zeroPad(fraction, places)
	}
	if negative {
		return "-" + whole
	}
	return whole
}
