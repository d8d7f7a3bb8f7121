package azure

import (
	"context"
	"encoding/json"
)

// InlineChildren gives the names of the children that a Microsoft.Network resource lists in one of its properties. One that is absent has none.
func (c *Client) InlineChildren(ctx context.Context, id, property string) ([]string, error) {
	found, err := Find[enveloped[map[string]json.RawMessage]](ctx, c, id, networkVersion)
	if found == nil || found.Properties[property] == nil {
		return nil, err
	}
	var children []struct{ Name string }
	err = json.Unmarshal(found.Properties[property], &children)
	names := make([]string, len(children))
	for i, child := range children {
		names[i] = child.Name
	}
	return names, err
}
