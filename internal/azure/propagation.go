package azure

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// PropagationLimit is how long a grant may take to come into force.
// https://learn.microsoft.com/azure/role-based-access-control/troubleshooting
const PropagationLimit = 10 * time.Minute

// changeLog holds when the caller's rights last changed, by scope.
type changeLog struct {
	mu sync.Mutex
	at map[string]time.Time
}

// Changed records that the caller gained rights at a scope, by a vend, a move or a grant to the caller itself. Until
// PropagationLimit after when, a refusal at or under the scope is taken as late rather than missing, and waited for.
func (c *Client) Changed(scope string, when time.Time) {
	c.changes.mu.Lock()
	defer c.changes.mu.Unlock()
	if c.changes.at == nil {
		c.changes.at = map[string]time.Time{}
	}
	if key := IDKey(scope); when.After(c.changes.at[key]) {
		c.changes.at[key] = when
	}
}

// Propagating reports whether a change at or above the scope may not be in force yet.
func (c *Client) Propagating(scope string) bool {
	c.changes.mu.Lock()
	defer c.changes.mu.Unlock()
	for key := IDKey(scope); key != ""; key = key[:strings.LastIndex(key, "/")] {
		if time.Since(c.changes.at[key]) < PropagationLimit {
			return true
		}
	}
	return false
}

// Impatient has a refusal of a request made with the context returned at once, for reads that are only nice to have.
func Impatient(ctx context.Context) context.Context {
	return context.WithValue(ctx, impatientKey, true)
}

// RecentlyGranted reports whether the caller was given a role with an action over a scope so recently, by this run or
// anyone else, that it may not be in force yet. It is false if the caller cannot read its own assignments.
func (c *Client) RecentlyGranted(ctx context.Context, action, scope string, data bool) bool {
	ctx = Impatient(ctx)
	assignments, container := c.ownAssignments(ctx, Container(scope))
	return slices.ContainsFunc(assignments, func(a RoleAssignment) bool {
		inherited := Within(a.Scope, managementGroups)
		if time.Since(a.CreatedOn) >= PropagationLimit || !inherited && !Within(scope, a.Scope) {
			return false
		}
		// Not c.RoleDefinition: the refused request may be its own read of this role, which would wait for itself.
		guid := RoleGUID(a.RoleDefinitionID)
		role, err := Cached(ctx, c, guid, func(ctx context.Context) (RoleDefinition, error) {
			return c.readRoleDefinition(ctx, container, guid)
		})
		return err == nil && role.Permissions.Allow(action, data)
	})
}

// ownAssignments lists the caller's role assignments at a scope or, if that does not exist, at the one above it.
func (c *Client) ownAssignments(ctx context.Context, scope string) (_ []RoleAssignment, listedAt string) {
	assignments, err := Cached(ctx, c, "the caller's at "+IDKey(scope), func(ctx context.Context) ([]RoleAssignment, error) {
		caller, err := c.Caller(ctx)
		if err != nil {
			return nil, err
		}
		return c.listAssignments(ctx, scope, "$filter", "assignedTo("+odataString(caller.ObjectID)+")")
	})
	if id, _ := ParseID(scope); IsNotFound(err) && len(id.Parent) > 1 {
		return c.ownAssignments(ctx, id.Parent)
	}
	return assignments, scope
}

// afterRefusal decides whether a 4xx only shows that something is late: a token, a right, or a replica.
func (x *exchange) afterRefusal(resp *http.Response) *retry {
	ctx, waited := x.req.Context(), time.Since(x.start)
	refusal := ResponseError(resp)
	x.failures = 0
	switch {
	case refusal.Status == http.StatusUnauthorized && !x.renewed:
		x.renewed, x.tokenAge = true, time.Second
		if refusal.Has("ExpiredAuthenticationToken") || x.client.tokens.age(x.audience) > time.Minute {
			return &retry{}
		}
	case !flagged(ctx, impatientKey) && x.client.isLate(ctx, refusal):
		// ARM keeps a principal's rights with its token, so only a new token is sure to see the change.
		x.tokenAge = max(time.Second, waited/10)
		return &retry{pauseAfter(waited), "a new subscription or role to take effect"}
	case refusal.Status == http.StatusNotFound && flagged(ctx, justWrittenKey) && waited < staleFor:
		return &retry{pause: pauseAfter(waited)}
	}
	return nil
}

func (c *Client) isLate(ctx context.Context, refusal *Error) bool {
	for _, leaf := range refusal.Leaves() {
		denials := leaf.Denials()
		if len(denials) == 0 {
			if !leaf.Has("SubscriptionNotFound", "AuthorizationFailed") || !c.Propagating(refusal.Resource) {
				return false
			}
		}
		for _, denial := range denials {
			if !c.Propagating(denial.Scope) && !c.RecentlyGranted(ctx, denial.Action, denial.Scope, false) {
				return false
			}
		}
	}
	return true
}
