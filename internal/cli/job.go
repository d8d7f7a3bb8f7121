package cli

import (
	"context"
	"slices"
	"strconv"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/compile"
	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/manifest"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/report"
	"github.com/azvend/azvend/internal/sandbox"
	"github.com/azvend/azvend/internal/step"
)

// job is a compiled manifest on its way through one command.
type job struct {
	*app
	flags    *runFlags
	env      *step.Env
	program  *compile.Program
	warnings problem.List
	// rehearsal is set with --sandbox.
	rehearsal *sandbox.Sandbox
}

// load reads and compiles the manifest. Its error holds every problem.
func (a *app) load(flags *runFlags) (*job, error) {
	a.about.Rehearsal = flags.rehearse
	j := &job{app: a, flags: flags, env: &step.Env{Options: flags.stepOptions(), Getenv: a.Getenv, Mask: a.mask}}
	tree, problems := manifest.Load(flags.sources)
	if tree != nil {
		var more problem.List
		j.program, more = compile.Compile(tree, j.env)
		problems.Add(more...)
	}
	return j, j.admit(problems)
}

// admit keeps warnings for the report, and gives an error if any problem is worse.
func (j *job) admit(problems problem.List) error {
	j.warnings = slices.Concat(j.warnings, problems).Merged()
	return j.warnings.Err()
}

// connect signs in, to Azure or to a rehearsal.
func (j *job) connect(ctx context.Context) error {
	prepare := j.azureOptions
	if j.flags.rehearse {
		prepare = j.rehearsalOptions
	}
	options, err := prepare()
	if err != nil {
		return err
	}
	if j.env.Azure, err = azure.New(options); err != nil {
		return err
	}
	j.env.Doctor = diagnose.New(j.env.Azure)
	if _, err := j.env.Azure.Caller(ctx); err != nil {
		return j.conclude(&engine.Result{Problems: j.env.Doctor.Explain(ctx, err)}, exitFailed)
	}
	return nil
}

// conclude publishes the result, and gives the exit code as the command's error.
func (j *job) conclude(result *engine.Result, code exitCode) error {
	result.Problems = slices.Concat(j.warnings, result.Problems).Merged()
	if j.rehearsal != nil {
		j.about.Assumptions = j.rehearsal.Assumed()
	}
	j.publish(result)
	return code
}

// publish gives the report to each of its readers.
func (a *app) publish(result *engine.Result) {
	r := report.New(a.about, result)
	for _, p := range r.Problems {
		a.host.Annotate(p)
	}
	for _, output := range r.Outputs.All() {
		if output.Value.Awaits() == nil {
			a.host.SetOutput(output.Key, output.Value.String())
		}
	}
	a.host.SetOutput("changed", strconv.FormatBool(r.Changed))
	a.host.SetFileOutput("report", r)
	if a.inPipeline() {
		a.host.Summary(r.Markdown(a.secrets.redact))
	}
	if a.json {
		for _, p := range r.Problems {
			a.host.Log(report.Problem(p))
		}
		a.host.PrintJSON(r)
	} else {
		a.host.Print(r.Text())
	}
}
