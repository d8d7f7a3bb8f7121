package step

import (
	"context"
	"slices"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/memo"
)

// DeploymentShape is that of a deployment's address.
var DeploymentShape = address.Shape{"deployments", address.Any}

// History lists the deployments or the stacks at a scope, once a walk.
func (e *Env) History(ctx context.Context, scope, resourceType string) ([]*azure.Deployment, error) {
	return engine.Shared(ctx, azure.IDKey(azure.Collection(scope, resourceType)), func() ([]*azure.Deployment, error) {
		records, err := e.Azure.Deployments(ctx, scope, resourceType)
		// A history is mostly nested deployments, whose values are large and of no use here.
		for _, record := range records {
			if Tags(record.Tags).Get(OwnerTag) == "" {
				record.Properties.Parameters, record.Properties.Outputs, record.Properties.OutputResources = nil, nil, nil
			}
		}
		return records, err
	})
}

// OwnDeployments lists this manifest's stacks and deployments at the scopes. It passes over a scope that the caller
// cannot read, where the caller cannot have deployed either.
func (e *Env) OwnDeployments(ctx context.Context, scopes []string) ([]*azure.Deployment, error) {
	const mostAtOnce = 16
	type list struct{ scope, resourceType string }
	var lists []list
	for _, scope := range scopes {
		// The tenant has no stacks.
		if scope != "/" {
			lists = append(lists, list{scope, azure.StackType})
		}
		lists = append(lists, list{scope, azure.DeploymentType})
	}
	found, err := engine.Each(lists, mostAtOnce, func(l list) ([]*azure.Deployment, error) {
		records, err := e.History(azure.Impatient(ctx), l.scope, l.resourceType)
		return records, ignoreUnseen(err)
	})
	return slices.DeleteFunc(slices.Concat(found...), func(record *azure.Deployment) bool { return !e.ownsDeployment(record) }), err
}

func (e *Env) ownsDeployment(record *azure.Deployment) bool {
	return e.Owns(record.Tags) && !IsCopy(record.Tracked(), DeploymentShape)
}

// MarkedDeployment is Marked for a stack or a deployment's record.
func (e *Env) MarkedDeployment(record *azure.Deployment) Found {
	found := e.Marked(record.Tracked(), DeploymentShape)
	found.Numbered, found.Roams, found.Created = true, true, record.SystemData.CreatedAt
	return found
}

// IsDeployed reports whether any of the resources, or its parent, was made by a deployment of this manifest in a subscription.
func (e *Env) IsDeployed(ctx context.Context, subscription string, resourceIDs ...string) (bool, error) {
	for _, resourceID := range resourceIDs {
		for i, key := range azure.Lineage(resourceID) {
			// Others may put things in a group that a template made.
			if i > 0 && azure.SameID(key, azure.Container(key)) {
				break
			}
			if made, err := e.IsDeployedItself(ctx, subscription, key); made || err != nil {
				return made, err
			}
		}
	}
	return false, nil
}

// IsDeployedItself is IsDeployed for what others may add to a resource of ours, such as a lock.
func (e *Env) IsDeployedItself(ctx context.Context, subscription, resourceID string) (bool, error) {
	made, err := engine.Shared(ctx, "deployed in "+subscription, func() (Made, error) { return e.madeIn(ctx, subscription) })
	return memo.Claim(&e.deployed, azure.IDKey(resourceID), made.Has(resourceID)), err
}

// deploymentsIn lists this manifest's stacks and deployments in all of a subscription.
func (e *Env) deploymentsIn(ctx context.Context, subscription string) ([]*azure.Deployment, error) {
	groups, err := e.Groups(ctx, subscription)
	if err != nil {
		return nil, err
	}
	scopes := []string{azure.SubscriptionScope(subscription)}
	for _, group := range groups {
		scopes = append(scopes, group.ID)
	}
	return e.OwnDeployments(ctx, scopes)
}

func (e *Env) madeIn(ctx context.Context, subscription string) (Made, error) {
	records, err := e.deploymentsIn(ctx, subscription)
	if err != nil {
		return nil, err
	}
	var made Made
	groups, _ := e.Groups(ctx, subscription) // They have just been listed.
	for _, group := range groups {
		if e.Owns(group.Tags) {
			made = append(made, MadeIn(group.Tags)...)
		}
	}
	var unfinished []string
	for _, record := range records {
		made = append(made.With(record.Made()...), MadeIn(record.Tags)...)
		if id, _ := azure.ParseID(record.ID); id.Is(azure.DeploymentType) && !record.Succeeded() {
			unfinished = append(unfinished, record.ID)
		}
	}
	// Only its operations say what a deployment made before it failed.
	for i := 0; i < len(unfinished); i++ {
		targets, err := e.Azure.DeploymentTargets(ctx, unfinished[i])
		if err != nil {
			return nil, err
		}
		for _, target := range targets {
			if id, _ := azure.ParseID(target); id.Is(azure.DeploymentType) && !slices.Contains(unfinished, target) {
				unfinished = append(unfinished, target)
			}
		}
		made = made.With(targets...)
	}
	return made, nil
}
