package removal

import (
	"fmt"
	"strings"

	"github.com/azvend/azvend/internal/sandbox"
)

// The IDs that most tests share.
const (
	hubID    = "/subscriptions/" + sandbox.SubscriptionID
	appID    = hubID + "/resourceGroups/rg-app"
	sharedID = hubID + "/resourceGroups/rg-shared"

	accounts        = "/providers/Microsoft.Storage/storageAccounts/"
	budgets         = "/providers/Microsoft.Consumption/budgets/"
	containerGroups = "/providers/Microsoft.ContainerInstance/containerGroups/"
	credentials     = "/federatedIdentityCredentials/"
	identities      = "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/"
	locks           = "/providers/Microsoft.Authorization/locks/"
	networks        = "/providers/Microsoft.Network/virtualNetworks/"
	records         = "/providers/Microsoft.Resources/deployments/"
	roles           = "/providers/Microsoft.Authorization/roleAssignments/"
	stacks          = "/providers/Microsoft.Resources/deploymentStacks/"
)

// Lines of a subscription's entry, and parts of lines.
const (
	appGroup    = "resourceGroups: {rg-app: }"
	appIdentity = "identities: {id-app: {resourceGroup: rg-app}}"
	appStack    = "deployments: {data: {template: data.json, resourceGroup: rg-app, stack: true}}"
	appPlain    = "deployments: {data: {template: data.json, resourceGroup: rg-app}}"
	appBudget   = "budgets: {monthly: {amount: 10, resourceGroup: rg-app}}"
	appRole     = "roles: {readers: {" + reader + ", resourceGroup: rg-app}}"
	appWeb      = "agents: {web: {resourceGroup: rg-app, " + webImage + "}}"
	appTrust    = "identities: {id-app: {resourceGroup: rg-app, federatedCredentials: {main: " + trust + "}}}"

	billing  = `billingScope: {account: "1234567", enrollmentAccount: "7654321"}`
	reader   = "principal: 99999999-0000-0000-0000-000000000001, principalType: Group, role: Reader"
	trust    = "{github: {repository: contoso/app, branch: main}}"
	webImage = "image: mcr.microsoft.com/azuredocs/aci-helloworld:1"
)

const header = "version: 1\nname: estate\nlocation: westeurope\n"

func manifest(entries ...string) string {
	return header + "subscriptions:\n" + strings.Join(entries, "")
}

func entry(key string, lines ...string) string {
	return "  " + key + ":\n    " + strings.Join(lines, "\n    ") + "\n"
}

// adopted gives the entry of the subscription with that resource ID.
func adopted(key, id string, lines ...string) string {
	return entry(key, append([]string{"id: " + guid(id)}, lines...)...)
}

func vended(key string, lines ...string) string {
	return entry(key, append([]string{"alias: " + key, billing}, lines...)...)
}

func hub(lines ...string) string { return adopted("hub", hubID, lines...) }

// inHub gives a manifest with just the built-in subscription.
func inHub(lines ...string) string { return manifest(hub(lines...)) }

func guid(subscriptionID string) string { return strings.TrimPrefix(subscriptionID, "/subscriptions/") }

// pooled gives a set of Azure DevOps agents in rg-app, which need appIdentity.
func pooled(count, imageTag int) string {
	return fmt.Sprintf("agents: {build: {resourceGroup: rg-app, identity: id-app, count: %d, image: 'contoso.azurecr.io/ci/azure-devops-agent:%d', "+
		"registry: %s/providers/Microsoft.ContainerRegistry/registries/contoso, azureDevOps: {organization: contoso, pool: app}}}", count, imageTag, sharedID)
}

func templateOf(schema string, resources ...string) string {
	return fmt.Sprintf(`{"$schema": "https://schema.management.azure.com/schemas/%s.json#", "contentVersion": "1.0.0.0", "resources": [%s]}`,
		schema, strings.Join(resources, ", "))
}

func groupTemplate(resources ...string) string {
	return templateOf("2019-04-01/deploymentTemplate", resources...)
}

func subscriptionTemplate(resources ...string) string {
	return templateOf("2018-05-01/subscriptionDeploymentTemplate", resources...)
}

// resource gives a template's resource. Each of more is a JSON member.
func resource(resourceType, apiVersion, name string, more ...string) string {
	return fmt.Sprintf(`{"type": %q, "apiVersion": %q, "name": %q, %s}`, resourceType, apiVersion, name, strings.Join(more, ", "))
}

const (
	located     = `"location": "westeurope"`
	accountBody = located + `, "kind": "StorageV2", "sku": {"name": "Standard_LRS"}`
	theirLock   = `"properties": {"level": "CanNotDelete"}`
)

func account(name string) string {
	return resource("Microsoft.Storage/storageAccounts", "2023-01-01", name, accountBody)
}

func group(name string) string {
	return resource("Microsoft.Resources/resourceGroups", "2023-07-01", name, located)
}

func identity(name string, more ...string) string {
	return resource("Microsoft.ManagedIdentity/userAssignedIdentities", "2023-01-31", name, append(more, located)...)
}

// network gives the virtual network vnet, with its subnets inline.
func network(subnets ...string) string {
	var listed []string
	for i, name := range subnets {
		listed = append(listed, fmt.Sprintf(`{"name": %q, "properties": {"addressPrefix": "10.0.%d.0/24"}}`, name, i))
	}
	return resource("Microsoft.Network/virtualNetworks", "2024-05-01", "vnet", located,
		`"properties": {"addressSpace": {"addressPrefixes": ["10.0.0.0/16"]}, "subnets": [`+strings.Join(listed, ", ")+`]}`)
}

const theirSubnet = `"properties": {"addressPrefix": "10.0.200.0/24"}`

// theirStack gives the members of a stack that someone else deploys, which holds the account sttheirs.
func theirStack(action string) string {
	return fmt.Sprintf(`"properties": {"template": %s, "actionOnUnmanage": {"resources": %q}, "denySettings": {"mode": "none"}}`,
		groupTemplate(account("sttheirs")), action)
}
