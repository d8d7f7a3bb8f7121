package faults_test

import (
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/problem"
)

// refusedGroup is a refusal of a container group that no check could have foreseen.
func refusedGroup(status int, code, message string, cause problem.Cause, at, fix string) fault {
	return fault{code, aContainer, answering(putContainer, status, code, message), cause, at, message, fix, onWrite}
}

var agentFaults = []fault{
	{"no such tag", pooled(devOpsImage+"9", "contoso", "builds"), nil, problem.Image, "image:", "does not exist", "correct the tag", preflight},
	{"no such subnet", running(publicImage, "subnet: "+network+"/subnets/agent"), nil, problem.NotFound, "subnet:", "no subnet agent", "dependsOn", preflight},
	{"a subnet that is not delegated", running(publicImage, "subnet: "+network+"/subnets/plain"), nil, problem.Network, "subnet:", "delegat", "Microsoft.ContainerInstance", preflight},
	{"too few cores", running(publicImage, "count: 20"), func(s *scene) { s.SetCoreQuota(10) }, problem.Quota, "count:", "StandardCores", "lower count", preflight},
	{"no such secret", strings.Replace(runners(), "name: github-app-key", "name: absent", 1), nil, problem.NotFound, "name: absent", "SecretNotFound", "secret's name", preflight},
	{"no such organisation", pooled(devOpsImage, "contosa", "builds"), nil, problem.NotFound, "organization:", "contosa", "organisation's URL", preflight},
	{"a hosted pool", pooled(devOpsImage, "contoso", "Azure Pipelines"), nil, problem.Registration, "pool:", "hosted by Microsoft", "another pool", preflight},
	{"no such runner group", runners("  group: absent"), nil, problem.Registration, "group: absent", "no runner group", "Default", preflight},
	{"a sign-in page for a token", pooled(devOpsImage, "contoso", "builds\n          token: ${secrets.appKey}"), func(s *scene) {
		s.inject(reply{to: `dev\.azure\.com`, status: 203, body: "<html>Sign in</html>"})
	}, problem.Credentials, "token:", "personal access token", "Agent Pools (read, manage)", preflight},
	{"an App that may not manage runners", runners(), func(s *scene) {
		s.inject(reply{to: `/actions/runners`, status: 403, body: `{"message": "Resource not accessible by integration"}`})
	}, problem.Permission, "url:", "not accessible", "Self-hosted runners: write", preflight},
	{"an agent that crashes", anAgent, func(s *scene) { s.CrashImage(devOpsImage, "cannot reach dev.azure.com") },
		problem.Registration, "organization:", "log: cannot reach dev.azure.com", "NAT gateway", onWrite},
	{"no right to add users", anAgent, func(s *scene) {
		s.inject(reply{to: `^POST .*/serviceprincipalentitlements`, status: 200, body: `{"operationResult": {"isSuccess": false, "errors": [{"value":
			"Access Denied: c needs the following permission(s) on the resource Users to perform this action: Add Users"}]}}`})
	}, problem.Permission, "organization:", "Add Users", "Project Collection Administrators", onWrite},

	refusedGroup(400, "InaccessibleImage", "The image 'i' in container group 'g' is not accessible.", problem.Image, "image:", "name and tag"),
	refusedGroup(400, "InvalidImageRegistryIdentity", "The identity is not found in the identity list.", problem.Image, "image:", "user-assigned identity"),
	refusedGroup(400, "AmbiguousImageResitryCredentialType", "Please set exactly one of username or identity", problem.Image, "image:", "either"),
	refusedGroup(400, "InvalidImageRegistryCredentialType", "Identity in 'imageRegistryCredentials' is not supported.", problem.Image, "image:", "password"),
	refusedGroup(409, "RegistryErrorResponse", "An error response is received from the docker registry.", problem.Image, "image:", "your own registry"),
	refusedGroup(400, "OsVersionNotSupported", "The OS version of image 'i' is not supported.", problem.Image, "image:", "amd64"),
	refusedGroup(400, "SubnetMissingRequiredDelegation", "Subnet missing required delegation.", problem.Network, "subnet:", "delegate the subnet"),
	refusedGroup(400, "SubnetDelegationsCannotChangeWhenSubnetUsedByResource", "The subnet is in use.", problem.Network, "subnet:", "holds nothing else"),
	refusedGroup(409, "ServiceAssociationLinkNotReady", "Network is not ready for container group 'g'.", problem.Network, "subnet:", "run again"),
	refusedGroup(400, "ContainerGroupQuotaReached", "The container group quota 'StandardCores' exceeded in region 'westeurope'.", problem.Quota, "count:", "Quotas"),
	refusedGroup(409, "ServiceUnavailable", "The requested resource is not available in the location 'westeurope' at this moment.", problem.Quota, "count:", "capacity"),
	refusedGroup(409, "ContainerGroupTransitioning", "The container group 'g' is still transitioning.", problem.Conflict, "build:", "run again"),
	refusedGroup(400, "InvalidContainerGroupUpdate", "The updates on container group 'g' are invalid.", problem.Conflict, "build:", "destroy the agent"),
	refusedGroup(400, "MissingIpAddressPorts", "The ports in the 'ipAddress' cannot be empty.", problem.Manifest, "build:", "agent's settings"),
	refusedGroup(400, "InvalidOsType", "The 'osType' is invalid.", problem.Manifest, "build:", "agent's settings"),
	refusedGroup(400, "ResourceRequestsNotSpecified", "The requests are required.", problem.Manifest, "build:", "agent's settings"),
	refusedGroup(400, "SpotPriorityContainerGroupNotSupportedForInboundConnectivity", "Spot Priority is not supported.", problem.Manifest, "build:", "agent's settings"),
}

func TestAgentFaults(t *testing.T) { each(t, agentFaults, diagnosed) }
