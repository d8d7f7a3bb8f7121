package manifest

import (
	"path/filepath"
	"strings"
	"testing"
)

// Such a team would look as if it had left, and a prune would empty its subscription.
func TestARequestThatJustMissesItsGlobIsAWarning(t *testing.T) {
	for _, test := range []struct {
		globs, file string
		warns       bool
	}{
		{"teams/*.yaml", "teams/search.yml", true},
		{"teams/*.yaml", "teams/search.YAML", true},
		{"[teams/*.yaml, teams/o*.yaml]", "teams/other.yml", true},
		{"[teams/*.yaml, teams/*.yml]", "teams/search.yml", false},
		{"teams/*.yaml", "teams/README.md", false},
		{"teams/*.yaml", "teams/.search.yml", false},
		{"teams/*.yaml", "elsewhere/search.yml", false},
	} {
		got, problems := load(t, "a.yaml", "requests: "+test.globs+"\narchetypes: {corp: {}}", "teams/billing.yaml", "archetype: corp", test.file, "archetype: corp")
		named := strings.Count(filepath.ToSlash(problems.Error()), test.file+" is not read")
		if problems.Failed() || named > 1 || (named == 1) != test.warns || got.Get("subscriptions", "billing") == nil {
			t.Errorf("%s beside %s: got %q", test.file, test.globs, problems)
		}
	}
}
