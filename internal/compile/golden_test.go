package compile

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/azvend/azvend/internal/manifest"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/value"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// pinnedManifests gives the files of each example and fixture, by the name of its golden file.
func pinnedManifests(t *testing.T) map[string][]string {
	const fixtures = "internal/e2e/survival/testdata/"
	manifests := map[string][]string{
		"landing-zones": {"examples/landing-zones"},
		"pools":         {fixtures + "pools"},
		"format-1":      {"internal/cli/testdata/format-1/azvend.yaml"},
	}
	for prefix, glob := range map[string]string{"example-": "examples/*.yaml", "caf-": "examples/caf/*.yaml", "kind-": fixtures + "kinds/*.yaml"} {
		files, _ := filepath.Glob(glob)
		if len(files) == 0 {
			t.Fatalf("nothing matches %s", glob)
		}
		for _, file := range files {
			name := prefix + strings.TrimSuffix(filepath.Base(file), ".yaml")
			if manifests[name] = []string{file}; prefix == "kind-" {
				manifests[name] = []string{fixtures + "kinds.yaml", file}
			}
		}
	}
	return manifests
}

func TestGraphsMatchTheirGoldenFiles(t *testing.T) {
	t.Chdir("../..")
	for name, files := range pinnedManifests(t) {
		t.Run(name, func(t *testing.T) {
			matchesGolden(t, "internal/compile/testdata/graphs/"+name+".txt", graphText(t, files))
		})
	}
}

func TestTheSchemaMatchesItsGoldenFile(t *testing.T) {
	// Through a map, so that the keys are sorted: their order means nothing.
	var schema map[string]any
	encoded, _ := json.Marshal(Schema())
	if err := json.Unmarshal(encoded, &schema); err != nil {
		t.Fatal(err)
	}
	encoded, _ = json.Marshal(schema)
	matchesGolden(t, "testdata/schema.json", strings.ReplaceAll(string(encoded), `},"`, "},\n\"")+"\n")
}

func matchesGolden(t *testing.T, file, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r", ""), got); diff != "" {
		t.Errorf("%s differs; if that is meant, run the test with -update:\n%s", file, diff)
	}
}

func graphText(t *testing.T, files []string) string {
	tree, problems := manifest.Load(manifest.Inputs{Paths: files})
	if tree == nil {
		t.Fatal(problems)
	}
	program, problems := Compile(tree, &step.Env{Getenv: func(string) string { return "" }, Mask: func(string) {}})
	if program == nil {
		t.Fatal(problems)
	}
	var text strings.Builder
	for _, node := range program.Graph.Nodes() {
		fmt.Fprintf(&text, "%s%s%s\n", node.ID, map[bool]string{true: " (quiet)"}[node.Quiet], map[bool]string{true: " (slow)"}[node.Slow])
		lines := slices.Concat(labelled("needs", program.Graph.Needs(node.ID)), labelled("after", node.After), leaves("", node.Input))
		for _, line := range lines {
			fmt.Fprintf(&text, "  %s\n", line)
		}
	}
	return text.String()
}

func labelled[T any](label string, addresses []T) (lines []string) {
	for _, address := range addresses {
		lines = append(lines, fmt.Sprint(label, " ", address))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// leaves gives a sorted line for each scalar, reference and secret of a value.
func leaves(path string, v *value.Value) (lines []string) {
	for _, entry := range v.Entries {
		lines = append(lines, leaves(path+"."+entry.Key, entry.Value)...)
	}
	for i, item := range v.Items {
		lines = append(lines, leaves(fmt.Sprintf("%s[%d]", path, i), item)...)
	}
	if lines != nil {
		slices.Sort(lines)
		return lines
	}
	text := filepath.ToSlash(v.Text)
	if v.Parts == nil && v.Text == "" {
		text = v.String()
	}
	for _, part := range v.Parts {
		switch text += part.Text; {
		case part.Reference != nil:
			text += fmt.Sprintf("${%s: %s}", part.Reference.Step, strings.Join(part.Reference.Path, "."))
		case part.SecretRef != nil:
			text += "${secret " + part.SecretRef.Key + "}"
		}
	}
	return []string{fmt.Sprintf("%s = %q", path, text)}
}
