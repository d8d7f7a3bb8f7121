package image

import (
	"cmp"
	"context"
	"strings"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/value"
)

// The roles that pull.
const (
	pullRole = "AcrPull"
	// A registry with repository permissions ignores AcrPull.
	// https://learn.microsoft.com/azure/container-registry/container-registry-rbac-abac-repository-permissions
	repositoryPullRole = "Container Registry Repository Reader"
)

type registryLookup struct {
	ID value.Late[string] `json:"id"`
	// Dependent is set if an earlier step of the run may make the registry.
	Dependent bool `json:"dependent"`
}

// Check implements value.Checker.
func (in registryLookup) Check() problem.List {
	var f problem.List
	f.Add(step.CheckID(in.ID.Partial(), azure.RegistryType, "id"))
	return f
}

// registryStep reads a registry. Its outputs are those of Registry.
func registryStep(env *step.Env) engine.Step {
	return step.New(env, func(ctx context.Context, in registryLookup) (engine.Change, error) {
		pending := engine.Change{Action: engine.Deferred, Outputs: value.PendingOutput()}
		if in.ID.Pending() {
			return pending, nil
		}
		id, _ := azure.ParseID(in.ID.Must())
		registry, err := engine.Shared(ctx, "registry "+azure.IDKey(id.String()), func() (azure.Registry, error) {
			return env.Azure.Registry(ctx, id.String())
		})
		if azure.IsNotFound(err) && in.Dependent && !engine.Applying(ctx) {
			return pending, nil
		}
		role := pullRole
		if registry.RoleAssignmentMode == "AbacRepositoryPermissions" {
			role = repositoryPullRole
		}
		server := strings.ToLower(cmp.Or(registry.LoginServer, id.Name+"."+env.Azure.Cloud().RegistrySuffix))
		change := engine.Change{Outputs: value.Object(value.Fields{"id": value.Text(id.String()), "server": value.Text(server), "role": value.Text(role)})}
		// Whoever may make the grant may also read the registry, so the grant's step names what is missing.
		if azure.IsForbidden(err) || azure.HasCode(err, "SubscriptionNotFound") {
			return change, nil
		}
		return change, env.Explain(ctx, err, "id")
	})
}
