package pool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/problem"
)

const (
	entitlementsPath        = "_apis/serviceprincipalentitlements"
	collectionAdministrator = "a member of Project Collection Administrators, or add the identity yourself under Organization settings > Users"
	// No lower role can register an agent.
	registeringRole = "Administrator"
	// replicationLimit is how long a new identity may stay unknown to Azure DevOps.
	replicationLimit = 5 * time.Minute
	// ambiguousRefusalLimit is how long other refusals of a new identity are retried, in case they too are a replication
	// delay. Microsoft's module sleeps for half as long.
	// https://github.com/Azure/terraform-azurerm-avm-ptn-cicd-agents-and-runners
	ambiguousRefusalLimit = time.Minute
	// accessDenied is the error key that Azure DevOps sends when the caller may not add users.
	// https://github.com/microsoft/terraform-provider-azuredevops/issues/86
	accessDenied = "5032"
)

var errNotReplicated = errors.New("the identity is not known to Azure DevOps yet")

// IsMember reports whether the service principal with an Entra object ID was in the organisation when the run began.
func (d *DevOps) IsMember(ctx context.Context, principal string) (bool, error) {
	descriptor, err := d.descriptor(ctx, principal)
	return descriptor != "", err
}

func (d *DevOps) descriptor(ctx context.Context, principal string) (string, error) {
	descriptors, err := d.subjects.Get(ctx, struct{}{}, d.listServicePrincipals)
	return descriptors[strings.ToLower(principal)], err
}

func (d *DevOps) listServicePrincipals(ctx context.Context) (map[string]string, error) {
	descriptors, query := map[string]string{}, url.Values{}
	for {
		var page listOf[struct{ OriginID, Descriptor string }]
		resp, err := d.call(ctx, request{method: http.MethodGet, service: "vssps", path: "_apis/graph/serviceprincipals", query: query, preview: true}, &page)
		if err != nil {
			return nil, d.explain(ctx, err, "list the service principals", "a user with Basic access")
		}
		for _, subject := range page.Value {
			descriptors[strings.ToLower(subject.OriginID)] = subject.Descriptor
		}
		next := resp.Header.Get("X-MS-ContinuationToken")
		if next == "" || next == query.Get("continuationToken") {
			return descriptors, nil
		}
		query.Set("continuationToken", next)
	}
}

// memberID gives Azure DevOps's own ID for a principal, which roles are given to, or "" if it is no member.
func (d *DevOps) memberID(ctx context.Context, principal string) (string, error) {
	return d.members.Get(ctx, strings.ToLower(principal), func(ctx context.Context) (string, error) {
		descriptor, err := d.descriptor(ctx, principal)
		if descriptor == "" {
			return "", err
		}
		var key struct{ Value string }
		_, err = d.call(ctx, request{method: http.MethodGet, service: "vssps", path: "_apis/graph/storagekeys/" + url.PathEscape(descriptor), preview: true}, &key)
		if azure.IsNotFound(err) {
			return "", nil
		}
		return key.Value, d.explain(ctx, err, "look up principal "+principal, "a user with Basic access")
	})
}

// AddMember gives a service principal Basic access to the organisation.
func (d *DevOps) AddMember(ctx context.Context, principal string) error {
	var id string
	start := time.Now()
	wait := azure.Wait{For: "the new identity to reach Azure DevOps", Limit: replicationLimit}
	err := azure.RetryIf(ctx, wait, func(ctx context.Context) (err error) {
		id, err = d.entitle(ctx, principal)
		return err
	}, func(err error) bool {
		return errors.Is(err, errNotReplicated) || mayBeReplicationDelay(err) && time.Since(start) < ambiguousRefusalLimit
	})
	if err != nil {
		return err
	}
	d.members.Forget(strings.ToLower(principal))
	_, err = d.members.Get(ctx, strings.ToLower(principal), func(context.Context) (string, error) { return id, nil })
	return err
}

// mayBeReplicationDelay reports a refusal that is not about the caller's credential or rights.
func mayBeReplicationDelay(err error) bool {
	p, ok := errors.AsType[*problem.Problem](err)
	return ok && (p.Cause == problem.Registration || p.Cause == problem.NotFound)
}

func (d *DevOps) entitle(ctx context.Context, principal string) (string, error) {
	body := map[string]map[string]string{
		"accessLevel":      {"accountLicenseType": "express"},
		"servicePrincipal": {"origin": "aad", "originId": principal, "subjectKind": "servicePrincipal"},
	}
	var reply struct {
		IsSuccess                   bool
		ServicePrincipalEntitlement struct{ ID string }
		OperationResult             struct {
			Errors []struct {
				Key   json.RawMessage
				Value string
			}
		}
	}
	if _, err := d.call(ctx, request{method: http.MethodPost, service: "vsaex", path: entitlementsPath, preview: true, body: body}, &reply); err != nil {
		return "", d.explain(ctx, err, "add the agents' identity as a user", collectionAdministrator)
	}
	// A refusal, too, comes with status 200.
	if reply.IsSuccess {
		return reply.ServicePrincipalEntitlement.ID, nil
	}
	refusal := problem.Errorf(problem.Registration, "%s did not take the agents' identity as a user", d.organization).
		WithFix("check that the organisation is connected to the identity's tenant, and has a Basic licence to spare")
	for _, reason := range reply.OperationResult.Errors {
		refusal = refusal.WithDetails(reason.Value)
		if strings.Trim(string(reason.Key), `"`) == accessDenied {
			refusal.Cause = problem.Permission
			return "", refusal.WithFix("make %s %s", d.caller(ctx), collectionAdministrator)
		}
	}
	if slices.ContainsFunc(refusal.Details, func(reason string) bool { return strings.Contains(reason, "VS403283") }) {
		return "", errors.Join(refusal, errNotReplicated)
	}
	if slices.ContainsFunc(refusal.Details, func(reason string) bool { return strings.Contains(reason, "Access Denied") }) {
		refusal = refusal.WithFix("make %s %s", d.caller(ctx), collectionAdministrator)
		refusal.Cause = problem.Permission
	}
	return "", refusal
}

