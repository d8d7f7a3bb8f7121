package cli

import (
	"strings"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/compile"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/value"
)

// given is something that the manifest takes for granted, and the default region where it is named.
type given struct {
	ID, Location string
}

// givensOf lists the subscriptions, management groups and resources that the manifest names by ID, for a rehearsal.
func givensOf(p *compile.Program) []given {
	givens := givensIn(p.Top, p.Top.Tree.Without("vars", "archetypes", "subscriptions", "outputs"))
	for _, at := range p.Sites {
		if id, adopted := at.Tree.Get("id").Scalar(); adopted && azure.IsGUID(strings.TrimSpace(id)) {
			givens = append(givens, given{ID: azure.SubscriptionScope(strings.TrimSpace(id))})
		}
		givens = append(givens, givensIn(at, at.Tree.Without("vars"))...)
	}
	return givens
}

func givensIn(at step.Site, tree *value.Value) []given {
	location, _ := at.Location.Scalar()
	var givens []given
	tree.Walk(func(v *value.Value) bool {
		if group, named := v.Get("managementGroup").Scalar(); named {
			givens = append(givens, given{ID: azure.ManagementGroupScope(group)})
		}
		if v.Is(value.String) && strings.Contains(v.Text, "/") {
			// Roles and specs are known by their content, which cannot be assumed.
			id, err := azure.ParseID(v.Text)
			if err == nil && id.Subscription+id.ManagementGroup != "" &&
				!id.Is("Microsoft.Authorization/roleDefinitions") && !id.Is("Microsoft.Resources/templateSpecs/versions") {
				givens = append(givens, given{ID: id.String(), Location: location})
			}
		}
		return true
	})
	return givens
}
