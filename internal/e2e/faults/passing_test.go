package faults_test

import (
	"testing"

	"github.com/azvend/azvend/internal/sandbox"
)

func TestAFaultThatPassesIsRiddenOut(t *testing.T) {
	newGroup := vending(enrollment, "resourceGroups: {rg: }")
	for _, c := range []struct {
		manifest, to  string
		status        int
		code, message string
	}{
		{newGroup, putGroup, 403, "AuthorizationFailed", "The client does not have authorization."},
		{newGroup, putGroup, 404, "SubscriptionNotFound", "The subscription could not be found."},
		{aGroup, putGroup, 429, "SubscriptionRequestsThrottled", "Too many requests."},
		{aGroup, putGroup, 429, "RetryableErrorDueToAnotherOperation", "Another operation is in progress."},
		{aGroup, putGroup, 503, "ServiceUnavailable", "Try again."},
		{aSubscription, putAlias, 429, "TooManyRequests", "Too many requests for the tenant."},
		{aRole, putRole, 400, "PrincipalNotFound", "The principal does not exist in the directory."},
		{aRole, putRole, 409, "RoleAssignmentExists", "The role assignment already exists."},
		{vending(enrollment, "roles: {team: {principal: "+team+", role: Reader}}"), putRole, 400, "RoleAssignmentScopeNotAssignableToRoleDefinition", "Not at this scope."},
		{adopting("providers: {Microsoft.Batch: }"), `^POST .*/register\?`, 409, "ConflictingConcurrentWriteNotAllowed", "Another write is under way."},
		{aCredential, `^PUT .*/userAssignedIdentities/`, 409, "MissingSubscriptionRegistration", "The subscription is not registered to use namespace 'Microsoft.ManagedIdentity'."},
		{aCredential, `^PUT .*/federatedIdentityCredentials/`, 409, "ConcurrentFederatedIdentityCredentialsWritesForSingleManagedIdentity", "Too many writes."},
		{aDeployment, putDeployment, 409, "DeploymentActive", "The previous deployment is still active."},
		{deploying("spec: network@1.0.0", "stack: true"), `^PUT .*/deploymentStacks/`, 409, "DeploymentStackInNonTerminalState", "It is already in a non-terminal state 'Deploying'."},
		{anAgent, putContainer, 400, "InaccessibleImage", "The image 'i' in container group 'g' is not accessible."},
		{aContainer, putContainer, 409, "ServiceAssociationLinkNotReady", "Network is not ready for container group 'g'."},
		{aContainer, putContainer, 409, "ServiceUnavailable", "The requested resource is not available in the location 'westeurope' at this moment."},
		{aContainer, putContainer, 409, "ContainerGroupTransitioning", "The container group 'g' is still transitioning."},
		{aContainer, putContainer, 409, "RegistryErrorResponse", "An error response is received from the docker registry."},
		{anAgent, `^GET .*/distributedtask/pools`, 429, "TF400733", "The request has been canceled."},
	} {
		t.Run(c.code, func(t *testing.T) {
			inScene(t, sandbox.Instant, func(s *scene) {
				twice := refusal(c.to, c.status, c.code, c.message)
				twice.times = 2
				met := s.inject(twice)
				if s.Do("apply", c.manifest).Exits(0); met.Load() == 0 {
					s.t.Error("the fault was never met")
				}
			})
		})
	}
}
