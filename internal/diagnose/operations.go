package diagnose

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/azvend/azvend/internal/azure"
)

const mostDeploymentsRead = 20

var deploymentPath = regexp.MustCompile(`(?i)^(.*/providers/Microsoft\.Resources/deployments/[^/]+)(/operationStatuses/[^/]+|/validate|/whatIf)?$`)

// deploymentOf gives the deployment that a path belongs to, or "".
func deploymentOf(path string) string {
	if match := deploymentPath.FindStringSubmatch(path); match != nil {
		return match[1]
	}
	return ""
}

// isGenericError reports whether an error names no cause, and only points to the deployment's operations.
func isGenericError(d azure.Detail) bool {
	return d.Message == "" || d.Has("DeploymentFailed", "ResourceDeploymentFailure")
}

// leaves gives the innermost errors, reading a deployment's operations where its own error does not hold them.
func (d *Doctor) leaves(ctx context.Context, failure *azure.Error) []azure.Detail {
	visited := map[string]bool{}
	var expand func(detail azure.Detail, deployment string) []azure.Detail
	expand = func(detail azure.Detail, deployment string) []azure.Detail {
		var leaves []azure.Detail
		for _, leaf := range detail.Leaves() {
			holder := cmp.Or(deploymentOf(leaf.Target), deployment)
			if !isGenericError(leaf) || holder == "" || visited[azure.IDKey(holder)] || len(visited) == mostDeploymentsRead {
				leaves = append(leaves, leaf)
				continue
			}
			visited[azure.IDKey(holder)] = true
			var deeper []azure.Detail
			for _, failed := range d.failedOperations(ctx, holder) {
				deeper = append(deeper, expand(failed, "")...)
			}
			if len(deeper) == 0 {
				deeper = []azure.Detail{leaf}
			}
			leaves = append(leaves, deeper...)
		}
		return leaves
	}
	leaves := expand(failure.Detail, deploymentOf(failure.Resource))
	if specific := slices.DeleteFunc(slices.Clone(leaves), isGenericError); len(specific) > 0 {
		return specific
	}
	return leaves
}

// failedOperations gives nothing if the read fails, so that the first error is the one reported.
func (d *Doctor) failedOperations(ctx context.Context, deployment string) []azure.Detail {
	type operation struct {
		Properties struct {
			ProvisioningState string
			StatusMessage     json.RawMessage
			TargetResource    struct{ ID string }
		}
	}
	operations, _ := azure.List[operation](azure.Impatient(ctx), d.client, deployment+"/operations", "2025-04-01")
	var failed []azure.Detail
	for _, op := range operations {
		if op.Properties.ProvisioningState != "Failed" {
			continue
		}
		message := []byte(op.Properties.StatusMessage)
		var text string
		if json.Unmarshal(message, &text) == nil {
			message = []byte(text)
		}
		detail := azure.ParseDetail(message)
		detail.Target = cmp.Or(op.Properties.TargetResource.ID, detail.Target)
		failed = append(failed, detail)
	}
	return failed
}
