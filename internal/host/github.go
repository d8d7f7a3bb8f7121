package host

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/azvend/azvend/internal/problem"
)

// https://docs.github.com/en/actions/reference/workflows-and-actions/workflow-commands
var (
	gitHubMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	gitHubProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// gitHub speaks GitHub Actions' workflow commands.
type gitHub struct {
	*plain
	*job
}

func (g *gitHub) command(name, message string) {
	g.toStderr("::" + name + "::" + gitHubMessage.Replace(message))
}

func (g *gitHub) Mask(secret string) {
	for _, text := range g.newMasks(secret) {
		g.command("add-mask", text)
	}
}

func (g *gitHub) Group(title string) func() {
	g.command("group", g.oneLine(title))
	return func() { g.command("endgroup", "") }
}

func (g *gitHub) Annotate(p *problem.Problem) {
	if !g.roomFor(p.Severity) {
		return
	}
	properties := []string{"title=" + gitHubProperty.Replace("azvend: "+string(p.Cause))}
	if p.File != "" {
		properties = append(properties, "file="+gitHubProperty.Replace(g.oneLine(g.repositoryPath(p.File, "GITHUB_WORKSPACE"))))
	}
	if p.Line > 0 {
		properties = append(properties, fmt.Sprintf("line=%d", p.Line), fmt.Sprintf("col=%d", max(p.Column, 1)))
	}
	g.command(string(p.Severity)+" "+strings.Join(properties, ","), g.safe(annotation(p)))
}

func (g *gitHub) SetOutput(name, text string) {
	if g.claimOutput(name, g.fail) {
		// The file has no escapes: only a delimiter that cannot be guessed keeps a value from setting other outputs.
		delimiter := rand.Text()
		g.appendTo("GITHUB_OUTPUT", name+"<<"+delimiter+"\n"+g.redact(text)+"\n"+delimiter+"\n")
	}
}

func (g *gitHub) SetFileOutput(name string, document any) {
	if g.getenv("GITHUB_OUTPUT") != "" {
		g.SetOutput(name, g.saveJSON(g.getenv("RUNNER_TEMP"), document))
	}
}

func (g *gitHub) Summary(markdown string) {
	g.appendTo("GITHUB_STEP_SUMMARY", g.redact(markdown)+"\n")
}

// appendTo appends to the runner's file that a variable names. The variable may be unset in a container that a step starts.
func (g *gitHub) appendTo(variable, text string) {
	path := g.getenv(variable)
	if path == "" {
		return
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err == nil {
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		g.fail(fmt.Errorf("cannot write to %s: %w", variable, err))
	}
}
