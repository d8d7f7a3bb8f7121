package template

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestParseKeepsWhatWasWritten(t *testing.T) {
	for written, want := range map[string]string{
		`{"b": 1.10, "a": 12345678901234567890, "c": 1e3}`: `{"b":1.10,"a":12345678901234567890,"c":1e3}`,
		"// top\n{/* a */ \"a\": [1, 2,], // b\n}":         `{"a":[1,2]}`,
		`["http://x/*y*/", "two  spaces <&>"]`:             `["http://x/*y*/","two  spaces <&>"]`,
		"\"[concat(\n\t'a')]\"":                            `"[concat(\n\t'a')]"`,
		"\"raw\r\nand\\r\\nescaped\"":                      `"raw\nand\r\nescaped"`,
		`"\ud83d\ude00 \u00e9 \\ud800"`:                    `"😀 é \\ud800"`,
		"\ufeff{template: null}":                           `{"template":null}`,
	} {
		if got := mustParse(t, written).String(); got != want {
			t.Errorf("%q read as %s, want %s", written, got, want)
		}
	}
}

func TestParseReadsUTF16(t *testing.T) {
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"é": "☃"}`)
	if got := mustParse(t, text).Get("É").Text(); err != nil || got != "☃" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestParseSaysWhereItStopped(t *testing.T) {
	for written, want := range map[string]string{
		"":                                       "line 1, column 1: expected a JSON value",
		"{\n  \"é\": 1 \"b\": 2}":                `line 2, column 10: expected "," or "}"`,
		`{"a": "open`:                            "column 7: this string is never closed",
		`{} /* open`:                             "never closed",
		`"C:\dir"`:                               "invalid escape",
		`"\ud800"`:                               "surrogate",
		"\"caf\xe9\"":                            "not UTF-8",
		`[01]`:                                   "expected a JSON value",
		strings.Repeat("[", maxDepth+2):          "deeper than the limit",
		"[" + strings.Repeat("0,", maxNodes):     "more than the limit",
		strings.Repeat(" ", maxFileBytes) + "{}": "larger than the limit",
	} {
		if _, err := Parse([]byte(written)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gave %v, want %q", written, err, want)
		}
	}
}

func TestRepeatedKeyIsAWarning(t *testing.T) {
	n, problems := parse([]byte("{\"a\": 1,\n \"b\": 2,\n \"a\": 3}"), &origin{file: "t.json"})
	if n.String() != `{"a":3,"b":2}` || problems.Failed() || !strings.HasPrefix(problems.Error(), `t.json:3:2: warning: template: key "a" is repeated`) {
		t.Errorf("got %s, %v", n, problems)
	}
}

func TestEqualAndDigestAgree(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		equal bool
	}{
		{`{"a": 1.10, "b": [100, -0]}`, `{"b": [1e2, 0], "a": 1.1}`, true},
		{`9007199254740993`, `9007199254740992`, false},
		{`-5`, `5`, false},
		{`{"a": 1}`, `{"A": 1}`, false},
		{`{"a": null}`, `{}`, false},
		{`[1, 2]`, `[2, 1]`, false},
		{`"1"`, `1`, false},
	} {
		a, b := mustParse(t, c.a), mustParse(t, c.b)
		if a.Equal(b) != c.equal || (a.Digest() == b.Digest()) != c.equal || (Diff(a, b) == nil) != c.equal {
			t.Errorf("%s and %s: want equal to be %v", c.a, c.b, c.equal)
		}
	}
}

func TestDiffNamesEachChange(t *testing.T) {
	long := strings.Repeat("x", 100)
	got := Diff(mustParse(t, `{"r": [{"n": "`+long+`a"}], "gone": 1}`), mustParse(t, `{"r": [{"n": "`+long+`b"}, 2], "new": {}}`))
	want := []string{`~ r[0].n: ...` + long[:30] + `a" -> ...` + long[:30] + `b"`, "+ r[1]: 2", "- gone: 1", "+ new: {}"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestUnknownIsNeverSent(t *testing.T) {
	if data, err := json.Marshal(Array(Unknown("pending"))); err == nil {
		t.Errorf("got %s", data)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a": [1.5e3, "\u00e9\n", true, null,], /* c */ b: {}} // d`, "\"a\r\nb\"", "\xff\xfe1\x00", `"\ud83d\ude00"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		n, err := Parse(data)
		if err != nil {
			return
		}
		var again Node
		if err := json.Unmarshal([]byte(n.String()), &again); err != nil || again.String() != n.String() || again.Digest() != n.Digest() {
			t.Errorf("%q became %s and then %s (%v)", data, n, &again, err)
		}
	})
}
