package survival

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/azvend/azvend/internal/cli"
	"github.com/azvend/azvend/internal/cli/clitest"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/report"
	"github.com/azvend/azvend/internal/sandbox"
)

const (
	liveManifest = "testdata/live.yaml"
	liveAgent    = "subscriptions.live.agents.build[0]"
	// liveLimit ends a stuck run while the test still has time to clean up.
	liveLimit = 30 * time.Minute
)

// liveCheck runs the main job over the network, wherever the environment points it, and then destroys what it made.
func liveCheck(t *testing.T, getenv func(string) string) {
	run := func(args ...string) (result report.Report) {
		t.Helper()
		ctx, cancel := context.WithTimeout(context.Background(), liveLimit)
		defer cancel()
		var stdout bytes.Buffer
		exit := cli.Run(ctx, cli.Process{Args: append(args, "--json", "-f", liveManifest), Getenv: getenv, Stdout: &stdout, Stderr: t.Output()})
		if err := json.Unmarshal(stdout.Bytes(), &result); exit != 0 || err != nil {
			t.Fatalf("%s: exit code %d (%v)\n%s", args, exit, err, &stdout)
		}
		return result
	}
	run("plan")
	t.Cleanup(func() {
		run("destroy", "--yes")
		if run("plan", "--destroy").Changed {
			t.Error("destroy left something to remove")
		}
	})
	steps := run("apply").Steps
	if !slices.ContainsFunc(steps, func(s engine.StepResult) bool { return s.ID == liveAgent && s.Status == engine.Done }) {
		t.Errorf("%s did not come online", liveAgent)
	}
	if run("apply").Changed {
		t.Error("the second apply changed something")
	}
}

var sandboxSettings = map[string]string{
	"AZVEND_LIVE_SUBSCRIPTION": sandbox.SubscriptionID,
	"AZVEND_LIVE_LOCATION":     "westeurope",
	"AZVEND_LIVE_REGISTRY":     "/subscriptions/" + sandbox.SubscriptionID + "/resourceGroups/rg-shared/providers/Microsoft.ContainerRegistry/registries/contoso",
	"AZVEND_LIVE_IMAGE":        "contoso.azurecr.io/ci/azure-devops-agent:1",
	"AZVEND_LIVE_ORGANIZATION": "contoso",
}

func TestTheLiveCheckPassesInTheSandboxAndCleansUp(t *testing.T) {
	t.Parallel()
	w := clitest.New(t, sandbox.Options{})
	proxy, err := w.Listen()
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	maps.Copy(w.Env, sandboxSettings)
	w.Env["HTTPS_PROXY"], w.Env["AZVEND_CA_FILE"] = proxy.URL, w.Write("ca.pem", string(proxy.CA))
	untouched := w.Snapshot()

	t.Run("check", func(t *testing.T) { liveCheck(t, func(name string) string { return w.Env[name] }) })

	for id, state := range w.Snapshot() {
		if _, existed := untouched[id]; !existed && !strings.HasPrefix(id, "pool ") && !isStackHistory(id, state) {
			t.Errorf("the check left %s", id)
		}
	}
}

func TestTheLiveWorkflowPassesEverySetting(t *testing.T) {
	for _, file := range []string{liveManifest, "../../../.github/workflows/live.yml", "../../../docs/testing.md"} {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		named := regexp.MustCompile(`AZVEND_LIVE_[A-Z]+`).FindAllString(string(text), -1)
		slices.Sort(named)
		if got, want := slices.Compact(named), slices.Sorted(maps.Keys(sandboxSettings)); !slices.Equal(got, want) {
			t.Errorf("%s names %v, want %v", file, got, want)
		}
	}
}
