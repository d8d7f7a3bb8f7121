package step

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/value"
)

// Conventions are the top-level keys for names and regions.
type Conventions struct {
	Naming  *naming           `json:"naming" jsonschema_description:"A convention for the default names of resource groups, identities and container groups."`
	Regions map[string]string `json:"regions" jsonschema_description:"Keys that any location may use instead of a region's name."`
}

type naming struct {
	Prefixes        []string `json:"prefixes" jsonschema_description:"Words that come first."`
	Abbreviation    bool     `json:"abbreviation" jsonschema:"default=true" jsonschema_description:"Whether the type's abbreviation comes next: rg, id or ci."`
	SubscriptionKey bool     `json:"subscriptionKey" jsonschema_description:"Whether the subscription's key comes before the entry's."`
	Suffixes        []string `json:"suffixes" jsonschema_description:"Words that follow the key."`
	SuffixLength    int      `json:"suffixLength" jsonschema:"minimum=0,maximum=16" jsonschema_description:"The length of a last word that looks random, and is the same in every run."`
	Separator       string   `json:"separator" jsonschema:"default=-" jsonschema_description:"What joins the words: a hyphen, an underscore or nothing."`
}

// Check leaves room for the key in the shortest kind of name.
func (n naming) Check() problem.List {
	const longestFixed = 40
	switch {
	case !slices.Contains([]string{"-", "_", ""}, n.Separator):
		return problem.List{problem.Errorf(problem.Manifest, "%q cannot be the separator", n.Separator).In("separator").WithFix(`use "-", "_" or ""`)}
	case len(strings.Join(slices.Concat(n.Prefixes, n.Suffixes), "-"))+n.SuffixLength > longestFixed:
		return problem.List{problem.Errorf(problem.Manifest, "the prefixes and suffixes take more than %d characters", longestFixed).WithFix("shorten them")}
	}
	return nil
}

// NameRule is what Azure allows in one type's names, and the type's abbreviation in the Cloud Adoption Framework.
// https://learn.microsoft.com/azure/azure-resource-manager/management/resource-name-rules
type NameRule struct {
	Type, Abbreviation string
	Longest            int
	Forbidden          *regexp.Regexp
	Lower              bool
}

// Name gives the resource name of an entry: its "name", or its key under the naming convention. With no rule, the key stays as it is.
func (b *Builder) Name(e Entry, rule *NameRule) *value.Value {
	if given := e.Tree.Get("name"); !given.IsNull() {
		return given
	}
	name, site := e.Key, e.Site.Address.Key()
	if naming := b.Conventions.Naming; naming != nil && rule != nil {
		name = naming.apply(*rule, site, e.Key, stableSuffix(strings.ToLower(b.Env.Owner), site, rule.Type, e.Key))
	}
	return value.Text(name).At(e.Position)
}

// FixedName is Name for a resource that a removal has to tell from an orphan without running its step.
func (b *Builder) FixedName(e Entry, rule *NameRule) *value.Value {
	name := b.Name(e, rule)
	b.Fixed(name, "name")
	return name
}

func (n naming) apply(rule NameRule, subscriptionKey, key, stable string) string {
	join := func(words ...string) string {
		name := strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), n.Separator)
		if rule.Lower {
			name = strings.ToLower(name)
		}
		return strings.Trim(rule.Forbidden.ReplaceAllString(name, "-"), "-_.")
	}
	head, tail := slices.Clone(n.Prefixes), append(slices.Clone(n.Suffixes), stable[:min(max(n.SuffixLength, 0), len(stable))])
	if n.Abbreviation {
		head, key = append(head, rule.Abbreviation), strings.TrimPrefix(key, rule.Abbreviation+"-")
	}
	if !n.SubscriptionKey {
		subscriptionKey = ""
	}
	middle := join(subscriptionKey, key)
	whole := func(middle string) string { return join(slices.Concat(head, []string{middle}, tail)...) }
	// A name that is cut ends in part of the stable word, so that two long keys do not become one name.
	const mark = 4
	if excess := len(whole(middle)) - rule.Longest; excess > 0 {
		middle = middle[:max(len(middle)-excess-mark, 0)] + stable[len(stable)-mark:]
	}
	return whole(middle)
}

// stableSuffix gives lower-case letters and digits that depend only on the words.
func stableSuffix(words ...string) string {
	digest := sha256.Sum256([]byte(strings.Join(words, "\n")))
	return strings.ToLower(base32.StdEncoding.EncodeToString(digest[:20]))
}

// Location gives the region that v names or is the key of, as ARM spells it, or nil if v is absent.
func (b *Builder) Location(v *value.Value) *value.Value {
	if v.IsNull() {
		return nil
	}
	text, isText := v.Scalar()
	if !isText {
		return v
	}
	if strings.TrimSpace(text) == "" {
		b.Fail(v.Position, "give a region, or remove the key", "location is blank")
	}
	if region, named := b.Root.Get("regions", strings.TrimSpace(text)).Scalar(); named {
		text = region
	}
	return value.Text(azure.Location(text)).At(v.Position)
}
