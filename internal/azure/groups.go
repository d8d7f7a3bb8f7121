package azure

import (
	"context"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"
)

const (
	groupVersion = "2022-09-01"
	// GroupType is the resource type of a resource group.
	GroupType = "Microsoft.Resources/resourceGroups"
	// TagsType is that of the resource which holds another's tags.
	TagsType = "Microsoft.Resources/tags"
)

// Tracked is what a resource group and every resource with a location have in common.
type Tracked struct {
	ID, Name, Location string
	// ManagedBy is the ID of the resource that made this one for its own use.
	ManagedBy  string
	Tags       map[string]string
	Properties struct{ ProvisioningState string }
}

// Groups lists a subscription's resource groups.
func (c *Client) Groups(ctx context.Context, subscription string) ([]Tracked, error) {
	return List[Tracked](ctx, c, SubscriptionScope(subscription)+"/resourcegroups", groupVersion)
}

// Group reads a resource group, and gives nil if it is absent.
func (c *Client) Group(ctx context.Context, id string) (*Tracked, error) {
	return Find[Tracked](ctx, c, id, groupVersion)
}

// PutGroup makes a resource group. On one that exists, it replaces all the tags.
func (c *Client) PutGroup(ctx context.Context, id, location string, tags map[string]string) error {
	_, err := Send[struct{}](ctx, c, http.MethodPut, id, groupVersion, armresources.ResourceGroup{Location: &location, Tags: wireTags(tags)})
	return err
}

// DeleteGroup removes a resource group with all that is in it.
func (c *Client) DeleteGroup(ctx context.Context, id string) error {
	return Delete(ctx, c, id, groupVersion, Wait{For: "the resource group to be deleted"})
}

// Contents lists the resources in a resource group or a subscription, without their children.
func (c *Client) Contents(ctx context.Context, scope string) ([]Tracked, error) {
	return List[Tracked](ctx, c, scope+"/resources", groupVersion)
}

// ContentsOfType is Contents for one type of resource.
func (c *Client) ContentsOfType(ctx context.Context, scope, resourceType string) ([]Tracked, error) {
	return List[Tracked](ctx, c, scope+"/resources", groupVersion, "$filter", "resourceType eq '"+resourceType+"'")
}

// Tags reads the tags of a subscription, a group or a resource. One that is absent has none.
func (c *Client) Tags(ctx context.Context, scope string) (map[string]string, error) {
	found, err := Find[enveloped[Tracked]](ctx, c, ResourceID(scope, TagsType, "default"), groupVersion)
	if found == nil {
		return nil, err
	}
	return found.Properties.Tags, nil
}

// MergeTags sets tags on a subscription, a group or a resource, and leaves its others alone.
func (c *Client) MergeTags(ctx context.Context, scope string, tags map[string]string) error {
	return c.patchTags(ctx, scope, armresources.TagsPatchOperationMerge, tags)
}

// DeleteTags removes the tags that have those names and values.
func (c *Client) DeleteTags(ctx context.Context, scope string, tags map[string]string) error {
	return c.patchTags(ctx, scope, armresources.TagsPatchOperationDelete, tags)
}

func (c *Client) patchTags(ctx context.Context, scope string, operation armresources.TagsPatchOperation, tags map[string]string) error {
	body := armresources.TagsPatchResource{Operation: &operation, Properties: &armresources.Tags{Tags: wireTags(tags)}}
	poller, err := Begin[struct{}](ctx, c, http.MethodPatch, ResourceID(scope, TagsType, "default"), groupVersion, body)
	if err == nil && !poller.Done() {
		_, err = Await(ctx, Wait{For: "the tags to be written"}, poller)
	}
	return err
}

func wireTags(tags map[string]string) map[string]*string {
	wire := make(map[string]*string, len(tags))
	for name, text := range tags {
		wire[name] = &text
	}
	return wire
}
