package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/report"
)

// plain is a log file or a pipe. The other hosts build on it.
type plain struct {
	stdout, stderr io.Writer
	redact         func(string) string

	mu sync.Mutex
	// erase, when it is not empty, takes live progress off the terminal. It goes before the next write.
	erase    string
	failures error
}

func (p *plain) Mask(string)               {}
func (p *plain) Group(string) func()       { return func() {} }
func (p *plain) Annotate(*problem.Problem) {}
func (p *plain) SetOutput(_, _ string)     {}
func (p *plain) SetFileOutput(string, any) {}
func (p *plain) Summary(string)            {}

func (p *plain) Log(text string)   { p.toStderr(p.safe(text)) }
func (p *plain) Print(text string) { p.toStdout(p.safe(text)) }

func (p *plain) PrintJSON(document any) {
	encoded, err := encodeJSON(document, p.redact)
	if err != nil {
		p.fail(fmt.Errorf("cannot write the result as JSON: %w", err))
		return
	}
	p.toStdout(string(encoded))
}

func (p *plain) Progress(event engine.Event) {
	switch {
	case event.Kind == engine.Waiting && event.Note != "":
		p.Log(counter(event) + event.Step.ID + ": " + event.Note)
	case event.Kind == engine.Started && event.Applying:
		p.Log(counter(event) + report.Doing(event.Step.Action) + " " + event.Step.ID)
	case isWorthLogging(event):
		p.Log(counter(event) + ending(event.Step))
	}
}

// isWorthLogging reports whether an event ends a step in a way that is worth a line before the final report.
func isWorthLogging(event engine.Event) bool {
	return event.Kind == engine.Finished && event.Applying && (!event.Step.Started.IsZero() || event.Step.Status == engine.Failed)
}

func counter(event engine.Event) string {
	return fmt.Sprintf("[%*d/%d] ", len(fmt.Sprint(event.Total)), event.Done, event.Total)
}

func ending(step engine.StepResult) string {
	return report.Outcome(step) + " " + step.ID + report.Remark(step)
}

// save writes a new file and gives its path, or "" on failure. The host empties the folder when the job ends.
func (p *plain) save(folder, pattern string, content []byte) string {
	file, err := os.CreateTemp(folder, pattern)
	if err == nil {
		_, err = file.Write(content)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		p.fail(fmt.Errorf("cannot save a file for the job: %w", err))
		return ""
	}
	return file.Name()
}

func (p *plain) saveJSON(folder string, document any) string {
	encoded, err := encodeJSON(document, p.redact)
	if err != nil {
		p.fail(err)
		return ""
	}
	return p.save(folder, "azvend-*.json", encoded)
}

func (p *plain) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseProgress()
	return p.failures
}

func (p *plain) safe(text string) string { return defuse(p.redact(text)) }

func (p *plain) oneLine(text string) string { return strings.Join(strings.Fields(p.safe(text)), " ") }

func (p *plain) toStdout(text string) {
	if err := p.write(p.stdout, text); err != nil {
		p.fail(fmt.Errorf("cannot write the result: %w", err))
	}
}

// toStderr drops its error: there is nowhere left to report it.
func (p *plain) toStderr(text string) { _ = p.write(p.stderr, text) }

// write sends whole lines in one call, so that text from two steps never joins into a command.
func (p *plain) write(stream io.Writer, text string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseProgress()
	_, err := io.WriteString(stream, strings.TrimSuffix(text, "\n")+"\n")
	return err
}

func (p *plain) eraseProgress() {
	if p.erase != "" {
		_, _ = io.WriteString(p.stderr, p.erase)
		p.erase = ""
	}
}

func (p *plain) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failures = errors.Join(p.failures, err)
}
