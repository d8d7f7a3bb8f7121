package subscription

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
)

// cancellation ends the subscription that is being searched.
type cancellation struct{ *step.Search }

func (s cancellation) plan(ctx context.Context) (engine.Change, error) {
	change := engine.Change{Reason: "cancelled; it can be enabled again for 90 days"}
	change.Apply = step.Writing(func(ctx context.Context) error {
		// Azure goes on counting resources for a while after they are deleted.
		counted := func(err error) bool {
			if !azure.HasCode(err, "ResourcesExistingOnSubscription") {
				return false
			}
			left, err := s.Azure.Contents(ctx, s.Scope)
			return err == nil && len(left) == 0
		}
		return azure.RetryIf(ctx, azure.Wait{For: "Azure to see that the subscription is empty"}, s.cancel, counted)
	})
	s.Require(ctx, &change, diagnose.Need{Action: "Microsoft.Subscription/cancel/action", Scope: s.Scope, Why: "cancel the subscription"})
	return change, nil
}

// cancel passes over the watcher that Azure itself puts into each region that has had a virtual network.
// https://learn.microsoft.com/azure/network-watcher/network-watcher-create
func (s cancellation) cancel(ctx context.Context) error {
	refusal := s.Azure.CancelSubscription(ctx, s.Subscription, false)
	if !azure.HasCode(refusal, "ResourcesExistingOnSubscription") {
		return refusal
	}
	left, _ := s.Azure.Contents(ctx, s.Scope) // With no list, the refusal stands.
	if len(left) == 0 || slices.ContainsFunc(left, func(resource azure.Tracked) bool {
		id, _ := azure.ParseID(resource.ID) // Azure's own ID.
		return !id.Is("Microsoft.Network/networkWatchers")
	}) {
		return refusal
	}
	return s.Azure.CancelSubscription(ctx, s.Subscription, true)
}

// uncancellable says why a subscription may not be cancelled, or gives "".
func (m *manager) uncancellable(s azure.Subscription) string {
	tags := step.Tags(s.Tags)
	switch {
	case tags.Get(step.OwnerTag) != "" && !m.env.Owns(tags):
		return "it belongs to the manifest " + tags.Get(step.OwnerTag)
	case !m.env.Owns(tags) || tags.Get(adoptedTag) != "" || !m.entries[identifier{id: strings.ToLower(s.ID)}].IsZero():
		return "it was adopted, not vended by this manifest"
	default:
		return ""
	}
}

func (m *manager) checkCancellations(known directory) problem.List {
	var problems problem.List
	for _, given := range m.env.Cancel {
		s, listed := known.ByID[subscriptionGUID(given)]
		site := cmp.Or(m.entryOf(s), address.SubscriptionIn(step.Tags(s.Tags).Get(step.KeyTag)))
		switch reason := m.uncancellable(s); {
		case !listed:
			problems.Add(problem.Errorf(problem.NotFound, "--cancel-subscription: the caller sees no subscription %q", given).
				WithFix(`use an ID that "azvend status" shows`))
		case reason != "":
			problems.Add(problem.Errorf(problem.Conflict, "the subscription %s cannot be cancelled: %s", s.ID, reason).
				WithFix("leave out --cancel-subscription"))
		case !m.env.ShouldRemove(site):
			problems.Add(problem.Errorf(problem.Conflict, "the subscription %s cannot be cancelled: this run does not remove %s", s.ID, site).
				WithFix("azvend destroy --only %s --cancel-subscription %s", site, s.ID))
		}
	}
	for _, p := range problems {
		p.MergeKey = p.Message
	}
	return problems
}
