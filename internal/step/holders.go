package step

import (
	"context"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/azure"
)

// A template can write over what someone else made, and Azure then lists it as the template's. These tell the two apart
// where the other has left a sign.

// IsHeldElsewhere reports a resource that a stack of ours cannot delete: it is someone else's too, or under the deny
// settings of another of our stacks.
func (e *Env) IsHeldElsewhere(ctx context.Context, resourceID, stackID string) (bool, error) {
	stacks, err := e.stacksWith(ctx, resourceID)
	held := slices.ContainsFunc(stacks, func(stack *azure.Deployment) bool {
		denies := strings.HasPrefix(strings.ToLower(stack.Properties.DenySettings.Mode), "deny")
		return !azure.SameID(stack.ID, stackID) && (denies || !e.ownsDeployment(stack))
	})
	id, _ := azure.ParseID(resourceID)
	if held || err != nil || !id.Is(azure.GroupType) && !id.Is(azure.UserIdentityType) {
		return held, err
	}
	// What is abandoned stays in the cancelled subscription, where it can be recovered.
	if id.Is(azure.GroupType) && e.AbandonResources && e.Cancels(id.Subscription) {
		if _, others, err := e.Inventory(ctx, id.Subscription, resourceID); others != nil || err != nil {
			return true, err
		}
	}
	tags, err := e.Azure.Tags(azure.Impatient(ctx), resourceID)
	return e.isSealedByAnother(azure.Tracked{ID: resourceID, Tags: tags}), ignoreUnseen(err)
}

// isAnothers reports a resource that another manifest has sealed, or that someone else's stack manages.
func (e *Env) isAnothers(ctx context.Context, resource azure.Tracked) (bool, error) {
	stacks, err := e.stacksWith(ctx, resource.ID)
	return e.isSealedByAnother(resource) || slices.ContainsFunc(stacks, func(stack *azure.Deployment) bool { return !e.ownsDeployment(stack) }), err
}

func (e *Env) isSealedByAnother(resource azure.Tracked) bool {
	tags := Tags(resource.Tags)
	return tags.Get(SealTag) == sealOf(resource.ID) && tags.Get(OwnerTag) != "" && !e.Owns(tags)
}

// stacksWith lists the stacks in a resource's group and subscription that manage it, and that the run has not removed.
func (e *Env) stacksWith(ctx context.Context, resourceID string) (with []*azure.Deployment, err error) {
	id, _ := azure.ParseID(resourceID)
	if id.Subscription == "" {
		return nil, nil
	}
	for _, scope := range slices.CompactFunc([]string{azure.SubscriptionScope(id.Subscription), azure.Container(resourceID)}, azure.SameID) {
		stacks, err := e.History(azure.Impatient(ctx), scope, azure.StackType)
		if ignoreUnseen(err) != nil {
			return nil, err
		}
		for _, stack := range stacks {
			if azure.HasID(stack.Made(), resourceID) && !e.IsLost(ctx, stack.ID) {
				with = append(with, stack)
			}
		}
	}
	return with, nil
}

func ignoreUnseen(err error) error {
	if IsUnseen(err) {
		return nil
	}
	return IgnoreAbsent(err)
}
