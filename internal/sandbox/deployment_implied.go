package sandbox

import (
	"path"
	"strings"

	"github.com/azvend/azvend/internal/template"
)

// A template may rely on things that Azure provides by itself, such as built-in policies and default child resources.
// The sandbox has no full list of them, so this file creates them on first use.

// assumeScope creates a resource's missing parent, if Azure would provide it or a rehearsal may assume it.
func (d *deploymentRun) assumeScope(res *template.Resource) {
	if id, ok := parseID(res.ID); ok && id.parent != "" {
		d.sandbox.requireOrProvide(id.parent)
	}
}

// requireOrProvide is s.require, but also creates a resource that Azure provides by itself.
func (s *Sandbox) requireOrProvide(path string) *resource {
	if id, ok := parseID(path); ok && s.find(path) == nil && s.modelOf(id) == noModel && s.isProvided(id) {
		return s.preload(path, object{})
	}
	return s.require(path)
}

// A child resource comes with its parent if its name is in providedNames, or its type is in providedTypes.
var (
	providedNames = []string{"default", "current", "master", "$Default", "RootManageSharedAccessKey", "iothubowner"}
	providedTypes = []string{
		"Microsoft.Web/sites/config", "Microsoft.Web/sites/slots/config", "Microsoft.Web/sites/functions",
		"Microsoft.Logic/workflows/triggers", "Microsoft.OperationalInsights/workspaces/tables",
		"Microsoft.DocumentDB/databaseAccounts/sqlRoleDefinitions", "Microsoft.ApiManagement/service/groups",
	}
	builtInPolicyTypes = []string{"Microsoft.Authorization/policyDefinitions", "Microsoft.Authorization/policySetDefinitions"}
)

func (s *Sandbox) isProvided(id resourceID) bool {
	if id.parent == "" {
		return containsFold(builtInPolicyTypes, id.typ)
	}
	if !id.isChild() {
		return false
	}
	parent := s.requireOrProvide(id.parent)
	return parent != nil && (containsFold(providedNames, id.name) || containsFold(providedTypes, id.typ) || declaresInline(parent, id))
}

// declaresInline reports whether the child is declared in its parent's body, as a load balancer's pools are.
func declaresInline(parent *resource, child resourceID) bool {
	for _, item := range nodeOf(parent.body).Get("properties", path.Base(child.typ)).Items() {
		if strings.EqualFold(item.Get("name").Text(), child.name) {
			return true
		}
	}
	return false
}

// withStandIns gives a resource's body, with well-formed values in place of the placeholders that validation would refuse.
func (s *Sandbox) withStandIns(res *template.Resource) *template.Node {
	properties := res.Body.Get("properties")
	id, _ := parseID(res.ID)
	switch {
	case id.is(roleAssignmentType):
		s.provideRole(path.Base(properties.Get("roleDefinitionId").Text()))
		if principal := properties.Get("principalId").Text(); template.HoldsPlaceholder(principal) {
			standIn := s.client(derivedGUID("client", id.groupPath(), principal))
			return res.Body.With("properties", properties.With("principalId", template.String(standIn.objectID)))
		}
	case id.is(federationType):
		if issuer := properties.Get("issuer").Text(); template.HoldsPlaceholder(issuer) {
			return res.Body.With("properties", properties.With("issuer", template.String("https://placeholder.invalid/"+issuer)))
		}
	}
	return res.Body
}

// provideRole treats an unknown GUID as one of the hundreds of built-in roles that the sandbox
// does not list. The role grants nothing.
func (s *Sandbox) provideRole(guid string) {
	if guid = strings.ToLower(guid); isGUID(guid) && s.requireRole(guid) == nil {
		s.access.roles[guid] = &role{guid: guid, name: guid}
	}
}
