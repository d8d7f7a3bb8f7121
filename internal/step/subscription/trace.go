package subscription

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/step/group"
	"github.com/azvend/azvend/internal/step/role"
)

// trace is the sign that an entry was in a subscription which no entry is in now: it has left, or has another id.
type trace struct {
	subscription string
	site         address.Address
	weight       weight
}

// weight says how strongly a trace ties the subscription to the entry.
type weight int

const (
	// visited is for something that the entry may have made from elsewhere, or in a group that it adopted.
	visited weight = iota
	hasGroup
	vended
)

// departed gives a trace for each subscription that has left. A vended one says so in its tags. An adopted one has only
// what we made there to show for it, which is worth a search in a removal, or when an entry's id may just have changed.
func (m *manager) departed(ctx context.Context, known directory) (traces []trace, err error) {
	var others []string
	for _, s := range known.All {
		id, tags := strings.ToLower(s.ID), step.Tags(s.Tags)
		switch site := m.env.KeyOf(tags, address.Shape{}); {
		case !m.entryOf(s).IsZero() || s.Cancelled():
		case !site.IsZero():
			traces = append(traces, trace{id, site, vended})
		default:
			others = append(others, id)
		}
	}
	if !m.env.Removes() && !m.mayHaveMoved(ctx) {
		return traces, nil
	}
	found, err := step.Gather(ctx, others, func(ctx context.Context, id string) ([]trace, error) { return m.search(ctx, id, known.ByID[id].Tags) })
	return append(traces, slices.Concat(found...)...), err
}

// mayHaveMoved reports an adopted subscription in which this run makes something, and no group is ours yet.
func (m *manager) mayHaveMoved(ctx context.Context) bool {
	for named, site := range m.entries {
		if named.id != "" && m.env.Creates.Get(site) {
			groups, _ := m.env.Groups(ctx, named.id) // The entry's own steps report a failure.
			if !slices.ContainsFunc(groups, func(listed azure.Tracked) bool { return !m.env.Marked(listed, group.Shape).Key.IsZero() }) {
				return true
			}
		}
	}
	return false
}

// search gives the first trace in a subscription, if it has one.
func (m *manager) search(ctx context.Context, subscription string, tags step.Tags) ([]trace, error) {
	groups, err := m.env.Groups(ctx, subscription)
	if err != nil {
		return nil, err
	}
	scopes := []string{azure.SubscriptionScope(subscription)}
	for _, listed := range groups {
		if key := m.env.Marked(listed, group.Shape).Key; !key.Subscription().IsZero() {
			return []trace{{subscription, key.Subscription(), hasGroup}}, nil
		}
		// Reading every group of every subscription would take too long. An entry that has moved still names its own.
		if m.env.NamesGroup(listed.Name) {
			scopes = append(scopes, listed.ID)
		}
	}
	marks, err := m.marksIn(ctx, scopes, append(slices.Clip(groups), azure.Tracked{Tags: tags}))
	for _, mark := range marks {
		if site := address.SubscriptionIn(mark.Get(step.KeyTag)); m.env.Owns(mark) && !site.IsZero() {
			return []trace{{subscription, site, visited}}, nil
		}
	}
	return nil, err
}

// marksIn gives the marks of what no step wants at the scopes, of which the first is the subscription, and the parents' receipts.
func (m *manager) marksIn(ctx context.Context, scopes []string, parents []azure.Tracked) (marks []step.Tags, err error) {
	for _, parent := range parents {
		for _, name := range slices.Sorted(maps.Keys(parent.Tags)) {
			marks = append(marks, step.Stamped(parent.Tags[name]))
		}
	}
	records, err := m.env.OwnDeployments(ctx, scopes)
	for _, record := range records {
		if !m.env.Claims.Has(azure.IDKey(record.ID)) {
			marks = append(marks, record.Tags)
		}
	}
	contents, contentsErr := step.Gather(ctx, scopes[1:], m.env.Azure.Contents)
	for _, resource := range slices.Concat(contents...) {
		marks = append(marks, resource.Tags)
	}
	// A removal looks for roles everywhere anyway.
	if !m.env.Removes() {
		assignments, _ := role.Ours(ctx, m.env, scopes[0]) // One who cannot list them has made none.
		for _, a := range assignments {
			if !m.env.Claims.Has(role.Found(m.env, a).Claim) {
				marks = append(marks, step.Stamped(a.Description))
			}
		}
	}
	return marks, cmp.Or(err, contentsErr)
}
