package host

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
)

var (
	lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// Both hosts obey these anywhere in a line, so no prefix can protect it.
	commandAnywhere = regexp.MustCompile(`(?i)##(\[|vso)`)
	// GitHub trims a line before it looks for this.
	commandAtStart = regexp.MustCompile(`(?m)^([\t\p{Zs}]*)::`)
	jsonString     = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// defuse rewrites text so that neither a pipeline host nor a terminal acts on it. It applies to every host, because
// a run inside a container is read by a pipeline that it cannot detect.
func defuse(text string) string {
	text = spellOutHidden(lineBreaks.Replace(text))
	text = commandAnywhere.ReplaceAllString(text, "**$1")
	return commandAtStart.ReplaceAllString(text, `$1\::`)
}

// spellOutHidden writes control and zero-width characters as JSON would. They start escape sequences, reorder text,
// and can sit inside a command's marker, where .NET's culture-aware comparison skips them.
func spellOutHidden(text string) string {
	var visible strings.Builder
	for _, r := range text {
		if !isHidden(r) {
			visible.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&visible, `\u%04x`, unit)
		}
	}
	return visible.String()
}

func isHidden(r rune) bool {
	if r <= unicode.MaxASCII {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return !unicode.IsGraphic(r) || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// encodeJSON gives a document with its secrets redacted. It uses JSON's own escapes against commands, so every
// other string reads back unchanged.
func encodeJSON(document any, redact func(string) string) ([]byte, error) {
	encoded, err := marshal(document)
	if err != nil {
		return nil, err
	}
	// Redact each string after decoding it: in the encoded text a secret may be escaped, or match JSON's punctuation.
	encoded = jsonString.ReplaceAllFunc(encoded, func(quoted []byte) []byte {
		var text string
		if err == nil {
			err = json.Unmarshal(quoted, &text)
		}
		if err == nil {
			quoted, err = marshal(redact(text))
		}
		return bytes.TrimSpace(quoted)
	})
	if err != nil {
		return nil, err
	}
	return []byte(strings.ReplaceAll(spellOutHidden(string(encoded)), "##", `#\u0023`)), nil
}

func marshal(document any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(document)
	return encoded.Bytes(), err
}
