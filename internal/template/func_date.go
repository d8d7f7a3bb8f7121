package template

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	compactDate = "yyyyMMddTHHmmssZ"
	isoDate     = "yyyy-MM-ddTHH:mm:ssZ"
)

var dateLayouts = []string{
	"20060102T150405Z", time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04Z07:00",
	time.DateOnly, "1/2/2006 15:04:05", "1/2/2006 3:04:05 PM", "1/2/2006", time.RFC1123,
}

// .NET's standard formats, in the invariant culture.
var standardDateFormats = map[string]string{
	"d": "MM/dd/yyyy", "D": "dddd, dd MMMM yyyy", "f": "dddd, dd MMMM yyyy HH:mm", "F": "dddd, dd MMMM yyyy HH:mm:ss",
	"g": "MM/dd/yyyy HH:mm", "G": "MM/dd/yyyy HH:mm:ss", "m": "MMMM dd", "M": "MMMM dd",
	"o": "yyyy-MM-ddTHH:mm:ss.fffffffK", "O": "yyyy-MM-ddTHH:mm:ss.fffffffK",
	"r": "ddd, dd MMM yyyy HH:mm:ss 'GMT'", "R": "ddd, dd MMM yyyy HH:mm:ss 'GMT'", "s": "yyyy-MM-ddTHH:mm:ss",
	"t": "HH:mm", "T": "HH:mm:ss", "u": "yyyy-MM-dd HH:mm:ssZ", "U": "dddd, dd MMMM yyyy HH:mm:ss", "y": "yyyy MMMM", "Y": "yyyy MMMM",
}

var dateFields = map[string]string{
	"yyyy": "2006", "yyy": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1",
	"dddd": "Monday", "ddd": "Mon", "dd": "02", "d": "2", "HH": "15", "hh": "03", "h": "3",
	"mm": "04", "m": "4", "ss": "05", "s": "5", "tt": "PM", "K": "-07:00", "zzz": "-07:00", "zz": "-07",
}

var (
	dateTokenPattern = regexp.MustCompile(`y+|M+|d+|H+|h+|m+|s+|f{1,7}|t+|z+|K|%|'[^']*'|"[^"]*"|\\.`)
	durationPattern  = regexp.MustCompile(`^(-?)P(?:(\d{1,4})Y)?(?:(\d{1,6})M)?(?:(\d{1,6})W)?(?:(\d{1,7})D)?(?:T(?:(\d{1,8})H)?(?:(\d{1,9})M)?(?:(\d{1,11})(?:\.\d+)?S)?)?$`)
)

func dateFunctions() map[string]function {
	return map[string]function{
		"utcnow":      contextual(0, 1, "s", utcNow),
		"datetimeadd": contextual(2, 3, "s", dateTimeAdd),
		"datetimefromepoch": pure(1, 1, "i", func(args []*Node) (*Node, error) {
			return String(formatDate(time.Unix(args[0].integer(), 0).UTC(), isoDate)), nil
		}),
		"datetimetoepoch": contextual(1, 1, "s", func(e env, args []*Node) (*Node, error) {
			return e.withDate(args[0].text, func(date time.Time) *Node { return Int(date.Unix()) })
		}),
	}
}

func utcNow(e env, args []*Node) (*Node, error) {
	if !e.inDefault {
		return nil, misplaced("utcNow")
	}
	if e.run.preview != nil {
		return Unknown("utcNow() is the time of the deployment"), nil
	}
	return String(formatDate(time.Now().UTC(), cmp.Or(Array(args...).item(0).Text(), compactDate))), nil
}

// withDate reports a date that it cannot parse as unsupported and not as invalid, since .NET parses many more forms.
func (e env) withDate(text string, use func(date time.Time) *Node) (*Node, error) {
	for _, layout := range dateLayouts {
		if date, err := time.Parse(layout, text); err == nil {
			return use(date), nil
		}
	}
	return e.run.unknownOrError(unsupportedf("azvend cannot read the date '%s'", excerpt(text, 0)))
}

func dateTimeAdd(e env, args []*Node) (*Node, error) {
	match := durationPattern.FindStringSubmatch(args[1].text)
	if match == nil || strings.HasSuffix(args[1].text, "P") {
		return nil, failf("The template language function 'dateTimeAdd' expects an ISO 8601 duration, not '%s'.", args[1].text)
	}
	part := func(i int) int {
		number, _ := strconv.Atoi(match[1] + match[i]) // an absent part is zero
		return number
	}
	return e.withDate(args[0].text, func(date time.Time) *Node {
		// .NET's TimeSpan has no calendar: a year is 365 days, and a month 30.
		days := 365*(part(2)+part(3)/12) + 30*(part(3)%12) + 7*part(4) + part(5)
		seconds := int64(((days*24+part(6))*60+part(7))*60 + part(8))
		_, zone := date.Zone()
		date = time.Unix(date.Unix()+seconds, int64(date.Nanosecond())).In(time.FixedZone("", zone))
		return String(formatDate(date, cmp.Or(Array(args...).item(2).Text(), isoDate)))
	})
}

func formatDate(date time.Time, dotnet string) string {
	return dateTokenPattern.ReplaceAllStringFunc(cmp.Or(standardDateFormats[dotnet], dotnet), func(token string) string {
		switch {
		case token == "K" && date.Location() == time.UTC:
			return "Z"
		case dateFields[token] != "":
			return date.Format(dateFields[token])
		case token == "H":
			return strconv.Itoa(date.Hour())
		case token[0] == 'f':
			return fmt.Sprintf("%09d", date.Nanosecond())[:len(token)]
		case token[0] == '\\' || token == "%":
			return token[1:]
		default:
			return strings.Trim(token, `'"`)
		}
	})
}
