package subscription

import (
	"context"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/step"
)

// Row is a subscription as status shows it. What the caller cannot read is blank.
type Row struct {
	Key             string `json:"key"`
	ID              string `json:"id,omitempty"`
	Name            string `json:"name,omitempty"`
	State           string `json:"state,omitempty"`
	ManagementGroup string `json:"managementGroup,omitempty"`
}

// Status gives the row of a subscription of the manifest.
func Status(ctx context.Context, env *step.Env, site address.Address, place step.Place) (Row, error) {
	row := Row{Key: site.Key()}
	if place.Pending() {
		row.State = "NotVended"
		return row, nil
	}
	row.ID = place.Subscription.Must()
	known, err := env.Subscriptions(ctx)
	found, listed := known.ByID[row.ID]
	if err == nil && !listed {
		found, err = env.Azure.Subscription(ctx, row.ID)
	}
	if err != nil && !azure.IsForbidden(err) {
		return row, err
	}
	row.Name, row.State = found.DisplayName, found.State
	row.ManagementGroup = parentOf(ctx, env, row.ID, place.ManagementGroup)
	return row, nil
}
