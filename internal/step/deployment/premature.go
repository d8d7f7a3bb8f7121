package deployment

import (
	"context"
	"slices"

	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
)

// report adds what stops a deployment from being planned, and says whether there was any such thing.
func (d *deployer) report(ctx context.Context, errs ...error) (stopped bool) {
	makers := d.makers()
	// A name that no library has is a slip, unless dependsOn names what may publish it.
	if r, _ := ParseReference(d.in.Spec); d.in.Spec != "" && r.Group == "" && d.source.Template == nil && len(d.in.DependsOn) == 0 {
		makers = nil
	}
	for _, err := range errs {
		stopped = stopped || err != nil
		d.change.Problems.Add(unlessPremature(d.env.Doctor.Explain(ctx, err), makers)...)
	}
	if stopped && !d.change.Problems.Failed() {
		d.change.Action, d.change.Reason = engine.Deferred, "waits for "+makers[0].ID.String()
	}
	return stopped
}

// makers lists the pending steps that may make a vault, a spec or a management group for this one.
func (d *deployer) makers() []*engine.Node {
	return slices.DeleteFunc(d.waits(), func(node *engine.Node) bool { return node.Kind != Kind && node.Kind != SpecKind })
}

// waits lists the pending steps that may make anything that Azure looks for in this one.
func (d *deployer) waits() []*engine.Node {
	return slices.DeleteFunc(slices.Clone(d.pending), func(node *engine.Node) bool {
		// A subscription's or a library's own step puts nothing in it.
		isLibrary := slices.ContainsFunc(d.catalog, func(library Library) bool { return library.Address == node.ID })
		return node.Kind == step.Subscription || isLibrary || node.ID == d.source.publisher
	})
}

// unlessPremature makes warnings of the errors that one of the earlier steps may yet cure.
func unlessPremature(problems problem.List, earlier []*engine.Node) problem.List {
	judged := slices.Clone(problems)
	for i, p := range judged {
		// Azure may refuse a read of a management group that does not exist.
		absent := p.Cause == problem.NotFound || p.Cause == problem.Permission && p.Field == "managementGroup"
		if len(earlier) > 0 && p.Severity == problem.Error && (absent || p.Cause == problem.Network) {
			judged[i] = p.WithDetails("This may pass once " + earlier[0].ID.String() + " is done.")
			judged[i].Severity = problem.Warning
		}
	}
	return judged
}
