package diagnose_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/problem"
)

func node(code, message string, details ...string) string {
	return fmt.Sprintf(`{"code":%q,"message":%q,"details":[%s]}`, code, message, strings.Join(details, ","))
}

func lacks(action, scope string) string {
	return fmt.Sprintf("The client 'c' with object id 'o' does not have permission to perform action '%s' at scope '%s'.", action, scope)
}

// refused sends a request that is answered with an error node, and explains the result.
func refused(t *testing.T, request string, status int, node string, needs ...diagnose.Need) problem.List {
	t.Helper()
	method, id, _ := strings.Cut(request, " ")
	client := scripted(t, map[string]scriptedReply{id: {status, `{"error":` + node + `}`}})
	_, err := azure.Send[struct{}](azure.AllowWrites(t.Context()), client, method, id, "2025-04-01", nil)
	return diagnose.New(client).Explain(t.Context(), fmt.Errorf("wrapped: %w", err), needs...)
}

func TestExplainNamesTheCause(t *testing.T) {
	const (
		deploying = "PUT " + deployment
		starting  = "PUT " + agent
		vending   = "PUT " + alias
		writing   = "PUT " + network
	)
	for _, c := range []struct {
		request string
		status  int
		node    string
		cause   problem.Cause
		says    string
	}{
		{"GET " + spec, 403, node("AuthorizationFailed", "The client 'c' with object id 'o' does not have authorization to perform action '"+readSpec+"' over scope '"+spec+"' or the scope is invalid."),
			problem.Permission, `--role "Template Spec Reader" --scope ` + library},
		{deploying, 400, node("InvalidTemplateDeployment", "Authorization failed for template resource 'x' of type 't'. "+lacks(assignRole, shared+"/providers/Microsoft.Authorization/roleAssignments/x")),
			problem.Permission, `--role "Role Based Access Control Administrator" --scope ` + shared},
		{starting, 403, node("LinkedAuthorizationFailed", "The client 'c' has permission to perform action 'w' on scope 's'; however, it does not have permission to perform action(s) '"+joinSubnet+"' on the linked scope(s) '"+subnet+"' (respectively)."),
			problem.Permission, `--role "Network Contributor" --scope ` + subnet},
		{writing, 403, node("DenyAssignmentAuthorizationFailed", "The client 'c' has permission to perform action '"+writeNetwork+"' on scope 's'; however, the access is denied because of the deny assignment with name 'Made by 'stack'' and Id '1' at scope '"+shared+"'."),
			problem.Permission, `Deny assignment "Made by 'stack'"`},
		{"PUT " + corp + subscription, 400, node("BadRequest", "Permission to write and delete on resources of type 'Microsoft.Authorization/roleAssignments' is required on the subscription or its ancestors."),
			problem.Permission, `--role "Role Based Access Control Administrator" --scope ` + subscription},
		{"GET " + alias, 401, node("UserNotAuthorized", "no"), problem.Permission, "--scope " + alias},
		{vending, 403, node("Forbidden", "no"), problem.Permission, "billing role"},
		{vending, 400, node("InvalidBillingScope", "no"), problem.Billing, "billingScope"},
		{vending, 400, node("MissingParameter", "DisplayName"), problem.Manifest, "DisplayName"},
		{vending, 429, node("TooManyRequests", "Subscription is not created. Please try again later."), problem.Quota, "billing account"},
		{"GET " + spec, 401, node("InvalidAuthenticationTokenTenant", "wrong issuer"), problem.Credentials, "another tenant"},
		{"GET " + spec, 404, node("ResourceNotFound", "gone. For more details please go to https://aka.ms/ARMResourceNotFoundFix"), problem.NotFound, "gone.\n"},
		{"GET " + spec, 404, node("SubscriptionNotFound", "gone"), problem.NotFound, "this tenant"},
		{deploying, 400, node("InvalidTemplateSpec", "Unable to retrieve the template content"), problem.Template, "Template Spec Reader"},
		{deploying, 400, node("InvalidTemplate", "The value for the template parameter 'p' at line '1' and column '2' is not provided."), problem.Parameters, "'p'"},
		{deploying, 400, node("InvalidTemplate", "The template parameters 'p' in the parameters file are not valid; they are not present"), problem.Parameters, "'p'"},
		{deploying, 400, node("InvalidTemplate", "The provided value for the template parameter 'p' is not valid."), problem.Parameters, "'p'"},
		{deploying, 400, `{"code":"InvalidTemplate","message":"bad","additionalInfo":[{"type":"TemplateViolation","info":{"path":"properties.template.resources[0]"}}]}`,
			problem.Template, "in the template: properties.template.resources[0]"},
		{deploying, 400, node("KeyVaultParameterReferenceSecretRetrieveFailed", "Http status code: 'NotFound'."), problem.NotFound, "secret's name"},
		{deploying, 400, node("KeyVaultParameterReferenceSecretRetrieveFailed", "Http status code: 'Forbidden'."), problem.Permission, "enabledForTemplateDeployment"},
		{deploying, 400, node("InvalidTemplateDeployment", "See inner errors", node("QuotaExceeded", "cores")), problem.Quota, "QuotaExceeded: cores"},
		{deploying, 400, node("InvalidTemplateDeployment", "See inner errors", `{"code":"RequestDisallowedByPolicy","message":"no","additionalInfo":[{"type":"PolicyViolation","info":{"policyAssignmentDisplayName":"Allowed locations"}}]}`),
			problem.Policy, "policy: Allowed locations"},
		{deploying, 400, node("DeploymentFailed", "At least one", node("Conflict", `{"status":"Failed","error":`+node("ResourceDeploymentFailure", "terminal", node("NetcfgInvalidSubnet", "bad range"))+`}`)),
			problem.Template, "template: NetcfgInvalidSubnet: bad range"},
		{deploying, 409, node("DeploymentActive", "still active"), problem.Conflict, "finish"},
		{deploying, 409, node("InvalidDeploymentLocation", "exists in westus"), problem.Conflict, "first location"},
		{deploying, 409, node("DeploymentQuotaExceeded", "would exceed the quota of '800'"), problem.Quota, "history"},
		{deploying, 409, node("DeploymentQuotaExceeded", "would exceed the deployment location quota"), problem.Quota, "use a location"},
		{starting, 400, node("InaccessibleImage", "not accessible"), problem.Image, "firewall"},
		{starting, 400, node("SubnetMissingRequiredDelegation", "missing"), problem.Network, "delegate"},
		{starting, 400, node("ContainerGroupQuotaReached", "quota 'StandardCores' exceeded"), problem.Quota, "StandardCores"},
		{starting, 409, node("ServiceUnavailable", "The requested resource is not available in the location 'x'"), problem.Quota, "capacity"},
		{starting, 409, node("ContainerGroupTransitioning", "later"), problem.Conflict, "under way"},
		{starting, 400, node("InvalidOsType", "bad"), problem.Manifest, "agent's settings"},
		{writing, 400, node("SubnetMissingDelegation", "requires delegations to reference service association link x"), problem.Network, "keep the subnet"},
		{writing, 409, node("ScopeLocked", "locked"), problem.Conflict, "az lock"},
		{writing, 409, node("MissingSubscriptionRegistration", "namespace 'Microsoft.Network'"), problem.Registration, "providers"},
		{writing, 400, node("PrincipalNotFound", "who"), problem.NotFound, "object ID"},
		{writing, 500, node("InternalServerError", "oops"), problem.Unknown, "correlation ID"},
	} {
		synctest.Test(t, func(t *testing.T) {
			got := refused(t, c.request, c.status, c.node)
			if len(got) != 1 || got[0].Cause != c.cause || !strings.Contains(got.Error(), c.says) || got[0].CorrelationID != correlationID {
				t.Errorf("%s\ngot  %v\nwant %s: %s", c.node, got, c.cause, c.says)
			}
		})
	}
}

