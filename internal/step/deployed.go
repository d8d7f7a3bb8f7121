package step

import (
	"context"
	"slices"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/memo"
)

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
		if IsUnseen(err) {
			return nil, nil
		}
		return records, err
	})
	return slices.DeleteFunc(slices.Concat(found...), func(record *azure.Deployment) bool { return !e.Owns(record.Tags) }), err
}

// IsDeployed reports whether any of the resources, or its parent, was made by a deployment of this manifest in a subscription.
func (e *Env) IsDeployed(ctx context.Context, subscription string, resourceIDs ...string) (bool, error) {
	made, err := engine.Shared(ctx, "deployed in "+subscription, func() ([]string, error) {
		return e.madeIn(ctx, subscription)
	})
	if err != nil {
		return false, err
	}
	for _, resourceID := range resourceIDs {
		covers := func(id string) bool {
			// Others may put things in a group that a template made.
			return azure.SameID(resourceID, id) || azure.Within(resourceID, id) && !azure.SameID(id, azure.Container(id))
		}
		if resourceID != "" && memo.Claim(&e.deployed, azure.IDKey(resourceID), slices.ContainsFunc(made, covers)) {
			return true, nil
		}
	}
	return false, nil
}

func (e *Env) madeIn(ctx context.Context, subscription string) ([]string, error) {
	groups, err := e.Groups(ctx, subscription)
	if err != nil {
		return nil, err
	}
	scopes := []string{azure.SubscriptionScope(subscription)}
	for _, group := range groups {
		scopes = append(scopes, group.ID)
	}
	records, err := e.OwnDeployments(ctx, scopes)
	if err != nil {
		return nil, err
	}
	var made, unfinished []string
	for _, record := range records {
		made = append(made, record.Made()...)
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
		made = append(made, targets...)
	}
	return made, nil
}
