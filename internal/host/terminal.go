package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
	"golang.org/x/term"

	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/report"
)

const (
	frameInterval = 100 * time.Millisecond
	mostLiveSteps = 12
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// The colour of each mark that starts a step's line.
var (
	markColours = map[string]termenv.ANSIColor{
		"+": termenv.ANSIGreen, "~": termenv.ANSIYellow, "±": termenv.ANSIMagenta, "-": termenv.ANSIRed,
		"!": termenv.ANSIBrightRed, "?": termenv.ANSICyan, "=": termenv.ANSIBrightBlack,
	}
	markedLine = regexp.MustCompile(`(?m)^ *[-+~±!?=] \S+`)
)

// terminal redraws the running steps below the lines that stay.
type terminal struct {
	*plain
	size    func() (columns, rows int)
	colour  bool
	restore func() error

	// state guards the fields below, and is taken before the streams' mutex.
	state   sync.Mutex
	running []*liveStep
	latest  engine.Event
	began   time.Time
	redraw  *time.Timer
}

type liveStep struct {
	id, doing, note string
	began           time.Time
}

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func openTerminal(log *plain, colour bool) Host {
	// A Windows console obeys escape sequences only when asked, and an old one cannot.
	restore, err := termenv.EnableVirtualTerminalProcessing(termenv.NewOutput(log.stderr))
	if err != nil {
		return log
	}
	size := func() (int, int) {
		columns, rows, err := term.GetSize(int(log.stderr.(*os.File).Fd()))
		if err != nil || columns == 0 || rows == 0 {
			return 80, 24
		}
		return columns, rows
	}
	return &terminal{plain: log, size: size, colour: colour, restore: restore}
}

func (t *terminal) Print(text string) {
	if text = t.safe(text); isTerminal(t.stdout) {
		text = t.paint(text)
	}
	t.toStdout(text)
}

// paint colours the mark and the first word of each line that is about a step.
func (t *terminal) paint(text string) string {
	if !t.colour {
		return text
	}
	return markedLine.ReplaceAllStringFunc(text, func(start string) string {
		return termenv.String(start).Foreground(markColours[strings.Fields(start)[0]]).String()
	})
}

func (t *terminal) Progress(event engine.Event) {
	t.state.Lock()
	defer t.state.Unlock()
	if t.began.IsZero() {
		t.began = time.Now()
	}
	t.latest = event
	t.track(event)
	if isWorthLogging(event) {
		t.toStderr(t.paint(report.Mark(event.Step) + " " + t.oneLine(ending(event.Step))))
	}
	if len(t.running) == 0 {
		// A prompt may come next, so clear the live progress now: a later redraw would overwrite the prompt.
		t.draw()
	} else if t.redraw == nil {
		t.redraw = time.AfterFunc(frameInterval, t.tick)
	}
}

func (t *terminal) track(event engine.Event) {
	i := slices.IndexFunc(t.running, func(step *liveStep) bool { return step.id == event.Step.ID })
	switch {
	case event.Kind == engine.Started:
		step := &liveStep{id: event.Step.ID, doing: "reading", began: time.Now()}
		if event.Applying {
			step.doing = report.Doing(event.Step.Action)
		}
		t.running = append(t.running, step)
	case i >= 0 && event.Kind == engine.Waiting:
		t.running[i].note = event.Note
	case i >= 0:
		t.running = slices.Delete(t.running, i, i+1)
	}
}

func (t *terminal) tick() {
	t.state.Lock()
	defer t.state.Unlock()
	if len(t.running) == 0 {
		t.redraw = nil
		return
	}
	t.draw()
	t.redraw.Reset(frameInterval)
}

// draw replaces the last frame in one write, which keeps it from flickering.
func (t *terminal) draw() {
	lines := t.frame()
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(lines) == 0 {
		t.eraseProgress()
		return
	}
	_, _ = io.WriteString(t.stderr, t.erase+strings.Join(lines, "\n")+"\n")
	t.erase = fmt.Sprintf("\r\x1b[%dA\x1b[J", len(lines))
}

// frame fits the window, because a line that wraps or scrolls away cannot be erased.
func (t *terminal) frame() []string {
	if len(t.running) == 0 {
		return nil
	}
	columns, rows := t.size()
	spin := spinner[int(time.Since(t.began)/frameInterval)%len(spinner)]
	shown := t.running[:max(0, min(len(t.running), mostLiveSteps, rows-2))]
	var lines []string
	for _, step := range shown {
		line := fmt.Sprintf("%c %s %s %s", spin, clock(step.began), step.doing, t.oneLine(step.id))
		if step.note != "" {
			line += ": " + t.oneLine(step.note)
		}
		lines = append(lines, line)
	}
	lines = append(lines, fmt.Sprintf("  %s %d of %d steps ended, %d running", clock(t.began), t.latest.Done, t.latest.Total, len(t.running)))
	fit := lipgloss.NewRenderer(io.Discard).NewStyle().MaxWidth(max(1, columns-1))
	for i, line := range lines {
		lines[i] = fit.Render(line)
	}
	return lines
}

func clock(since time.Time) string {
	seconds := int(time.Since(since).Seconds())
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}

func (t *terminal) Close() error {
	t.state.Lock()
	defer t.state.Unlock()
	t.running = nil
	return errors.Join(t.plain.Close(), t.restore())
}
