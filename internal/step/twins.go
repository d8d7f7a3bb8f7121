package step

import (
	"context"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/azure"
)

// label is the key in a resource's marks, with a member's index.
type label struct{ key, index string }

// withAllTwins compares a thing with the others of its kind, where Judge saw only those that one sweep listed.
func (e *Env) withAllTwins(ctx context.Context, f Found) (Found, error) {
	var others []Found
	var err error
	switch id, _ := azure.ParseID(f.ID); {
	case f.shape == nil || id.Is(azure.DeploymentType):
	case id.Is(azure.StackType) && !f.unsealed:
		// Stacks are listed a group at a time, so only an unsealed one is worth a search of every subscription.
		others, err = e.stacksIn(ctx, id.Subscription)
	default:
		// Once a run, since the apply would not see a twin that it has removed.
		var all map[label][]Found
		all, err = e.bearers.Get(ctx, strings.ToLower(id.Type), func(ctx context.Context) (map[label][]Found, error) {
			return e.listBearers(ctx, id.Type, f.shape)
		})
		others = all[f.label]
	}
	for _, other := range others {
		if other.label == f.label && !slices.ContainsFunc(f.twins, func(twin Found) bool { return azure.SameID(twin.ID, other.ID) }) {
			other.Key = f.Key
			f.compare(other)
		}
	}
	return f, err
}

// listBearers finds all of a type that has our marks, in every subscription that the caller can see.
func (e *Env) listBearers(ctx context.Context, resourceType string, shape address.Shape) (map[label][]Found, error) {
	known, err := e.Subscriptions(ctx)
	if err != nil {
		return nil, err
	}
	var subscriptions []string
	for guid, s := range known.ByID {
		if !s.Cancelled() {
			subscriptions = append(subscriptions, guid)
		}
	}
	slices.Sort(subscriptions)
	lists, err := Gather(ctx, subscriptions, func(ctx context.Context, guid string) ([]Found, error) {
		return e.markedIn(ctx, guid, resourceType, shape)
	})
	byLabel := map[label][]Found{}
	for _, found := range slices.Concat(lists...) {
		if !found.Key.IsZero() {
			byLabel[found.label] = append(byLabel[found.label], found)
		}
	}
	return byLabel, err
}

func (e *Env) markedIn(ctx context.Context, subscription, resourceType string, shape address.Shape) (found []Found, err error) {
	var listed []azure.Tracked
	switch {
	case strings.EqualFold(resourceType, azure.StackType):
		return e.stacksIn(ctx, subscription)
	case strings.EqualFold(resourceType, azure.GroupType):
		listed, err = e.Groups(ctx, subscription)
	default:
		listed, err = e.Azure.ContentsOfType(ctx, azure.SubscriptionScope(subscription), resourceType)
	}
	for _, resource := range listed {
		found = append(found, e.Marked(resource, shape))
	}
	return found, err
}

func (e *Env) stacksIn(ctx context.Context, subscription string) (found []Found, err error) {
	if subscription == "" {
		return nil, nil
	}
	records, err := e.deploymentsIn(ctx, subscription)
	for _, record := range records {
		if id, _ := azure.ParseID(record.ID); id.Is(azure.StackType) {
			found = append(found, e.MarkedDeployment(record))
		}
	}
	if IsUnseen(err) {
		return nil, nil
	}
	return found, err
}
