package faults_test

import (
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/azvend/azvend/internal/cli/clitest"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/sandbox"
)

func unreachable(s *scene) {
	next := s.Wire
	s.Wire = clitest.WireFunc(func(request *http.Request) (*http.Response, error) {
		if request.URL.Host == "management.azure.com" {
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		}
		return next.RoundTrip(request)
	})
}

var subscriptionFaults = []fault{
	{"a misspelt key", adopting("resourceGroup: {}"), nil, problem.Manifest, "resourceGroup: {}", "resourceGroup", "resourceGroups", preflight},
	{"a misspelt region", adopting("resourceGroups:", "  rg-new:", "    location: westeurop"), nil, problem.Manifest, "location: westeurop", "no region", "westeurope", preflight},
	{"a wrong client secret", aGroup, func(s *scene) { s.Env["AZURE_CLIENT_SECRET"] = "mistaken" }, problem.Credentials, "", "AADSTS7000215", "secret", preflight},
	{"no route to Azure", aGroup, unreachable, problem.Network, "main:", "management.azure.com", "HTTPS_PROXY", preflight},
	{"no such subscription", strings.Replace(aGroup, "id: 2", "id: 7", 1), nil, problem.NotFound, "id: 7", "SubscriptionNotFound", "check the subscription's ID", preflight},
	{"no such management group", vending(enrollment, "managementGroup: crop"), nil, problem.NotFound, "managementGroup:", "crop", "management-group list", preflight},
	{"no such billing scope", vending(enrollment + "0"), nil, problem.Billing, "billingScope:", "no billing scope", "az billing account list", preflight},
	{"no such role", strings.Replace(aRole, "Reader", "Raeder", 1), nil, problem.NotFound, "role:", "Raeder", "role", preflight},
	{"an edited alias", strings.Replace(aSubscription, "alias: main", "alias: other", 1), func(s *scene) { s.Do("apply", aSubscription).Exits(0) },
		problem.Conflict, "alias:", "second subscription", "put the alias back", preflight},
	{"another manifest's group", aGroup, func(s *scene) { s.Do("apply", strings.Replace(aGroup, "name: faults", "name: other", 1)).Exits(0) },
		problem.Conflict, "rg-new:", `"other"`, "--take-over", preflight},
	{"a deny assignment", aGroup, func(s *scene) {
		s.AddDeny(sandbox.Deny{Name: "frozen", Scope: subscription, Actions: []string{"*/resourceGroups/write"}})
	}, problem.Permission, "rg-new:", `"frozen"`, "exclude this principal", preflight},
	{"someone else's alias", aSubscription, answering(`^GET .*/aliases/`, 401, "UserNotAuthorized", "User does not have access to the alias."),
		problem.Permission, "alias:", "adopt", "--scope /providers/Microsoft.Subscription/aliases/main", preflight},

	{"the creation limit", aSubscription, func(s *scene) { s.CapCreation(enrollment, 0) }, problem.Quota, "billingScope:", "Subscription is not created", "raise its limit", onWrite},
	{"401 UserNotAuthorized", aSubscription, answering(putAlias, 401, "UserNotAuthorized", "User is not authorized to create subscriptions on this enrollment account"),
		problem.Permission, "billingScope:", "UserNotAuthorized", "billingRoleAssignments", onWrite},
	{"403 UserNotAuthorized", aSubscription, answering(putAlias, 403, "UserNotAuthorized", "User is not authorized."),
		problem.Permission, "billingScope:", "UserNotAuthorized", "billingRoleAssignments", onWrite},
	{"Forbidden, in a flat body", vending(section), func(s *scene) {
		s.inject(reply{to: putAlias, status: 403, body: node("Forbidden", "No access to the invoice section.")})
	},
		problem.Permission, "billingScope:", "invoice section", "createBillingRoleAssignment", onWrite},
	{"AuthorizationFailed on an alias", vending(section), answering(putAlias, 403, "AuthorizationFailed", "The caller is not authorized."),
		problem.Permission, "billingScope:", "AuthorizationFailed", "createBillingRoleAssignment", onWrite},
	{"MissingParameter", aSubscription, answering(putAlias, 400, "MissingParameter", "The parameter DisplayName is missing."),
		problem.Manifest, "billingScope:", "DisplayName", "set the value", onWrite},
	{"a refused move", adopting("managementGroup: corp"), answering(`^PUT .*/managementGroups/corp/subscriptions/`, 400, "BadRequest",
		"Permission to write and delete on resources of type 'Microsoft.Authorization/roleAssignments' is required on the subscription or its ancestors."),
		problem.Permission, "managementGroup:", "roleAssignments/write", rbacAdmin, onWrite},
	{"PrincipalNotFound for good", strings.Replace(aRole, team, client, 1), nil, problem.NotFound, "principal:", "PrincipalNotFound", "object ID", onWrite},
	{"RoleAssignmentUpdateNotPermitted", aRole, answering(putRole, 400, "RoleAssignmentUpdateNotPermitted", "The principal ID and scope cannot be updated."),
		problem.Conflict, "role:", "cannot be updated", "remove the existing", onWrite},
	{"a role that is not assignable here", aRole, answering(putRole, 400, "RoleAssignmentScopeNotAssignableToRoleDefinition", "The role is not available at the scope."),
		problem.NotFound, "role:", "not available", "assignable scopes", onWrite},
	{"MissingSubscriptionRegistration", aGroup, answering(putGroup, 409, "MissingSubscriptionRegistration", "The subscription is not registered to use namespace 'Microsoft.Batch'."),
		problem.Registration, "rg-new:", "Microsoft.Batch", "az provider register", onWrite},
	{"a policy on locations", aGroup, func(s *scene) {
		s.AddPolicy(sandbox.Policy{Name: "Nordic only", Scope: subscription, AllowedLocations: []string{"swedencentral"}})
	}, problem.Policy, "rg-new:", "policy: Nordic only", "exemption", onWrite},
	{"a rate limit that does not lift", aGroup, answering(putGroup, 429, "SubscriptionRequestsThrottled", "Too many requests."),
		problem.Quota, "rg-new:", "SubscriptionRequestsThrottled", "run again later", onWrite},
	{"an outage", aGroup, answering(putGroup, 500, "InternalServerError", "Something went wrong."), problem.Unknown, "rg-new:", "Something went wrong", "correlation ID", onWrite},
	{"an alias that never finishes", aSubscription, func(s *scene) {
		accepted := `{"name": "main", "properties": {"provisioningState": "Accepted"}}`
		s.inject(reply{to: `^GET .*/aliases/main`, status: 200, body: accepted})
	}, problem.Timeout, "alias:", "the subscription to be created", "again", onWrite},
}

func TestSubscriptionFaults(t *testing.T) { each(t, subscriptionFaults, diagnosed) }

func TestABudgetThatCostManagementRefusesIsLeftForALaterRun(t *testing.T) {
	inScene(t, sandbox.Instant, func(s *scene) {
		s.inject(refusal(`^PUT .*/budgets/`, 400, "400", "Cost Management does not support this offer type."))
		s.Do("apply", aBudget).Exits(0).Problem(problem.Billing, "48 hours")
	})
}