func TestNeedSuppliesTheRightThatARefusalOmits(t *testing.T) {
	got := refused(t, "PUT "+alias, 403, node("UserNotAuthorized", "no"), diagnose.Need{Action: diagnose.VendAction, Scope: enrollment, Field: "billingScope"})
	if len(got) != 1 || got[0].Field != "billingScope" || got[0].Grant.Role != "SubscriptionCreator" {
		t.Errorf("got %v", got)
	}
}

func TestHollowErrorIsFollowedIntoNestedDeployments(t *testing.T) {
	const child = library + "/providers/Microsoft.Resources/deployments/child"
	operations := func(target, statusMessage string) scriptedReply {
		return scriptedReply{200, fmt.Sprintf(`{"value":[{"properties":{"provisioningState":"Succeeded"}},
			{"properties":{"provisioningState":"Failed","targetResource":{"id":%q},"statusMessage":%s}}]}`, target, statusMessage)}
	}
	failure := &azure.Error{Detail: azure.Detail{Code: "DeploymentFailed", Message: "At least one"}, Resource: deployment}
	for says, childReply := range map[string]scriptedReply{
		"SubnetIsFull: full\n  resource: " + subnet: operations(subnet, fmt.Sprintf("%q", node("SubnetIsFull", "full"))),
		"ResourceDeploymentFailure: terminal":       {403, "{}"},
		"DeploymentFailed: a cycle":                 operations(deployment, node("DeploymentFailed", "a cycle")),
	} {
		got := diagnose.New(scripted(t, map[string]scriptedReply{
			deployment + "/operations": operations(child, `{"error":`+node("ResourceDeploymentFailure", "terminal")+`}`),
			child + "/operations":      childReply,
		})).Explain(t.Context(), failure)
		if len(got) != 1 || !strings.Contains(got.Error(), says) || !strings.Contains(got[0].Link, "DeploymentDetails") {
			t.Errorf("got %v, want %s", got, says)
		}
	}
}

func TestOneErrorInManyStepsMerges(t *testing.T) {
	var all problem.List
	for i := range 50 {
		message := fmt.Sprintf("The image 'ci:%d' in container group 'agent-%d' is not accessible.", i/49, i)
		found := refused(t, fmt.Sprint("PUT ", agent, i), http.StatusBadRequest, node("InaccessibleImage", message))[0]
		found.Step = fmt.Sprint(i)
		all.Add(found)
	}
	if merged := all.Merged(); len(merged) != 2 || merged[0].Count != 49 {
		t.Errorf("want one problem for each of two images, got %v", merged)
	}
}

func TestOtherErrorsPassThrough(t *testing.T) {
	doctor, own := diagnose.New(scripted(t, nil)), problem.Errorf(problem.Image, "ours")
	if got := doctor.Explain(t.Context(), fmt.Errorf("wrapped: %w", own)); len(got) != 1 || got[0] != own {
		t.Errorf("got %v", got)
	}
	if got := doctor.Explain(t.Context(), context.Canceled); got[0].Cause != problem.Timeout || doctor.Explain(t.Context(), nil) != nil {
		t.Errorf("got %v", got)
	}
}
