package sandbox

import "strings"

const ownerRole = "8e3af657-a8ff-443c-a75c-2fe8c4bcb635"

// commonActions are those that most service roles have besides their own.
const commonActions = " Authorization/*/read Resources/deployments/* Resources/subscriptions/resourceGroups/read Insights/alertRules/* Support/* "

// builtInRoles are the ones that landing zones, template libraries and CI agents meet. Actions that
// nothing here checks may be left out. https://learn.microsoft.com/azure/role-based-access-control/built-in-roles
var builtInRoles = []*role{
	builtIn(ownerRole, "Owner", "*"),
	builtIn("b24988ac-6180-42a0-ab88-20f7382dd24c", "Contributor", `* -Authorization/*/Delete -Authorization/*/Write
		-Authorization/elevateAccess/Action -Blueprint/blueprintAssignments/write -Blueprint/blueprintAssignments/delete
		-Compute/galleries/share/action -Purview/consents/write -Purview/consents/delete
		-Resources/deploymentStacks/manageDenySetting/action -Subscription/cancel/action -Subscription/enable/action`),
	builtIn("acdd72a7-3385-48ef-bd42-f606fba81ae7", "Reader", "*/read"),
	builtIn("18d7d88d-d35e-4fb5-a5c3-7773c20a72d9", "User Access Administrator", "*/read Authorization/* Support/*"),
	builtIn("f58310d9-a9f6-439a-9e8d-f62e7b41a168", "Role Based Access Control Administrator",
		"Authorization/roleAssignments/write Authorization/roleAssignments/delete */read Support/*"),
	builtIn("5d58bcaf-24a5-4b20-bdb6-eed9f69fbe4c", "Management Group Contributor", `Management/managementGroups/delete
		Management/managementGroups/read Management/managementGroups/write Management/managementGroups/subscriptions/delete
		Management/managementGroups/subscriptions/write Management/managementGroups/subscriptions/read Authorization/*/read`),
	builtIn("ac63b705-f282-497d-ac71-919bf39d939d", "Management Group Reader",
		"Management/managementGroups/read Management/managementGroups/subscriptions/read Authorization/*/read"),
	builtIn("36243c78-bf99-498c-9df9-86d9f8d28608", "Resource Policy Contributor", `*/read Authorization/policyassignments/*
		Authorization/policydefinitions/* Authorization/policyexemptions/* Authorization/policysetdefinitions/* PolicyInsights/*
		Resources/deployments/* Support/*`),
	builtIn("28bf596f-4eb7-45ce-b5bc-6cf482fec137", "Locks Contributor", "Authorization/locks/read Authorization/locks/write Authorization/locks/delete"),
	builtIn("4a9ae827-6dc8-4573-8ac7-8239d42aa03f", "Tag Contributor",
		"Resources/tags/* Resources/subscriptions/resourceGroups/resources/read Resources/subscriptions/resources/read"+commonActions),
	builtIn("434105ed-43f6-45c7-a02f-909b2ba83430", "Cost Management Contributor", `Consumption/* CostManagement/*
		Resources/subscriptions/read Resources/subscriptions/resourceGroups/read Management/managementGroups/read Support/*`),
	builtIn("72fafb9e-0641-4937-9268-a91bfd8191a3", "Cost Management Reader", `Consumption/*/read CostManagement/*/read
		Resources/subscriptions/read Resources/subscriptions/resourceGroups/read Management/managementGroups/read Support/*`),
	builtIn("fa23ad8b-c56e-40d8-ac0c-ce449e1d2c64", "Billing Reader",
		"Authorization/*/read Billing/*/read Commerce/*/read Consumption/*/read CostManagement/*/read Management/managementGroups/read Support/*"),
	builtIn("39bc4728-0917-49c7-9d2c-d95423bc2eb4", "Security Reader",
		"Authorization/*/read Security/*/read Resources/deployments/*/read Resources/subscriptions/resourceGroups/read Management/managementGroups/read"),

	builtIn("392ae280-861d-42bd-9ea5-08ee6d83b80e", "Template Spec Reader", "Resources/templateSpecs/*/read"),
	builtIn("1c9b6475-caf0-4164-b5a1-2142a7116f4b", "Template Spec Contributor",
		"Resources/templateSpecs/* Authorization/*/read Resources/deployments/* Resources/subscriptions/resourceGroups/read"),
	builtIn("bf7f8882-3383-422a-806a-6526c631a88a", "Azure Deployment Stack Contributor", `Resources/deploymentStacks/write
		Resources/deploymentStacks/read Resources/deploymentStacks/validate/action Resources/deploymentStacks/exportTemplate/action`+commonActions),
	builtIn("adb29209-aa1d-457b-a786-c913953d2891", "Azure Deployment Stack Owner", "Resources/deploymentStacks/*"+commonActions),

	builtIn("4d97b98b-1d4f-4787-a291-c67834d212e7", "Network Contributor", "Network/*"+commonActions),
	builtIn("b12aa53e-6015-4669-85d0-8515ebb3ae7f", "Private DNS Zone Contributor",
		"Network/privateDnsZones/* Network/virtualNetworks/read Network/virtualNetworks/join/action"+commonActions),
	builtIn("9980e02c-c2be-4d73-94e8-173b1dc7cf3c", "Virtual Machine Contributor",
		"Compute/virtualMachines/* Compute/disks/* Network/networkInterfaces/* Network/virtualNetworks/read Network/virtualNetworks/subnets/join/action"+commonActions),
	builtIn("f1a07417-d97a-45cb-824c-7a7467783830", "Managed Identity Operator",
		"ManagedIdentity/userAssignedIdentities/*/read ManagedIdentity/userAssignedIdentities/*/assign/action"+commonActions),
	builtIn("e40ec5ca-96e0-45a2-b4ff-59039f2c2b59", "Managed Identity Contributor", `ManagedIdentity/userAssignedIdentities/read
		ManagedIdentity/userAssignedIdentities/write ManagedIdentity/userAssignedIdentities/delete
		ManagedIdentity/userAssignedIdentities/federatedIdentityCredentials/read
		ManagedIdentity/userAssignedIdentities/federatedIdentityCredentials/write
		ManagedIdentity/userAssignedIdentities/federatedIdentityCredentials/delete`+commonActions),
	builtIn("5d977122-f97e-4b4d-a52f-6b43003ddb4d", "Azure Container Instances Contributor Role", "ContainerInstance/containerGroups/*"+commonActions),

	builtIn("7f951dda-4ed3-4680-a7ca-43fe172d538d", "AcrPull", "ContainerRegistry/registries/pull/read"),
	builtIn("8311e382-0749-4cb8-b61a-304f252e45ec", "AcrPush", "ContainerRegistry/registries/pull/read ContainerRegistry/registries/push/write"),
	builtIn("c2f4ef07-c644-48eb-af81-4b1b4947fb11", "AcrDelete", "ContainerRegistry/registries/artifacts/delete"),
	builtIn("b93aa761-3e63-49ed-ac28-beffa264f7ac", "Container Registry Repository Reader",
		"+ContainerRegistry/registries/repositories/metadata/read +ContainerRegistry/registries/repositories/content/read"),
	builtIn("2a1e307c-b015-4ebd-883e-5b7698a07328", "Container Registry Repository Writer", `
		+ContainerRegistry/registries/repositories/metadata/read +ContainerRegistry/registries/repositories/content/read
		+ContainerRegistry/registries/repositories/metadata/write +ContainerRegistry/registries/repositories/content/write`),
	builtIn("2efddaa5-3f1f-4df3-97df-af3f13818f4c", "Container Registry Repository Contributor",
		"+ContainerRegistry/registries/repositories/metadata/* +ContainerRegistry/registries/repositories/content/*"),
	builtIn("bfdb9389-c9a5-478a-bb2f-ba9ca092c3c7", "Container Registry Repository Catalog Lister", "+ContainerRegistry/registries/catalog/read"),
	builtIn("577a9874-89fd-4f24-9dbd-b5034d0ad23a", "Container Registry Data Importer and Data Reader", `
		ContainerRegistry/registries/importImage/action ContainerRegistry/registries/read ContainerRegistry/registries/pull/read
		+ContainerRegistry/registries/repositories/metadata/read +ContainerRegistry/registries/repositories/content/read
		+ContainerRegistry/registries/catalog/read`),
	builtIn("fb382eab-e894-4461-af04-94435c366c3f", "Container Registry Tasks Contributor", `ContainerRegistry/registries/read
		ContainerRegistry/registries/agentpools/* ContainerRegistry/registries/tasks/* ContainerRegistry/registries/taskruns/*
		ContainerRegistry/registries/runs/* ContainerRegistry/registries/scheduleRun/action
		ContainerRegistry/registries/listBuildSourceUploadUrl/action Resources/deployments/* Resources/subscriptions/resourceGroups/read`),

	builtIn("f25e0fa2-a7c8-4377-a976-54943a77a395", "Key Vault Contributor", "KeyVault/* -KeyVault/locations/deletedVaults/purge/action"+commonActions),
	builtIn("00482a5a-887f-4fb3-b363-3b7fe8e74483", "Key Vault Administrator", "KeyVault/vaults/*/read +KeyVault/vaults/*"+commonActions),
	builtIn("21090545-7ca7-4776-b22c-e363652d74d2", "Key Vault Reader",
		"KeyVault/vaults/*/read +KeyVault/vaults/*/read +KeyVault/vaults/secrets/readMetadata/action"+commonActions),
	builtIn("b86a8fe4-44ce-4948-aee5-eccb2c155cd7", "Key Vault Secrets Officer", "KeyVault/vaults/*/read +KeyVault/vaults/secrets/*"+commonActions),
	builtIn("4633458b-17de-408a-b874-0445c86b69e6", "Key Vault Secrets User",
		"+KeyVault/vaults/secrets/getSecret/action +KeyVault/vaults/secrets/readMetadata/action"),

	builtIn("92aaf0da-9dab-42b6-94a3-d43ce8d16293", "Log Analytics Contributor",
		"*/read OperationalInsights/* OperationsManagement/* Insights/diagnosticSettings/* Storage/storageAccounts/listKeys/action"+commonActions),
	builtIn("73c42c96-874c-492b-b04d-ab87d138a893", "Log Analytics Reader", `*/read OperationalInsights/workspaces/analytics/query/action
		OperationalInsights/workspaces/search/action Support/* -OperationalInsights/workspaces/sharedKeys/read`),
	builtIn("749f88d5-cbae-40b8-bcfc-e573ddc772fa", "Monitoring Contributor", "*/read Insights/* OperationalInsights/workspaces/write OperationalInsights/workspaces/sharedKeys/action"+commonActions),
	builtIn("43d0d8ad-25c7-4714-9337-8ba259a9fe05", "Monitoring Reader", "*/read OperationalInsights/workspaces/search/action Support/*"),

	builtIn("17d1049b-9a84-46fb-8f53-869881c3d3ab", "Storage Account Contributor", "Storage/storageAccounts/* Insights/diagnosticSettings/*"+commonActions),
	builtIn("b7e6dc6d-f1e8-4753-8033-0f276bb0955b", "Storage Blob Data Owner",
		"Storage/storageAccounts/blobServices/containers/* +Storage/storageAccounts/blobServices/containers/blobs/*"),
	builtIn("ba92f5b4-2d11-453d-a403-e96b0029c9fe", "Storage Blob Data Contributor", `Storage/storageAccounts/blobServices/containers/read
		Storage/storageAccounts/blobServices/containers/write Storage/storageAccounts/blobServices/containers/delete
		+Storage/storageAccounts/blobServices/containers/blobs/read +Storage/storageAccounts/blobServices/containers/blobs/write
		+Storage/storageAccounts/blobServices/containers/blobs/delete +Storage/storageAccounts/blobServices/containers/blobs/add/action`),
	builtIn("2a2b9908-6ea1-4ae2-8e65-a410df84e7d1", "Storage Blob Data Reader",
		"Storage/storageAccounts/blobServices/containers/read +Storage/storageAccounts/blobServices/containers/blobs/read"),
}

// builtIn reads a list of actions without their "Microsoft.". A "-" marks a notAction and a "+" a dataAction.
func builtIn(guid, name, actions string) *role {
	var p permission
	for action := range strings.FieldsSeq(actions) {
		switch action[0] {
		case '*':
			p.Actions = append(p.Actions, action)
		case '-':
			p.NotActions = append(p.NotActions, "Microsoft."+action[1:])
		case '+':
			p.DataActions = append(p.DataActions, "Microsoft."+action[1:])
		default:
			p.Actions = append(p.Actions, "Microsoft."+action)
		}
	}
	return &role{guid: guid, name: name, permissions: []permission{p}}
}
