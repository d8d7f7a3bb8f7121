package host

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
)

// The agent decodes %3B and %5D in a message too, but azure-pipelines-task-lib does not, so ";" and "]" stay raw there.
// https://github.com/microsoft/azure-pipelines-agent/blob/42bde98bea7b/src/Agent.Sdk/CommandStringConvertor.cs
var (
	pipelinesMessage  = strings.NewReplacer("%", "%AZP25", "\r", "%0D", "\n", "%0A")
	pipelinesProperty = strings.NewReplacer("%", "%AZP25", "\r", "%0D", "\n", "%0A", ";", "%3B", "]", "%5D")
)

// pipelines speaks Azure Pipelines' logging commands.
type pipelines struct {
	*plain
	*job
	percent atomic.Int64
}

// command sends a command whose properties are each "key=value".
func (a *pipelines) command(name, message string, properties ...string) {
	if len(properties) > 0 {
		name += " "
	}
	for _, property := range properties {
		name += pipelinesProperty.Replace(property) + ";"
	}
	a.toStderr("##vso[" + name + "]" + pipelinesMessage.Replace(message))
}

func (a *pipelines) Mask(secret string) {
	for _, text := range a.newMasks(secret) {
		a.command("task.setsecret", text)
	}
}

func (a *pipelines) Group(title string) func() {
	a.toStderr("##[group]" + a.oneLine(title))
	return func() { a.toStderr("##[endgroup]") }
}

func (a *pipelines) Progress(event engine.Event) {
	a.plain.Progress(event)
	if !event.Applying || event.Total == 0 {
		return
	}
	if percent := int64(100 * event.Done / event.Total); a.percent.Swap(percent) != percent {
		a.command("task.setprogress", "Applying", fmt.Sprintf("value=%d", percent))
	}
}

func (a *pipelines) Annotate(p *problem.Problem) {
	if !a.roomFor(p.Severity) {
		return
	}
	properties := []string{"type=" + string(p.Severity), "code=" + string(p.Cause)}
	if p.File != "" {
		properties = append(properties, "sourcepath="+a.oneLine(a.repositoryPath(p.File, "BUILD_SOURCESDIRECTORY")))
	}
	if p.Line > 0 {
		properties = append(properties, fmt.Sprintf("linenumber=%d", p.Line), fmt.Sprintf("columnnumber=%d", max(p.Column, 1)))
	}
	a.command("task.logissue", a.safe(annotation(p)), properties...)
}

// SetOutput sends the value exactly, without defusing it: the agent takes one command from a line, the first.
func (a *pipelines) SetOutput(name, text string) {
	if a.claimOutput(name, a.fail) {
		a.command("task.setvariable", a.redact(text), "variable="+name, "isOutput=true")
	}
}

func (a *pipelines) SetFileOutput(name string, document any) {
	a.SetOutput(name, a.saveJSON(a.getenv("AGENT_TEMPDIRECTORY"), document))
}

// Summary leaves its file behind, because the agent uploads it later.
func (a *pipelines) Summary(markdown string) {
	if path := a.save(a.getenv("AGENT_TEMPDIRECTORY"), "azvend-*.md", []byte(a.redact(markdown))); path != "" {
		a.command("task.uploadsummary", path)
	}
}