// RemoveMember takes a service principal out of the organisation, which frees its licence.
func (d *DevOps) RemoveMember(ctx context.Context, principal string) error {
	id, err := d.memberID(ctx, principal)
	if id == "" {
		return err
	}
	_, err = d.call(ctx, request{method: http.MethodDelete, service: "vsaex", path: entitlementsPath + "/" + url.PathEscape(id), preview: true}, nil)
	if azure.IsNotFound(err) {
		return nil
	}
	return d.explain(ctx, err, "remove the agents' identity from the users", "a member of Project Collection Administrators")
}

type roleAssignment struct {
	Identity struct{ ID, UniqueName string }
	Role     struct{ Name string }
}

func rolesPath(pool int64) string {
	return fmt.Sprintf("_apis/securityroles/scopes/distributedtask.agentpoolrole/roleassignments/resources/%d", pool)
}

// MayRegister reports whether a service principal had the role that registers agents when the run began.
func (p DevOpsPool) MayRegister(ctx context.Context, principal string) (bool, error) {
	id, err := p.ID(ctx)
	if id == 0 {
		return false, err
	}
	holders, err := p.roles.Get(ctx, id, func(ctx context.Context) ([]roleAssignment, error) {
		var all listOf[roleAssignment]
		_, err := p.call(ctx, request{method: http.MethodGet, path: rolesPath(id), preview: true}, &all)
		return slices.DeleteFunc(all.Value, func(a roleAssignment) bool { return a.Role.Name != registeringRole }),
			p.explain(ctx, err, fmt.Sprintf("read the roles of pool %q", p.name), poolAdministrator)
	})
	if err != nil {
		return false, err
	}
	// A unique name that ends in the object ID saves the request that looks up the member's ID.
	if slices.ContainsFunc(holders, func(a roleAssignment) bool { return strings.HasSuffix(a.Identity.UniqueName, principal) }) {
		return true, nil
	}
	member, err := p.memberID(ctx, principal)
	return member != "" && slices.ContainsFunc(holders, func(a roleAssignment) bool { return strings.EqualFold(a.Identity.ID, member) }), err
}

// AllowRegistering gives a member the role that registers agents.
func (p DevOpsPool) AllowRegistering(ctx context.Context, principal string) error {
	id, member, err := p.idWithMember(ctx, principal)
	if err != nil {
		return err
	}
	// A member that was added a moment ago may not be known here yet.
	wait := azure.Wait{For: "the new member to reach the pool's roles", Limit: 2 * ambiguousRefusalLimit}
	return azure.RetryIf(ctx, wait, func(ctx context.Context) error { return p.assign(ctx, id, member) }, mayBeReplicationDelay)
}

// assign checks that the role shows, since a request for an ID that is not known can succeed and do nothing.
// https://github.com/microsoft/terraform-provider-azuredevops/pull/1564
func (p DevOpsPool) assign(ctx context.Context, id int64, member string) error {
	var roles listOf[roleAssignment]
	shows := func() bool {
		return slices.ContainsFunc(roles.Value, func(a roleAssignment) bool {
			return strings.EqualFold(a.Identity.ID, member) && a.Role.Name == registeringRole
		})
	}
	body := []map[string]string{{"userId": member, "roleName": registeringRole}}
	_, err := p.call(ctx, request{method: http.MethodPut, path: rolesPath(id), preview: true, body: body}, &roles)
	if err == nil && !shows() {
		_, err = p.call(ctx, request{method: http.MethodGet, path: rolesPath(id), preview: true}, &roles)
	}
	if err == nil && !shows() {
		return problem.Errorf(problem.Registration, "%s does not show the role that the agents' identity was given", p).
			WithFix("run again, or make the identity %s", poolAdministrator)
	}
	return p.explain(ctx, err, fmt.Sprintf("give the agents' identity its role on pool %q", p.name), poolAdministrator)
}

// ForbidRegistering takes that role away again.
func (p DevOpsPool) ForbidRegistering(ctx context.Context, principal string) error {
	id, member, err := p.idWithMember(ctx, principal)
	if err != nil || member == "" {
		return err
	}
	_, err = p.call(ctx, request{method: http.MethodDelete, path: rolesPath(id) + "/" + url.PathEscape(member), preview: true}, nil)
	if azure.IsNotFound(err) {
		return nil
	}
	return p.explain(ctx, err, fmt.Sprintf("take the agents' identity off pool %q", p.name), poolAdministrator)
}

func (p DevOpsPool) idWithMember(ctx context.Context, principal string) (id int64, member string, err error) {
	if id, err = p.ID(ctx); err == nil {
		member, err = p.memberID(ctx, principal)
	}
	return id, member, err
}
