package sandbox

import (
	"path"
	"strings"

	"github.com/azvend/azvend/internal/template"
)

// A template may count on what Azure has by itself and the sandbox has no list of. This file supplies those things.

// assumeScope takes for granted what a template writes under but does not make, where that can be done.
func (d *deploymentRun) assumeScope(res *template.Resource) {
	if id, ok := parseID(res.ID); ok && id.parent != "" {
		d.sandbox.requireOrProvide(id.parent)
	}
}

// requireOrProvide is require, and also makes what Azure provides.
func (s *Sandbox) requireOrProvide(path string) *resource {
	if id, ok := parseID(path); ok && s.find(path) == nil && s.modelOf(id) == noModel && s.isProvided(id) {
		return s.preload(path, object{})
	}
	return s.require(path)
}

// providedNames are those of children that come with their parent, and providedTypes have many such names.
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

// declaresInline reports a child that stands in its parent's body, as a load balancer's pools do.
func declaresInline(parent *resource, child resourceID) bool {
	for _, item := range nodeOf(parent.body).Get("properties", path.Base(child.typ)).Items() {
		if strings.EqualFold(item.Get("name").Text(), child.name) {
			return true
		}
	}
	return false
}

// withStandIns gives a resource's body, with a well-formed value for each placeholder whose form a model checks.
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

// provideRole takes an unknown GUID for one of the hundreds of built-in roles that are not listed here. It grants nothing.
func (s *Sandbox) provideRole(guid string) {
	if guid = strings.ToLower(guid); isGUID(guid) && s.requireRole(guid) == nil {
		s.access.roles[guid] = &role{guid: guid, name: guid}
	}
}
