// Package diagnose names the cause of a failure, from an Azure error or from the caller's permissions.
//
// Before writing, a step passes what it will need to [Doctor.Require], and to [Rights] for the plan. After a failure
// it passes the error to [Doctor.Explain]. [Minimal] and [Command] turn rights into commands without asking Azure.
package diagnose

import (
	"context"
	"errors"
	"sync"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/problem"
)

// Doctor diagnoses for one client, and shares its reads with the client's other doctors.
type Doctor struct {
	client *azure.Client
	// toCreate holds the IDKey of each scope that a step needs to create, where the caller does not seem to have the right.
	toCreate sync.Map
}

// New makes a doctor.
func New(client *azure.Client) *Doctor { return &Doctor{client: client} }

// Explain gives the real problems in any error. Problems pass through unchanged, and nil gives nil. Needs say what the
// failed call needed: they supply the field and purpose, and the right itself where Azure's refusal does not name it.
func (d *Doctor) Explain(ctx context.Context, err error, needs ...Need) problem.List {
	return d.explain(ctx, err, needs, nil)
}

// ExplainDeployment is Explain for a deployment. locate turns a template path in Azure's error, such as
// "properties.template.resources[0].name", into a position in the user's file, or the zero position if it cannot.
func (d *Doctor) ExplainDeployment(ctx context.Context, err error, locate func(path string) problem.Position) problem.List {
	return d.explain(ctx, err, nil, locate)
}

func (d *Doctor) explain(ctx context.Context, err error, needs []Need, locate func(string) problem.Position) problem.List {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return problem.List{problem.Errorf(problem.Timeout, "stopped before it was done: %v", err).
			WithFix("run again: the next run carries on from where this one stopped")}
	}
	failure, ok := azure.AsError(err)
	if !ok {
		return problem.From(err)
	}
	var problems problem.List
	seen := map[string]bool{}
	for _, detail := range d.leaves(ctx, failure) {
		l := leaf{Detail: detail, failure: failure, needs: needs}
		for _, p := range d.explainLeaf(ctx, l) {
			d.annotate(p, l, locate)
			if text := p.Error(); !seen[text] {
				seen[text] = true
				problems.Add(p)
			}
		}
	}
	return problems
}

// principal is the caller's object ID, or "" if sign-in fails, which then has a problem of its own.
func (d *Doctor) principal(ctx context.Context) string {
	caller, _ := d.client.Caller(ctx)
	return caller.ObjectID
}
