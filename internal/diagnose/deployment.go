package diagnose

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/azvend/azvend/internal/azure"
)

// Split gives a deployment's failure as one error for each innermost failure, however deeply they were nested.
func (d *Doctor) Split(ctx context.Context, failure *azure.Error) []*azure.Error {
	var errs []*azure.Error
	for _, detail := range d.leaves(ctx, failure) {
		inner := *failure
		if inner.Detail = detail; failure.Status < http.StatusBadRequest {
			inner.Target = d.failedResource(ctx, detail, failure.Resource)
		}
		errs = append(errs, &inner)
	}
	return errs
}

// failedResource gives the resource that an error came from. A deployment's own error names at most the nested
// deployment that held the resource, so this reads the deployment operations.
func (d *Doctor) failedResource(ctx context.Context, inner azure.Detail, deployment string) string {
	for range mostDeploymentsRead {
		holder := deploymentOf(cmp.Or(inner.Target, deployment))
		if holder == "" {
			break
		}
		operations := d.failedOperations(ctx, holder)
		i := slices.IndexFunc(operations, func(operation azure.Detail) bool {
			return slices.ContainsFunc(operation.Leaves(), func(leaf azure.Detail) bool { return leaf.Code == inner.Code && leaf.Message == inner.Message })
		})
		if i < 0 || operations[i].Target == "" {
			break
		}
		inner.Target = operations[i].Target
	}
	return inner.Target
}
