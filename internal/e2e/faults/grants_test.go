package faults_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/sandbox"
)

var examples = []string{
	"../../../examples/azvend.yaml", "../../../examples/landing-zones", "../../../examples/virtual-wan.yaml", "../../../examples/day-zero.yaml",
}

// livesOnItsGrants takes a manifest from plan to destroy as a principal that has only what grants printed.
func livesOnItsGrants(s *scene, manifest string) {
	printed := s.Run("grants", "-f", manifest).Exits(0)
	if printed.Stderr != "" || len(printed.Requests) > 0 || strings.Contains(printed.Stdout, `"Owner"`) {
		s.t.Errorf("it sent %d requests, asked for Owner, or logged:\n%s", len(printed.Requests), printed.Stderr)
	}
	s.carryOut(printed.Stdout)
	s.holding()
	s.Run("plan", "--json", "-f", manifest).Exits(0)
	for _, p := range s.Run("apply", "--json", "-f", manifest).Exits(0).Problems {
		if p.Cause == problem.Permission || strings.Contains(p.Message, "could not check") {
			s.t.Errorf("the grants leave a warning: %v", p)
		}
	}
	s.Run("apply", "-f", manifest).Exits(0).WritesNothing()
	s.Run("destroy", "--yes", "-f", manifest).Exits(0)
	if left := s.Agents(); len(left) > 0 {
		s.t.Errorf("destroy left %v", left)
	}
}

func TestThePrintedGrantsAreEnough(t *testing.T) {
	for _, manifest := range examples {
		t.Run(manifest, func(t *testing.T) { inTenant(t, sandbox.Instant, func(s *scene) { livesOnItsGrants(s, manifest) }) })
	}
}

func TestGrantsReachAScopeThatOnlyAnOutputNames(t *testing.T) {
	inScene(t, sandbox.Instant, func(s *scene) {
		s.Write("where.json", strings.Replace(template("", ""), "[resourceGroup().name]", "rg-net", 1))
		s.Write("remote.json", template(`"group": {"type": "string"}`, `{"resourceGroup": "[parameters('group')]", `+nested(`"template": ` + templates["network"])[1:]))
		livesOnItsGrants(s, s.Write("azvend.yaml", adopting("deployments:",
			"  where: {template: where.json, resourceGroup: "+appGroup+"}",
			"  remote: {template: remote.json, resourceGroup: "+appGroup+`, parameters: {group: "${deployments.where.outputs.group}"}}`)))
	})
}

func TestGrantsForOneGroupAskNothingOfItsSubscription(t *testing.T) {
	inScene(t, sandbox.Instant, func(s *scene) {
		manifest := s.Write("azvend.yaml", deploying("template: network.json"))
		livesOnItsGrants(s, manifest)
		if script := s.Run("grants", "-f", manifest).Stdout; strings.Count(script, "\naz ") != 1 || !strings.Contains(script, `"Network Contributor" --scope `+appGroup) {
			s.t.Errorf("want one role on the group:\n%s", script)
		}
	})
}

func TestGrantsForASpecThatOthersPublish(t *testing.T) {
	inScene(t, sandbox.Instant, func(s *scene) {
		printed := s.Run("grants", "-f", s.Write("azvend.yaml", aDeployment)).Exits(0)
		if !strings.Contains(printed.Stderr, "may be incomplete") {
			s.t.Errorf("it cannot read the spec, and does not say so:\n%s", printed.Stderr)
		}
		s.carryOut(printed.Stdout)
		s.holding()
		s.Do("apply", aDeployment).Exits(0)
	})
}

func TestInitPrintsWhatGrantsPrints(t *testing.T) {
	for _, host := range []string{"github", "azure-pipelines"} {
		inTenant(t, sandbox.Instant, func(s *scene) {
			printed, manifest := s.Run("init", s.Dir, "--host", host, "--name", "granted").Exits(0).Stdout, filepath.Join(s.Dir, "azvend.yaml")
			forPlan := s.Run("grants", "--planner", "-f", manifest).Exits(0).Stdout
			for line := range strings.Lines(s.Run("grants", "-f", manifest).Exits(0).Stdout + forPlan) {
				if (strings.HasPrefix(line, "az ") || strings.HasPrefix(line, "# By hand")) && !strings.Contains(printed, line) {
					s.t.Errorf("init leaves out %s", line)
				}
			}
			s.carryOut(forPlan)
			s.holding()
			s.Run("plan", "--exit-code", "-f", manifest).Exits(3)
			s.Run("apply", "-f", manifest).Exits(1).WritesNothing()
			livesOnItsGrants(s, manifest)
		})
	}
}
