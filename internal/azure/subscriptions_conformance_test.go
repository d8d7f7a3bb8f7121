//go:build conformance

package azure_test

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/azure"
)

func TestConformanceRecordedSubscriptionsAreRead(t *testing.T) {
	var states []string
	ctx := azure.AllowWrites(t.Context())
	for _, e := range readRecording(t, "subscriptions/recorded-exchanges.json") {
		address := pathOf(t, e.URL)
		client, name := replaying(t, []recorded{e}).client(t), path.Base(address)
		var alias azure.Alias
		var err error
		switch isAlias := strings.Contains(address, "/aliases/"); {
		case isAlias && e.Method == http.MethodPut:
			alias, err = client.CreateAlias(ctx, name, azure.AliasRequest{})
			states = append(states, alias.ProvisioningState)
		case isAlias && e.Method == http.MethodGet:
			found, err := client.FindAlias(ctx, name)
			must(t, err)
			states = append(states, found.ProvisioningState)
		case e.Method == http.MethodGet:
			found, err := client.Subscription(ctx, name)
			must(t, err)
			if found.ID != name || found.DisplayName == "" || found.Cancelled() == (found.State == "Enabled") {
				t.Errorf("%s was read as %+v", e.Body, found)
			}
			states = append(states, found.State)
		case name == "rename":
			err = client.RenameSubscription(ctx, strings.Split(address, "/")[2], "New")
		case name == "cancel":
			err = client.CancelSubscription(azure.PermitRemoval(ctx, []string{"/subscriptions/" + strings.Split(address, "/")[2]}), strings.Split(address, "/")[2], false)
		}
		must(t, err)
	}
	if want := []string{"Accepted", "Succeeded", "Enabled", "Warned", "Enabled"}; !slices.Equal(states[:len(want)], want) {
		t.Errorf("the states read were %q", states)
	}
}

func TestConformanceRecordedPlacementIsRead(t *testing.T) {
	exchanges := readRecording(t, "subscriptions/recorded-exchanges.json")
	placement := exchanges[slices.IndexFunc(exchanges, func(e recorded) bool { return strings.Contains(e.URL, "/managementGroups/") })]
	// A GET answers with the same body as the recorded PUT.
	placement.Method, placement.Status = http.MethodGet, http.StatusOK
	for group, want := range map[string]bool{"testcligroup": true, "other": false} {
		placed, err := replaying(t, []recorded{placement}).client(t).IsPlacedIn(t.Context(), path.Base(pathOf(t, placement.URL)), group)
		if must(t, err); placed != want {
			t.Errorf("placed in %s: got %v from %s", group, placed, placement.Body)
		}
	}
}
