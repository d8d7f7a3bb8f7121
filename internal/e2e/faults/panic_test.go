package faults_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/cli/clitest"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/sandbox"
)

func TestAPanicFailsItsStepAndTheRestIsReported(t *testing.T) {
	const manifest = `
version: 1
name: panic
location: westeurope
subscriptions:
  app:
    id: ` + sandbox.SubscriptionID + `
    resourceGroups: {rg-bad: , rg-good: }
    identities:
      id-bad: {resourceGroup: rg-bad}
      id-good: {resourceGroup: rg-good}
`
	const broken, dependant = "subscriptions.app.resourceGroups.rg-bad", "subscriptions.app.identities.id-bad"
	inTenant(t, sandbox.Realistic, func(s *scene) {
		wire := s.Wire
		s.Wire = clitest.WireFunc(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/rg-bad") {
				panic("a planted fault")
			}
			return wire.RoundTrip(r)
		})
		// Do fails the test unless stdout is one JSON document.
		result := s.Do("apply", manifest).Exits(1)
		if p := result.Problem(problem.Unknown, "a planted fault"); p.Step != broken || len(result.Problems) != 1 || result.OK || !result.Changed {
			s.t.Errorf("want one problem, of %s, in a run that failed and wrote:\n%s", broken, result.Stdout)
		}
		others := slices.DeleteFunc(slices.Clone(result.Steps), func(step engine.StepResult) bool { return step.ID == broken || step.ID == dependant })
		allDone := !slices.ContainsFunc(others, func(step engine.StepResult) bool { return step.Status != engine.Done })
		if result.Step(broken).Status != engine.Failed || result.Step(dependant).Status != engine.Skipped || !allDone {
			s.t.Errorf("want that step failed, its dependant skipped and the others done:\n%s", result.Stdout)
		}

		s.Wire = wire
		if action := s.Do("apply", manifest).Exits(0).Step("subscriptions.app.identities.id-good").Action; action != engine.Keep {
			s.t.Errorf("the next run has to %s what was reported as done", action)
		}
	})
}
