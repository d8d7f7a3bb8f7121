package diagnose

import (
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/azure"
)

// role is a built-in role, by the part of its definition that matters here.
// https://learn.microsoft.com/azure/role-based-access-control/built-in-roles
type role struct {
	name string
	// own is what the role is meant for. A role is never recommended for one of its extras alone.
	own    azure.Permission
	extras []string
}

// Most contributor roles carry these, so that they can deploy.
var deploymentActions = []string{"Microsoft.Authorization/*/read", "Microsoft.Resources/deployments/*", "Microsoft.Resources/subscriptions/resourceGroups/read"}

func actions(patterns ...string) azure.Permission { return azure.Permission{Actions: patterns} }

func dataActions(patterns ...string) azure.Permission { return azure.Permission{DataActions: patterns} }

// builtIn is sorted from the least privileged role to the most.
var builtIn = []role{
	{"Template Spec Reader", actions("Microsoft.Resources/templateSpecs/*/read"), nil},
	{"AcrPull", actions("Microsoft.ContainerRegistry/registries/pull/read"), nil},
	{"Container Registry Repository Reader", dataActions("Microsoft.ContainerRegistry/registries/repositories/*/read"), nil},
	{"Container Registry Repository Writer", dataActions("Microsoft.ContainerRegistry/registries/repositories/*/write"), nil},
	{"Key Vault Secrets User", dataActions(azure.ReadSecretAction, "Microsoft.KeyVault/vaults/secrets/readMetadata/action"), nil},
	{"Key Vault Secrets Officer", dataActions("Microsoft.KeyVault/vaults/secrets/*"), nil},
	{"Management Group Reader", actions("Microsoft.Management/managementGroups/read", "Microsoft.Management/managementGroups/subscriptions/read"), nil},
	{"Reader", actions("*/read"), nil},
	{"Managed Identity Operator", actions("Microsoft.ManagedIdentity/userAssignedIdentities/assign/action"),
		append([]string{"Microsoft.ManagedIdentity/userAssignedIdentities/read"}, deploymentActions...)},
	{"Tag Contributor", actions("Microsoft.Resources/tags/*"), deploymentActions},
	{"Template Spec Contributor", actions("Microsoft.Resources/templateSpecs/*"), deploymentActions},
	{"Managed Identity Contributor", actions(
		"Microsoft.ManagedIdentity/userAssignedIdentities/read", "Microsoft.ManagedIdentity/userAssignedIdentities/write",
		"Microsoft.ManagedIdentity/userAssignedIdentities/delete", "Microsoft.ManagedIdentity/userAssignedIdentities/federatedIdentityCredentials/*"), deploymentActions},
	{"Azure Container Instances Contributor Role", actions("Microsoft.ContainerInstance/containerGroups/*"), deploymentActions},
	{"Cost Management Contributor", actions("Microsoft.Consumption/*"), []string{"Microsoft.Resources/subscriptions/read", "Microsoft.Resources/subscriptions/resourceGroups/read"}},
	{"Management Group Contributor", actions("Microsoft.Management/managementGroups/write", "Microsoft.Management/managementGroups/delete",
		"Microsoft.Management/managementGroups/subscriptions/*"), []string{"Microsoft.Management/managementGroups/read", "Microsoft.Authorization/*/read"}},
	{"Locks Contributor", actions("Microsoft.Authorization/locks/*"), nil},
	{"Azure Deployment Stack Contributor", actions("Microsoft.Resources/deploymentStacks/write", "Microsoft.Resources/deploymentStacks/validate/action"),
		append([]string{"Microsoft.Resources/deploymentStacks/read"}, deploymentActions...)},
	{"Azure Deployment Stack Owner", actions("Microsoft.Resources/deploymentStacks/*"), deploymentActions},
	{"Container Registry Data Importer and Data Reader", actions("Microsoft.ContainerRegistry/registries/importImage/action"),
		[]string{"Microsoft.ContainerRegistry/registries/read", "Microsoft.ContainerRegistry/registries/pull/read"}},
	{"Container Registry Tasks Contributor", actions("Microsoft.ContainerRegistry/registries/scheduleRun/action",
		"Microsoft.ContainerRegistry/registries/listBuildSourceUploadUrl/action", "Microsoft.ContainerRegistry/registries/runs/*"),
		[]string{"Microsoft.ContainerRegistry/registries/read"}},
	{"Key Vault Contributor", actions("Microsoft.KeyVault/vaults/*"), deploymentActions},
	{"Log Analytics Contributor", actions("Microsoft.OperationalInsights/*", "Microsoft.Insights/diagnosticSettings/*"), append([]string{"*/read"}, deploymentActions...)},
	{"Storage Account Contributor", actions("Microsoft.Storage/storageAccounts/*"), deploymentActions},
	{"Network Contributor", actions("Microsoft.Network/*"), deploymentActions},
	{"Role Based Access Control Administrator",
		actions("Microsoft.Authorization/roleAssignments/write", "Microsoft.Authorization/roleAssignments/delete"), []string{"*/read"}},
	{"Resource Policy Contributor", actions("Microsoft.Authorization/policyAssignments/*", "Microsoft.Authorization/policyDefinitions/*",
		"Microsoft.Authorization/policyExemptions/*", "Microsoft.Authorization/policySetDefinitions/*"), []string{"*/read"}},
	{"Contributor", azure.Permission{Actions: []string{"*"}, NotActions: []string{
		"Microsoft.Authorization/*/write", "Microsoft.Authorization/*/delete", "Microsoft.Authorization/elevateAccess/action",
		"Microsoft.Blueprint/blueprintAssignments/*", "Microsoft.Resources/deploymentStacks/manageDenySetting/action",
		"Microsoft.Subscription/cancel/action", "Microsoft.Subscription/enable/action",
	}}, nil},
	{"User Access Administrator", actions("Microsoft.Authorization/*"), []string{"*/read"}},
	{"Owner", actions("*"), nil},
}

func (r role) isFor(action string) bool {
	return azure.Permissions{r.own}.Allow(action, isDataAction(action))
}

func (r role) allows(action string) bool {
	return r.isFor(action) || !isDataAction(action) && azure.Permissions{actions(r.extras...)}.Allow(action, false)
}

func isDataAction(action string) bool {
	return azure.Permissions{dataActions(
		"Microsoft.KeyVault/vaults/secrets/*/action", "Microsoft.ContainerRegistry/registries/repositories/*",
	)}.Allow(action, true)
}

// smallestRole gives the place in builtIn of the first role that is meant for an action.
func smallestRole(action string) int {
	data := isDataAction(action)
	return slices.IndexFunc(builtIn, func(r role) bool { return azure.Permissions{r.own}.Allow(action, data) })
}

// billingRole names the billing role that creates subscriptions, and gives its GUID if it can be assigned by API.
// https://learn.microsoft.com/azure/cost-management-billing/manage/assign-roles-azure-service-principals
func billingRole(scope string) (name, guid string) {
	switch key := azure.IDKey(scope); {
	case strings.Contains(key, "/enrollmentaccounts/"):
		return "SubscriptionCreator", "a0bcee42-bf30-4d1b-926a-48d21664ef71"
	case strings.Contains(key, "/customers/"):
		return "Admin Agent", ""
	default:
		return "Azure subscription creator", "30000000-aaaa-bbbb-cccc-100000000006"
	}
}
