// Package host is everything that azvend says to the outside: to a terminal, a plain log, GitHub Actions or
// Azure Pipelines. All text is redacted and then defused, so callers may pass what Azure or a user wrote.
package host

import (
	"io"
	"strings"

	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
)

// Host is where a run is watched. It is safe for concurrent use. What a host cannot show, it ignores.
//
// Only Print and PrintJSON write to stdout. Commands go to stderr, which both pipeline hosts also read. That keeps a
// mask command, which holds the secret, out of the file in `azvend plan > plan.txt`.
type Host interface {
	// Mask asks the host to hide a secret in the rest of the job's log.
	Mask(secret string)
	// Log writes lines to stderr.
	Log(text string)
	// Print writes the command's result to stdout.
	Print(text string)
	// PrintJSON writes one JSON document to stdout.
	PrintJSON(document any)
	// Group folds what is logged until end is called. Groups do not nest.
	Group(title string) (end func())
	// Progress shows what a step is doing.
	Progress(event engine.Event)
	// Annotate marks a problem on the run's page. It does not replace printing the problem.
	Annotate(p *problem.Problem)
	// SetOutput gives later steps a value. The first value for a name stands.
	SetOutput(name, text string)
	// SetFileOutput saves a document as JSON in the job's temporary folder, and gives later steps its path.
	SetFileOutput(name string, document any)
	// Summary adds Markdown to the run's page.
	Summary(markdown string)
	// Close ends live progress, and reports any result, output or summary that could not be written.
	Close() error
}

// Detect picks the host from the environment and from what stderr is.
func Detect(getenv func(string) string, stdout, stderr io.Writer, redact func(string) string) Host {
	log := &plain{stdout: stdout, stderr: stderr, redact: redact}
	switch {
	case IsGitHub(getenv):
		return &gitHub{plain: log, job: newJob(getenv)}
	case IsPipelines(getenv):
		return &pipelines{plain: log, job: newJob(getenv)}
	case isTerminal(stderr) && getenv("TERM") != "dumb":
		return openTerminal(log, getenv("NO_COLOR") == "")
	default:
		return log
	}
}

// IsGitHub reports whether the process is in a GitHub Actions job.
func IsGitHub(getenv func(string) string) bool {
	return strings.EqualFold(getenv("GITHUB_ACTIONS"), "true")
}

// IsPipelines reports whether the process is in an Azure Pipelines job.
func IsPipelines(getenv func(string) string) bool {
	return strings.EqualFold(getenv("TF_BUILD"), "true")
}
