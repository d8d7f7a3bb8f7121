package diagnose

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/azvend/azvend/internal/azure"
)

// Split gives a deployment's failure as one error for each of its root causes, however deeply they were nested.
func (d *Doctor) Split(ctx context.Context, failure *azure.Error) []*azure.Error {
	var causes []*azure.Error
	for _, detail := range d.leaves(ctx, failure) {
		cause := *failure
		if cause.Detail = detail; failure.Status < http.StatusBadRequest {
			cause.Target = d.failedResource(ctx, detail, failure.Resource)
		}
		causes = append(causes, &cause)
	}
	return causes
}

// failedResource gives the resource that an error came from. A deployment's own error names at most the nested
// deployment that held the resource, so this reads the deployment operations.
func (d *Doctor) failedResource(ctx context.Context, cause azure.Detail, deployment string) string {
	for range mostDeploymentsRead {
		holder := deploymentOf(cmp.Or(cause.Target, deployment))
		if holder == "" {
			break
		}
		operations := d.failedOperations(ctx, holder)
		i := slices.IndexFunc(operations, func(operation azure.Detail) bool {
			return slices.ContainsFunc(operation.Leaves(), func(leaf azure.Detail) bool { return leaf.Code == cause.Code && leaf.Message == cause.Message })
		})
		if i < 0 || operations[i].Target == "" {
			break
		}
		cause.Target = operations[i].Target
	}
	return cause.Target
}
