package template

import (
	"errors"
	"fmt"

	"github.com/azvend/azvend/internal/problem"
)

// Error is a mistake in a template or its parameters, worded as Azure words it.
type Error struct {
	Code    string
	Message string
	// Line, Column and Path give the place in the JSON that was evaluated.
	Line, Column int
	Path         string
	// Unsupported means that this evaluator cannot go on, though Azure might.
	Unsupported bool

	reason     string
	node       *Node
	parameters bool // the given values are wrong, not the template
	pending    bool // it can be done once the deployment runs
	limit      bool // Azure raises its limits from time to time, so a preview does not insist on them
}

func failf(format string, args ...any) *Error {
	return &Error{Code: "InvalidTemplate", reason: fmt.Sprintf(format, args...)}
}

func unsupportedf(format string, args ...any) *Error {
	e := failf(format, args...)
	e.Unsupported = true
	return e
}

func pendingf(format string, args ...any) *Error {
	e := unsupportedf(format, args...)
	e.pending = true
	return e
}

func limitf(format string, args ...any) *Error {
	e := failf(format, args...)
	e.limit = true
	return e
}

func (e *Error) Error() string {
	if e.Message == "" {
		return e.reason
	}
	return e.Message
}

// Problem gives the error with its place in the user's file.
func (e *Error) Problem() *problem.Problem {
	cause, fix := problem.Template, "correct the template, or the parameter values that it is given"
	if e.parameters {
		cause, fix = problem.Parameters, "give values that fit the template's parameters"
	}
	p := problem.Errorf(cause, "%s", e.reason).At(e.node.Position()).WithFix("%s", fix)
	if p.Line == 0 && e.Path != "" {
		return p.WithDetails("at " + e.Path)
	}
	return p
}

// at records the innermost node at which an error was seen.
func (e *Error) at(n *Node) *Error {
	if e.node == nil && n != nil {
		e.node, e.Line, e.Column = n, int(n.line), int(n.column)
	}
	return e
}

func located(err error, n *Node) error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.at(n)
	}
	return err
}

// withPartName adds to an expression's error the part of the template that it is in.
func withPartName(err error, part, name string) error {
	if e, ok := errors.AsType[*Error](err); ok && !e.Unsupported && !e.parameters {
		e.reason = fmt.Sprintf("The template %s '%s' is not valid: %s", part, name, e.reason)
	}
	return err
}

// withMessage sets the message that Azure would send, unless a nested deployment has set it
// already. The format's last %s receives the error's reason.
func (r *Run) withMessage(err error, format string, args ...any) error {
	if e, ok := errors.AsType[*Error](err); ok && e.Message == "" {
		e.Message = fmt.Sprintf(format, append(args, e.reason)...)
		e.Path, _ = pathTo(r.template, e.node, "properties.template")
	}
	return err
}

func pathTo(from, target *Node, path string) (string, bool) {
	if from == target {
		return path, true
	}
	for i, item := range from.Items() {
		if found, ok := pathTo(item, target, indexPath(path, i)); ok {
			return found, true
		}
	}
	for _, m := range from.Members() {
		if found, ok := pathTo(m.Value, target, keyPath(path, m.Key)); ok {
			return found, true
		}
	}
	return "", false
}
