package faults_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/azvend/azvend/internal/cli/clitest"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/sandbox"
)

// fault is one way for an apply to fail, with what the user must then be told.
type fault struct {
	name     string
	manifest string
	arrange  func(*scene)
	cause    problem.Cause
	// at is text on the line of the manifest that the problem must point to. says is in the problem, and fix in its fix.
	at, says, fix string
	timing        timing
}

type timing bool

const (
	// preflight finds the fault before anything is written.
	preflight timing = true
	// onWrite is for a fault that only a write can show.
	onWrite timing = false
)

// check applies the manifest, which must fail with the fault as its only error.
func (f fault) check(s *scene) *problem.Problem {
	t := s.t
	if f.arrange != nil {
		f.arrange(s)
	}
	result := s.Do("apply", f.manifest)
	failures := errorsOf(result)
	if result.Exit == 0 || len(failures) != 1 {
		t.Fatalf("exit code %d, want one error:\n%v", result.Exit, result.Problems)
	}
	p, line := failures[0], ""
	if p.Line > 0 && strings.HasSuffix(p.File, "azvend.yaml") {
		line = strings.Split(f.manifest, "\n")[p.Line-1]
	}
	t.Log(p)
	if p.Cause != f.cause || !strings.Contains(p.Error(), f.says) {
		t.Errorf("want the cause %s, and mention of %q", f.cause, f.says)
	}
	if !strings.Contains(line, f.at) || f.at == "" && line != "" {
		t.Errorf("it points to %q, want %q", strings.TrimSpace(line), f.at)
	}
	if !strings.Contains(p.Fix, f.fix) {
		t.Errorf("want %q in the fix", f.fix)
	}
	if f.timing == preflight {
		result.WritesNothing()
	}
	return p
}

func errorsOf(result clitest.Result) problem.List {
	return slices.DeleteFunc(slices.Clone(result.Problems), func(p *problem.Problem) bool { return p.Severity != problem.Error })
}

func each(t *testing.T, faults []fault, test func(*scene, fault)) {
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			inScene(t, sandbox.Instant, func(s *scene) { test(s, f) })
		})
	}
}

func diagnosed(s *scene, f fault) { _ = f.check(s) }

// mended also holds a missing right to failing within 10 s, and to passing once its fix has been carried out.
func mended(s *scene, f fault) {
	start := time.Now()
	p := f.check(s)
	if took := time.Since(start); took > 10*time.Second {
		s.t.Errorf("it took %v to fail", took)
	}
	s.carryOut(p.Fix)
	s.Do("apply", f.manifest).Exits(0)
}

func TestEveryCauseIsProvokedAndHasItsEntryInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	all := slices.Concat(missingRights, subscriptionFaults, deploymentFaults, agentFaults)
	for _, cause := range []problem.Cause{
		problem.Manifest, problem.Credentials, problem.Permission, problem.NotFound, problem.Template, problem.Parameters, problem.Policy, problem.Quota,
		problem.Billing, problem.Conflict, problem.Image, problem.Network, problem.Registration, problem.Timeout, problem.Unknown,
	} {
		if !slices.ContainsFunc(all, func(f fault) bool { return f.cause == cause }) || !strings.Contains(string(manual), "## "+string(cause)) {
			t.Errorf("%s has no fault, or no entry", cause)
		}
	}
}
