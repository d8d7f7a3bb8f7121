package azure

import (
	"context"
	"net/http"
	"strconv"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

// ContainerGroupType is the resource type of a container group, and the service that its subnet is delegated to.
const ContainerGroupType = "Microsoft.ContainerInstance/containerGroups"

const containerVersion = "2025-09-01"

// ContainerGroups lists the groups of a subscription or a resource group. A resource group that is absent has none.
func (c *Client) ContainerGroups(ctx context.Context, scope string) ([]ContainerGroup, error) {
	groups, err := List[ContainerGroup](ctx, c, Collection(scope, ContainerGroupType), containerVersion)
	if IsNotFound(err) || HasCode(err, "MissingSubscriptionRegistration", "SubscriptionNotRegistered") {
		return nil, nil
	}
	return groups, err
}

// ContainerGroup reads a group with its instance views, and gives nil if it is absent.
func (c *Client) ContainerGroup(ctx context.Context, id string) (*ContainerGroup, error) {
	return Find[ContainerGroup](ctx, c, id, containerVersion)
}

// BeginContainerGroup sends a group, which restarts it even if nothing differs: see WriteOnce.
// https://learn.microsoft.com/azure/container-instances/container-instances-update
func (c *Client) BeginContainerGroup(ctx context.Context, group ContainerGroup) (*runtime.Poller[struct{}], error) {
	id := group.ID
	group.ID = ""
	return Begin[struct{}](ctx, c, http.MethodPut, id, containerVersion, group)
}

// TagContainerGroup replaces all of a group's tags, and restarts nothing.
func (c *Client) TagContainerGroup(ctx context.Context, id string, tags map[string]string) error {
	_, err := Send[struct{}](ctx, c, http.MethodPatch, id, containerVersion, map[string]map[string]string{"tags": tags})
	return err
}

// ControlContainerGroup asks a group to "stop", "start" or "restart". Only a stop is done when it returns.
func (c *Client) ControlContainerGroup(ctx context.Context, id, action string) error {
	_, err := Send[struct{}](ctx, c, http.MethodPost, id+"/"+action, containerVersion, nil)
	return err
}

// DeleteContainerGroup removes a group. One that is already absent is no error.
func (c *Client) DeleteContainerGroup(ctx context.Context, id string) error {
	return Delete(ctx, c, id, containerVersion, Wait{For: "the container group to be deleted"})
}

// ContainerLog gives the last lines that a container wrote.
func (c *Client) ContainerLog(ctx context.Context, groupID, container string, lines int) (string, error) {
	log, err := Get[struct{ Content string }](ctx, c, groupID+"/containers/"+container+"/logs", containerVersion, "tail", strconv.Itoa(lines))
	return log.Content, err
}

// ContainerUsage is one quota of a region, such as ContainerGroups or StandardCores.
type ContainerUsage struct {
	Name                struct{ Value string }
	CurrentValue, Limit float64
}

// ContainerUsages reads a subscription's quotas in a region.
func (c *Client) ContainerUsages(ctx context.Context, subscription, location string) ([]ContainerUsage, error) {
	region := ResourceID(SubscriptionScope(subscription), "Microsoft.ContainerInstance/locations", location)
	return List[ContainerUsage](ctx, c, region+"/usages", containerVersion)
}

// DeleteSubnetLink removes the link that container groups leave on a subnet, which blocks the subnet's deletion.
// The subnet calls it "acisal", and this API "default": https://github.com/Azure/azure-cli/issues/21637
func (c *Client) DeleteSubnetLink(ctx context.Context, subnetID string) error {
	return Delete(ctx, c, SubnetLinkID(subnetID), containerVersion, Wait{For: "the subnet's service association link to be deleted"})
}

// SubnetLinkID is the ID that DeleteSubnetLink deletes.
func SubnetLinkID(subnetID string) string {
	return ResourceID(subnetID, "Microsoft.ContainerInstance/serviceAssociationLinks", "default")
}
