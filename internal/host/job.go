package host

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/report"
)

// Both hosts keep this many annotations of each severity. More would only repeat the problems in the log.
const mostAnnotations = 10

// A mask for a shorter line of a secret, such as the "{" of a JSON key, would hide that text everywhere.
const shortestMaskedLine = 8

var outputName = regexp.MustCompile(`^[\w.-]+$`)

// job is what the two pipeline hosts have in common: the environment, and what has been sent already.
type job struct {
	getenv func(string) string

	mu          sync.Mutex
	masks       map[string]bool
	outputs     map[string]bool
	annotations map[problem.Severity]int
}

func newJob(getenv func(string) string) *job {
	return &job{getenv: getenv, masks: map[string]bool{}, outputs: map[string]bool{}, annotations: map[problem.Severity]int{}}
}

// newMasks gives the texts still to be masked for a secret. Logs are masked line by line, so a secret of several
// lines, such as a PEM key, needs a mask for each.
func (j *job) newMasks(secret string) []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	lines := strings.Split(lineBreaks.Replace(strings.TrimSpace(secret)), "\n")
	var masks []string
	for _, line := range lines {
		line = strings.TrimSpace(line)
		if line != "" && !j.masks[line] && (len(lines) == 1 || len(line) >= shortestMaskedLine) {
			j.masks[line] = true
			masks = append(masks, line)
		}
	}
	return masks
}

// claimOutput reports whether an output is to be written now. Azure Pipelines fails a second write, and both hosts
// ignore a name's case.
func (j *job) claimOutput(name string, fail func(error)) bool {
	if !outputName.MatchString(name) {
		fail(fmt.Errorf("cannot set the output %q: use only letters, digits, '_', '-' and '.' in its name", name))
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	key := strings.ToLower(name)
	taken := j.outputs[key]
	j.outputs[key] = true
	return !taken
}

func (j *job) roomFor(severity problem.Severity) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.annotations[severity]++
	return j.annotations[severity] <= mostAnnotations
}

// repositoryPath gives a file's path in the repository, by which a host finds the line to annotate.
func (j *job) repositoryPath(file, checkoutVariable string) string {
	if absolute, err := filepath.Abs(file); err == nil {
		if relative, err := filepath.Rel(j.getenv(checkoutVariable), absolute); err == nil && filepath.IsLocal(relative) {
			file = relative
		}
	}
	return filepath.ToSlash(file)
}

// annotation gives a problem's text without what the host shows beside it: the position and the severity.
func annotation(p *problem.Problem) string {
	bare := *p
	bare.Position, bare.Severity = problem.Position{}, problem.Error
	return report.Problem(&bare)
}
