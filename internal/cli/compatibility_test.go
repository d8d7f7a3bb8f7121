package cli_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/azvend/azvend/internal/cli/clitest"
)

var addedSinceFormat1 = regexp.MustCompile(`^azvend-(seal|made-\d+)$`)

// leftInAzure lists each ID that has our mark, with what a later run recognises it by, and each agent's name in its pool.
// It leaves out the tags whose names match one of ignored.
func leftInAzure(t *testing.T, world *clitest.World, ignored ...*regexp.Regexp) string {
	t.Helper()
	var lines []string
	for id, state := range world.Snapshot() {
		var resource struct {
			Tags       map[string]string
			Properties struct{ Description, Notes string }
		}
		if json.Unmarshal([]byte(state), &resource) != nil {
			continue
		}
		line := strings.TrimSpace(id + " " + resource.Properties.Description + resource.Properties.Notes)
		for _, name := range slices.Sorted(maps.Keys(resource.Tags)) {
			if !slices.ContainsFunc(ignored, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) }) {
				line += fmt.Sprintf("\n  %s: %s", name, resource.Tags[name])
			}
		}
		if strings.Contains(line, "azvend-owner") {
			lines = append(lines, line)
		}
	}
	for _, agent := range world.Agents() {
		lines = append(lines, agent.Pool+" "+agent.Name)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n") + "\n"
}

// The files in testdata/format-1 are a release's record. A change that this test refuses needs a migration, not a new record.
func TestWhatAReleaseLeavesInAzureStaysTheSame(t *testing.T) {
	inWorld(t, func(t *testing.T, world *clitest.World) {
		world.Run("apply", "-f", "testdata/format-1/azvend.yaml").Exits(0)
		recorded, err := os.ReadFile("testdata/format-1/left-in-azure.txt")
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(strings.ReplaceAll(string(recorded), "\r", ""), leftInAzure(t, world, addedSinceFormat1)); diff != "" {
			t.Error(diff)
		}
	})
}
