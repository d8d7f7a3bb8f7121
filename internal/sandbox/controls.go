package sandbox

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The methods in this file set the scene for a test. They act at once and are not logged.

// Admin sends an ARM request as the default client, with no delay, fault or log entry, and returns
// the status and body of the reply. The target is a path; an api-version is added if it has none.
// The body is nil, JSON text or a value to send as JSON.
func (s *Sandbox) Admin(method, target string, body any) (status int, response []byte) {
	return s.As(ClientID, method, target, body)
}

// As is Admin for any client, with the roles that it has.
func (s *Sandbox) As(clientID, method, target string, body any) (status int, response []byte) {
	defer s.lock()()
	defer func() { s.preloading = false }()
	s.preloading = true
	if text, ok := body.(string); ok {
		body = []byte(text)
	}
	r := internalRequest(&caller{principal: s.client(clientID)}, method, target, body)
	if r.apiVersion() == "" {
		r.query.Set("api-version", latestAPIVersion)
	}
	answer := s.dispatch(r)
	if answer.body != nil {
		response = marshal(answer.body)
	}
	s.runDueEvents(s.now)
	return answer.status, response
}

// Token returns an access token for a client and a resource such as https://management.azure.com.
func (s *Sandbox) Token(clientID, audience string) string {
	defer s.lock()()
	return s.accessToken(s.client(clientID), audience)
}

// Grant gives a principal, by object ID, a role by name or GUID. It is in force at once.
func (s *Sandbox) Grant(objectID, roleName, scope string) error {
	defer s.lock()()
	given := cmp.Or(s.roleNamed(roleName), s.roleByID(roleName))
	if given == nil {
		return fmt.Errorf("the sandbox has no role %q", roleName)
	}
	if f := s.checkScope(scope); f != nil {
		return fmt.Errorf("cannot grant %s: %s", roleName, f.Message)
	}
	s.assignPropagated(objectID, given, strings.TrimSuffix(scope, "/"))
	return nil
}

// Revoke takes away a role that was assigned at exactly that scope.
func (s *Sandbox) Revoke(objectID, roleName, scope string) error {
	defer s.lock()()
	res := s.assignmentOf(objectID, cmp.Or(s.roleNamed(roleName), s.roleByID(roleName)), scope)
	if res == nil {
		return fmt.Errorf("%s does not hold %s on %s", objectID, roleName, scope)
	}
	s.drop(res)
	return nil
}

// GrantBilling lets a principal create subscriptions on a billing scope and those below it.
func (s *Sandbox) GrantBilling(objectID, scope string) {
	defer s.lock()()
	s.governance.billingRoles[objectID] = append(s.governance.billingRoles[objectID], scope)
}

// RevokeBilling takes away all of a principal's billing roles.
func (s *Sandbox) RevokeBilling(objectID string) {
	defer s.lock()()
	delete(s.governance.billingRoles, objectID)
}

// CapCreation lets a billing account, given by name or by any scope in it, create n more subscriptions.
func (s *Sandbox) CapCreation(account string, n int) {
	defer s.lock()()
	s.governance.creationsLeft[billingAccountOf(billingAccountPrefix+strings.TrimPrefix(account, billingAccountPrefix))] = n
}

// AcceptOwnership acts as the other tenant that a subscription was made for.
func (s *Sandbox) AcceptOwnership(subscriptionID string) {
	defer s.lock()()
	if state := s.subscription(subscriptionID); state != nil {
		state.accepted = true
	}
}

// RefuseBudgets makes a vended subscription refuse budgets until it is that old.
func (s *Sandbox) RefuseBudgets(age time.Duration) {
	defer s.lock()()
	s.governance.minAgeForBudgets = age
}

// AddPolicy assigns a deny policy.
func (s *Sandbox) AddPolicy(p Policy) {
	defer s.lock()()
	s.governance.policies = append(s.governance.policies, p)
}

// AddDeny adds a deny assignment.
func (s *Sandbox) AddDeny(d Deny) {
	defer s.lock()()
	s.addDeny(d)
}

// StallProvider keeps a provider in Registering for ever. If usable, writes pass after the usual
// delay all the same, as when it is stuck only in other regions.
func (s *Sandbox) StallProvider(namespace string, usable bool) {
	defer s.lock()()
	s.governance.stalled[strings.ToLower(namespace)] = usable
}

// HoldFeature keeps a feature Pending, as one that needs Microsoft's approval.
func (s *Sandbox) HoldFeature(namespace, feature string) {
	defer s.lock()()
	s.governance.pendingFeatures[strings.ToLower(namespace+"/"+feature)] = true
}

// Federate replaces the issuers and subjects that a client trusts.
func (s *Sandbox) Federate(clientID string, trusted ...Federation) {
	defer s.lock()()
	s.client(clientID).federations = slices.Clone(trusted)
}

// Assertion returns an OIDC token with any claims, which lasts an hour.
func (s *Sandbox) Assertion(claims Federation) string {
	defer s.lock()()
	return s.assertion(claims, time.Hour)
}

// AddCertificate lets a client sign in with a certificate's key.
func (s *Sandbox) AddCertificate(clientID string, certificate *x509.Certificate) {
	defer s.lock()()
	client := s.client(clientID)
	client.certificates = append(client.certificates, certificate)
}
