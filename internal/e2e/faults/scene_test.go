package faults_test

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/azvend/azvend/internal/cli/clitest"
	"github.com/azvend/azvend/internal/sandbox"
)

const (
	client = "aaaaaaaa-0000-0000-0000-000000000001"
	team   = "99999999-0000-0000-0000-000000000001"

	groups       = "/providers/Microsoft.Management/managementGroups/"
	subscription = "/subscriptions/" + sandbox.SubscriptionID
	library      = subscription + "/resourceGroups/TemplateLibrary"
	shared       = subscription + "/resourceGroups/rg-shared"
	appGroup     = subscription + "/resourceGroups/rg-app"
	netGroup     = subscription + "/resourceGroups/rg-net"
	network      = netGroup + "/providers/Microsoft.Network/virtualNetworks/vnet"
	identity     = netGroup + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/id-ci"
	registry     = shared + "/providers/Microsoft.ContainerRegistry/registries/contoso"
	vault        = shared + "/providers/Microsoft.KeyVault/vaults/contoso-ci"
	specs        = library + "/providers/Microsoft.Resources/templateSpecs/"
	enrollment   = "/providers/Microsoft.Billing/billingAccounts/1234567/enrollmentAccounts/7654321"
	section      = "/providers/Microsoft.Billing/billingAccounts/contoso/billingProfiles/main/invoiceSections/it"

	correlationID = "c0ffee00-0000-0000-0000-000000000000"
)

// scene is the built-in tenant with two more groups, a network, an identity and the templates as specs.
type scene struct {
	*clitest.World
	t *testing.T
	// me is the object ID of a client that starts with no right.
	me string
}

func inTenant(t *testing.T, profile sandbox.Profile, test func(*scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := clitest.New(t, sandbox.Options{Profile: profile})
		test(&scene{World: w, t: t, me: w.ObjectID(client)})
	})
}

func inScene(t *testing.T, profile sandbox.Profile, test func(*scene)) {
	t.Helper()
	inTenant(t, profile, func(s *scene) {
		s.furnish()
		test(s)
	})
}

func (s *scene) furnish() {
	for _, namespace := range []string{"Network", "ManagedIdentity", "ContainerInstance"} {
		s.admin("POST", subscription+"/providers/Microsoft."+namespace+"/register", nil)
	}
	for _, id := range []string{appGroup, netGroup, identity} {
		s.admin("PUT", id, `{"location": "westeurope"}`)
	}
	s.admin("PUT", network, `{"location": "westeurope", "properties": {"addressSpace": {"addressPrefixes": ["10.0.0.0/16"]}, "subnets": [
		{"name": "plain", "properties": {"addressPrefix": "10.0.0.0/24"}},
		{"name": "agents", "properties": {"addressPrefix": "10.0.1.0/24", "delegations": [
			{"name": "aci", "properties": {"serviceName": "Microsoft.ContainerInstance/containerGroups"}}]}}]}}`)
	for name, body := range templates {
		s.Write(name+".json", body)
		s.admin("PUT", specs+name, `{"location": "westeurope"}`)
		s.admin("PUT", specs+name+"/versions/1.0.0", `{"location": "westeurope", "properties": {"mainTemplate": `+body+`}}`)
	}
}

func (s *scene) admin(method, target string, body any) {
	s.t.Helper()
	if status, reply := s.Admin(method, target, body); status >= http.StatusBadRequest {
		s.t.Fatalf("%s %s: %d %s", method, target, status, reply)
	}
}

// holding signs in as the limited client, with pairs of a role and its scope.
func (s *scene) holding(pairs ...string) {
	s.t.Helper()
	s.Env["AZURE_CLIENT_ID"] = client
	for pair := range slices.Chunk(pairs, 2) {
		if err := s.Grant(s.me, pair[0], pair[1]); err != nil {
			s.t.Fatal(err)
		}
	}
}

func holding(pairs ...string) func(*scene) { return func(s *scene) { s.holding(pairs...) } }

// reply is an answer that no manifest can provoke in the sandbox.
type reply struct {
	// to is a pattern for "METHOD URL".
	to     string
	status int
	body   string
	// times is how often it is given. Zero is always.
	times int64
}

func refusal(to string, status int, code, message string) reply {
	return reply{to: to, status: status, body: `{"error": ` + node(code, message) + `}`}
}

func node(code, message string, details ...string) string {
	return `{"code": "` + code + `", "message": "` + strings.ReplaceAll(message, `"`, `\"`) + `", "details": [` + strings.Join(details, ",") + `]}`
}

// inject gives the count of the requests that matched.
func (s *scene) inject(r reply) *atomic.Int64 {
	next, pattern, seen := s.Wire, regexp.MustCompile("(?i)"+r.to), new(atomic.Int64)
	s.Wire = clitest.WireFunc(func(request *http.Request) (*http.Response, error) {
		if !pattern.MatchString(request.Method + " " + request.URL.String()) {
			return next.RoundTrip(request)
		}
		if count := seen.Add(1); r.times > 0 && count > r.times {
			return next.RoundTrip(request)
		}
		header := http.Header{"Content-Type": {"application/json"}, "X-Ms-Correlation-Request-Id": {correlationID}}
		if strings.HasPrefix(r.body, "<") {
			header.Set("Content-Type", "text/html")
		}
		return &http.Response{StatusCode: r.status, Header: header, Body: io.NopCloser(strings.NewReader(r.body)), Request: request}, nil
	})
	return seen
}

func answering(to string, status int, code, message string) func(*scene) {
	return func(s *scene) { s.inject(refusal(to, status, code, message)) }
}

// before acts once, just ahead of the first request that matches.
func (s *scene) before(to string, act func()) {
	next, pattern, once := s.Wire, regexp.MustCompile("(?i)"+to), sync.OnceFunc(act)
	s.Wire = clitest.WireFunc(func(request *http.Request) (*http.Response, error) {
		if pattern.MatchString(request.Method + " " + request.URL.String()) {
			once()
		}
		return next.RoundTrip(request)
	})
}

func forbidding(resourceType string) func(*scene) {
	return func(s *scene) {
		s.AddPolicy(sandbox.Policy{Name: "Approved types only", Scope: groups + "contoso", DeniedTypes: []string{resourceType}})
	}
}
