package azure

import (
	"context"
	"encoding/json"
	"strings"
)

// Inline is a property that lists a resource's children, so that a PUT deletes those that it leaves out.
// https://learn.microsoft.com/azure/azure-resource-manager/templates/deployment-modes
type Inline struct {
	Property string
	// KeptSince is the API version from which a PUT with no such property keeps the children.
	KeptSince string
}

var inlines = map[string]Inline{
	// https://github.com/nuonco/nuon/pull/1666
	"microsoft.network/virtualnetworks":       {"subnets", "2023-09-01"},
	"microsoft.network/networksecuritygroups": {Property: "securityRules"},
	"microsoft.network/routetables":           {Property: "routes"},
}

// InlineOf gives zero for a type that is not known to have one.
func InlineOf(resourceType string) Inline { return inlines[strings.ToLower(resourceType)] }

// InlineChildren gives the IDs of the children that a resource lists in its Inline. One that is absent has none.
func (c *Client) InlineChildren(ctx context.Context, resourceID string) ([]string, error) {
	id, _ := ParseID(resourceID)
	property := InlineOf(id.Type).Property
	if property == "" {
		return nil, nil
	}
	found, err := Find[enveloped[map[string]json.RawMessage]](ctx, c, resourceID, networkVersion)
	if found == nil || found.Properties[property] == nil {
		return nil, err
	}
	var children []struct{ Name string }
	err = json.Unmarshal(found.Properties[property], &children)
	ids := make([]string, len(children))
	for i, child := range children {
		ids[i] = resourceID + "/" + property + "/" + child.Name
	}
	return ids, err
}
