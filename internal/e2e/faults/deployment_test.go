package faults_test

import (
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/sandbox"
)

func validating(tree string) func(*scene) {
	return func(s *scene) { s.inject(reply{to: validation, status: 400, body: `{"error": ` + tree + `}`}) }
}

func invalid(reason string) func(*scene) {
	return validating(node("InvalidTemplate", "Deployment template validation failed: '"+reason+"'."))
}

func providerRefused(details ...string) func(*scene) {
	return validating(node("InvalidTemplateDeployment", "The template deployment 'app' is not valid according to the validation procedure. See inner errors for details.", details...))
}

// failingWith has a deployment start, and then end with that error.
func failingWith(details ...string) func(*scene) {
	tree := node("DeploymentFailed", "At least one resource deployment operation failed. Please list deployment operations for details.", details...)
	return func(s *scene) {
		failed := reply{to: `^GET .*/deployments/app(/operationStatuses/.*|\?.*)`, status: 200}
		failed.body = `{"status": "Failed", "error": ` + tree + `, "properties": {"provisioningState": "Failed", "error": ` + tree + `}}`
		s.inject(failed)
	}
}

var deploymentFaults = []fault{
	{"no such version", deploying("spec: network@1.0.1"), nil, problem.NotFound, "spec:", "1.0.1", "1.0.0", preflight},
	{"no version in the range", deploying("spec: network@^2.0.0"), nil, problem.NotFound, "spec:", "^2.0.0", "1.0.0", preflight},
	{"no such spec", deploying("spec: ntwork@1.0.0"), nil, problem.NotFound, "spec:", "no template spec ntwork", "network", preflight},
	{"no such linked version", deploying("spec: dangles@1.0.0"), nil, problem.NotFound, "spec:", "dangles@1.0.0 links it", "1.0.0", preflight},
	{"no such library", deploying("spec: " + strings.Replace(specs, "Library", "s", 1) + "network/versions/1.0.0"), nil, problem.NotFound, "spec:", "Templates", "library's resource group", preflight},
	{"a library in no subscription", aDeployment, answering(getSpec, 404, "SubscriptionNotFound", "The subscription could not be found."),
		problem.NotFound, "spec:", "SubscriptionNotFound", "subscription's ID", preflight},
	{"a library in another tenant", aDeployment, answering(getSpec, 401, "InvalidAuthenticationTokenTenant", "The access token is from the wrong issuer."),
		problem.Credentials, "spec:", "wrong issuer", "another tenant", preflight},
	{"no such group", strings.Replace(aDeployment, "rg-app", "rg-ap", 1), nil, problem.NotFound, "rg-ap", "no resource group", "resourceGroups", preflight},
	{"a broken spec", deploying("spec: broken@1.0.0"), nil, problem.Template, "spec:", "absent", "template", preflight},
	{"a broken file", deploying("template: broken.json"), nil, problem.Template, "template:", "broken.json:4", "template", preflight},
	{"a changed version", strings.NewReplacer("fresh:", "sized:", "2.0.0", "1.0.0").Replace(publishing), nil, problem.Conflict, "    version:", "other content", "new version", preflight},
	{"a missing value", deploying("spec: sized@1.0.0"), nil, problem.Parameters, "app:", "size", "parameters", preflight},
	{"an undeclared parameter", deploying("spec: sized@1.0.0", "parameters:", "  size: small", "  colour: red"), nil, problem.Parameters, "colour:", "colour", "size", preflight},
	{"a value that is not allowed", deploying("spec: sized@1.0.0", "parameters:", "  size: smal"), nil, problem.Parameters, "size:", "smal", "small", preflight},
	{"no such output", aDeployment + "outputs:\n  name: ${subscriptions.main.deployments.app.outputs.gruop}\n", nil, problem.Manifest, "gruop", "gruop", "group", preflight},
	{"a policy", aDeployment, forbidding("Microsoft.Network/virtualNetworks"), problem.Policy, "spec:", "policy: Approved types only", "exemption", preflight},
	{"a policy on what a linked spec makes", deploying("spec: outer@1.0.0"), forbidding("Microsoft.Network/virtualNetworks"), problem.Policy, "spec:", "vnet-app", "exemption", preflight},

	{"InvalidTemplateSpec", aDeployment, validating(node("InvalidTemplateSpec", "Unable to retrieve the template content from the resource ID 'x'.")),
		problem.Template, "spec:", "InvalidTemplateSpec", "each spec that it links", preflight},
	{"rights under a template's code", aDeployment, validating(node("InvalidTemplateDeployment", "Deployment failed with multiple errors: 'Authorization failed for template "+
		"resource 'a' of type 'Microsoft.Authorization/roleAssignments'. The client 'c' with object id 'o' does not have permission to perform action "+
		"'Microsoft.Authorization/roleAssignments/write' at scope '"+appGroup+"/providers/Microsoft.Authorization/roleAssignments/a'.'")),
		problem.Permission, "spec:", "roleAssignments/write", rbacAdmin + `" --scope ` + appGroup, preflight},
	{"a value that Azure misses", aDeployment, invalid("The value for the template parameter 'p' at line '1' and column '2' is not provided."),
		problem.Parameters, "app:", "'p'", "parameters", preflight},
	{"a parameter that Azure does not know", aDeployment, invalid("The template parameters 'p' in the parameters file are not valid; they are not present in the original template."),
		problem.Parameters, "app:", "'p'", "parameters", preflight},
	{"a value that Azure does not allow", aDeployment, invalid("The provided value for the template parameter 'p' at line '1' and column '2' is not valid."),
		problem.Parameters, "app:", "'p'", "parameters", preflight},
	{"a violation with a path", deploying("template: network.json"), validating(`{"code": "InvalidTemplate", "message": "The resource is not valid.",
		"additionalInfo": [{"type": "TemplateViolation", "info": {"lineNumber": 1, "path": "properties.template.resources[0].name"}}]}`),
		problem.Template, "template:", "network.json:4", "correct the template", preflight},
	{"QuotaExceeded", aDeployment, providerRefused(node("QuotaExceeded", "Operation would exceed the approved standardDSv5Family Cores quota.")),
		problem.Quota, "spec:", "standardDSv5Family", "Quotas", preflight},
	{"PreflightValidationCheckFailed", aDeployment, providerRefused(node("PreflightValidationCheckFailed", "Preflight validation failed.", node("AccountNameInvalid", "A_B is not a valid name."))),
		problem.Template, "spec:", "A_B", "correct the template", preflight},
	{"MultipleErrorsOccurred", aDeployment, validating(node("MultipleErrorsOccurred", "Multiple error occurred: BadRequest.", node("SkuNotAvailable", "Standard_X is not available."))),
		problem.Quota, "spec:", "Standard_X", "another size", preflight},
	{"a full history", aDeployment, answering(validation, 409, "DeploymentQuotaExceeded", "Creating the deployment 'app' would exceed the quota of '800'."),
		problem.Quota, "spec:", "800", "delete old entries", preflight},
	{"too many locations", aDeployment, answering(validation, 409, "DeploymentQuotaExceeded", "Creating the deployment 'app' would exceed the deployment location quota."),
		problem.Quota, "spec:", "location quota", "use a location", preflight},
	{"InvalidDeploymentLocation", aDeployment, answering(validation, 409, "InvalidDeploymentLocation", "The deployment 'inner' already exists in location 'eastus'."),
		problem.Conflict, "spec:", "eastus", "first location", preflight},
	{"CrossTenantDeploymentNotPermitted", aDeployment, answering(validation, 400, "CrossTenantDeploymentNotPermitted", "The target is in another tenant."),
		problem.Credentials, "spec:", "CrossTenant", "another tenant", preflight},
	{"ResourceGroupNotFound", aDeployment, answering(validation, 404, "ResourceGroupNotFound", "Resource group 'rg-hub' could not be found."),
		problem.NotFound, "spec:", "rg-hub", "resourceGroups", preflight},
	{"RequestContentTooLarge", aDeployment, answering(validation, 413, "RequestContentTooLarge", "The request is too large."), problem.Template, "spec:", "too large", "split", preflight},

	{"JobSizeExceededException", aDeployment, failingWith(node("JobSizeExceededException", "The job is too large.")), problem.Template, "spec:", "too large", "split", onWrite},
	{"DeploymentActive for good", aDeployment, answering(putDeployment, 409, "DeploymentActive", "The previous deployment is still active."),
		problem.Conflict, "app:", "another run", "one pipeline at a time", onWrite},
	{"an expression that fails late", aDeployment, failingWith(node("InvalidTemplate", "Unable to process template language expressions for resource 'x' at line '1' and column '9'.")),
		problem.Template, "spec:", "language expressions", "correct the template", onWrite},
	{"JSON inside a message", aDeployment, failingWith(node("ResourceDeploymentFailure", "The resource write operation failed.",
		node("Conflict", `{"error": {"code": "PublicIPCountLimitReached", "message": "Cannot create more than 10 public IP addresses."}}`))),
		problem.Quota, "spec:", "PublicIPCountLimitReached: Cannot create", "Quotas", onWrite},
	{"a follow-up read that fails", aDeployment, func(s *scene) {
		failingWith(node("KeyVaultParameterReferenceNotFound", "The vault 'kv' was not found."))(s)
		s.inject(refusal(`^GET .*/operations\?`, 404, "DeploymentNotFound", "Deployment 'app' could not be found."))
	}, problem.NotFound, "spec:", "vault 'kv'", "check the vault", onWrite},
	{"a subnet that holds agents", aDeployment, failingWith(node("SubnetMissingRequiredDelegation", "Subnet s requires any of the following delegations "+
		"[Microsoft.ContainerInstance/containerGroups] to reference service association link s/serviceAssociationLinks/acisal.")),
		problem.Network, "spec:", "acisal", "keep the subnet and its delegation", onWrite},
	{"DeploymentStackOutOfSync", deploying("spec: network@1.0.0", "stack: true"), answering(`^PUT .*/deploymentStacks/`, 409, "DeploymentStackOutOfSync", "The stack's list may be out of sync."),
		problem.Conflict, "spec:", "out of sync", "bypass", onWrite},
	{"DeploymentStackDenyAssignmentFailure", deploying("spec: network@1.0.0", "stack: true"),
		answering(`^PUT .*/deploymentStacks/`, 400, "DeploymentStackDenyAssignmentFailure", "A deny assignment could not be applied."),
		problem.Conflict, "spec:", "deny assignment", "denySettings", onWrite},
}

func TestDeploymentFaults(t *testing.T) { each(t, deploymentFaults, diagnosed) }

func TestANestedFailureNamesItsResourceItsPlaceAndWhereToLook(t *testing.T) {
	inScene(t, sandbox.Instant, func(s *scene) {
		p := fault{"", deploying("template: deep.json"), nil, problem.NotFound, "template:", "virtualNetworks/absent/subnets/web", "dependsOn", onWrite}.check(s)
		if !strings.Contains(p.Error(), "deep.json:7") || p.CorrelationID == "" || !strings.HasPrefix(p.Link, "https://portal.azure.com/") {
			s.t.Errorf("want line 7 of the template, a correlation ID (%q) and a link (%q)", p.CorrelationID, p.Link)
		}
		text := s.Run("apply", "-f", s.Dir+"/azvend.yaml").Exits(1).Stdout
		if !strings.Contains(strings.ToLower(text), "correlation") || !strings.Contains(text, p.Link) {
			s.t.Errorf("the text leaves out the correlation ID or the link:\n%s", text)
		}
	})
}
