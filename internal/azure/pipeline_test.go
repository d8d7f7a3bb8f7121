package azure_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/problem"
)

func put(ctx context.Context, c *azure.Client, id string) error {
	_, err := azure.Send[document](azure.AllowWrites(ctx), c, http.MethodPut, id, version, document{"location": "westeurope"})
	return err
}

func get(ctx context.Context, c *azure.Client, id string) error {
	_, err := azure.Get[document](ctx, c, id, version)
	return err
}

func TestGuardPassesOnlyReads(t *testing.T) {
	const arm = "https://management.azure.com"
	for request, passes := range map[string]bool{
		"GET " + arm + group:    true,
		"PUT " + arm + group:    false,
		"PATCH " + arm + group:  false,
		"DELETE " + arm + group: false,
		"POST " + arm + group + "/providers/Microsoft.Resources/deployments/d/whatIf":   true,
		"POST " + arm + group + "/providers/microsoft.resources/deployments/d/validate": true,
		"POST " + arm + group + "/providers/Microsoft.Resources/deployments/d/cancel":   false,
		"PUT " + arm + group + "/providers/Microsoft.Resources/deployments/validate":    false,
		"POST " + arm + subscription + "/providers/Microsoft.Network/register":          false,
		"POST https://contoso.azurecr.io/oauth2/exchange":                               true,
		"POST https://api.github.com/app/installations/7/access_tokens":                 true,
		"POST https://api.github.com/orgs/o/actions/runners/registration-token":         false,
		"POST https://dev.azure.com/o/_apis/distributedtask/pools":                      false,
	} {
		f := always(200, "{}")
		method, address, _ := strings.Cut(request, " ")
		_, err := f.client(t).Call(t.Context(), method, address, nil, nil, nil)
		if sent := len(f.requests) > 0; sent != passes || errors.Is(err, azure.ErrReadOnly) == passes {
			t.Errorf("%s: sent %t, error %v", request, sent, err)
		}
	}
}

func TestOnlyAPermitForThatResourceLetsARequestLoseIt(t *testing.T) {
	const arm = "https://management.azure.com"
	stack := group + "/providers/Microsoft.Resources/deploymentStacks/s"
	for request, target := range map[string]string{
		"DELETE " + arm + group: group,
		"PUT " + arm + stack:    stack,
		"POST " + arm + subscription + "/providers/Microsoft.Subscription/cancel": subscription,
	} {
		method, address, _ := strings.Cut(request, " ")
		writes := azure.AllowWrites(t.Context())
		for ctx, passes := range map[context.Context]bool{
			writes: false, azure.PermitRemoval(writes, []string{target + "2"}): false, azure.PermitRemoval(writes, []string{strings.ToUpper(target)}): true,
		} {
			f := always(200, "{}")
			_, err := f.client(t).Call(ctx, method, address, nil, nil, nil)
			if sent := len(f.requests) > 0; sent != passes || errors.Is(err, azure.ErrNoPermit) == passes {
				t.Errorf("%s: sent %t, error %v", request, sent, err)
			}
		}
	}
}

func TestTypedClientsAreGuardedAndRegisterNothing(t *testing.T) {
	f := always(409, armError("MissingSubscriptionRegistration", "not registered"))
	c := f.client(t)
	groups, err := armresources.NewResourceGroupsClient(tenant, c.Credential(), c.ARMOptions())
	must(t, err)
	if _, err := groups.CreateOrUpdate(t.Context(), "rg", armresources.ResourceGroup{}, nil); !errors.Is(err, azure.ErrReadOnly) {
		t.Errorf("got %v, want the guard's refusal", err)
	}
	_, err = groups.CreateOrUpdate(azure.AllowWrites(t.Context()), "rg", armresources.ResourceGroup{}, nil)
	if !azure.HasCode(err, "MissingSubscriptionRegistration") || len(f.requests) != 1 {
		t.Errorf("got %v after %q", err, f.requests)
	}
}

func TestTokensGoOnlyToTheirOwnHosts(t *testing.T) {
	f := &fake{answer: func(_ int, req *http.Request) (*http.Response, error) {
		if req.Header.Get("Authorization") != "" {
			t.Errorf("a token was sent to %s", req.URL)
		}
		return reply(302, "", "Location", "https://dev.azure.com/_signin")
	}}
	resp, err := f.client(t).HTTPClient().Get("https://dev.azure.com/o/_apis/projects")
	must(t, err)
	must(t, resp.Body.Close())
	if resp.StatusCode != http.StatusFound || len(f.requests) != 1 {
		t.Errorf("got %d after %q, want the redirect itself", resp.StatusCode, f.requests)
	}
}

func TestRetriesResendTheBodyAndObeyRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fake{answer: func(n int, req *http.Request) (*http.Response, error) {
			if body, _ := io.ReadAll(req.Body); !strings.Contains(string(body), "westeurope") {
				t.Errorf("try %d has the body %q", n, body)
			}
			switch n {
			case 1:
				return reply(429, armError("SubscriptionRequestsThrottled", ""), "Retry-After", "170")
			case 2:
				return nil, io.ErrUnexpectedEOF
			case 3:
				return reply(503, "<html>")
			default:
				return reply(200, "{}")
			}
		}}
		var reasons []string
		start := time.Now()
		must(t, put(azure.OnWait(t.Context(), func(reason string) { reasons = append(reasons, reason) }), f.client(t), group))
		wantElapsed(t, start, 170*time.Second, 171*time.Second)
		if !slices.Equal(reasons, []string{"waiting for the rate limit of management.azure.com"}) {
			t.Errorf("reasons: %q", reasons)
		}
	})
}

func TestFailuresThatLastEnd(t *testing.T) {
	failing := func(err error) *fake {
		return &fake{answer: func(int, *http.Request) (*http.Response, error) { return nil, err }}
	}
	for name, c := range map[string]struct {
		server *fake
		most   time.Duration
		says   string
	}{
		"outage":         {always(500, armError("InternalServerError", "oops")), 100 * time.Second, "500 InternalServerError"},
		"not modelled":   {always(501, ""), 0, "Not Implemented"},
		"creation quota": {always(429, armError("TooManyRequests", "Subscription is not created. Please try again later."), "Retry-After", "5"), 0, "not created"},
		"a day's wait":   {always(429, "", "Retry-After", "86400"), 0, "429"},
		"no route":       {failing(&net.OpError{Op: "dial", Err: errors.New("no such host")}), 5 * time.Second, "HTTPS_PROXY"},
		"lost replies":   {failing(io.EOF), 100 * time.Second, "network: no answer"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			if err := put(t.Context(), c.server.client(t), group); err == nil || !strings.Contains(err.Error(), c.says) {
				t.Errorf("%s: got %v, want %q", name, err, c.says)
			}
			wantElapsed(t, start, 0, c.most)
		})
	}
}

func TestWriteOnceReadsBeforeSendingAgain(t *testing.T) {
	for _, tookEffect := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			writes, start := 0, time.Now()
			c := (&fake{answer: func(n int, req *http.Request) (*http.Response, error) {
				switch {
				case n == 1:
					return reply(429, "", "Retry-After", "1")
				case req.Method == http.MethodPut:
					if writes++; writes == 1 {
						return nil, io.EOF
					}
					return reply(201, "{}")
				case tookEffect && time.Since(start) > 3*time.Second:
					return reply(200, "{}")
				default:
					return reply(404, armError("ResourceNotFound", ""))
				}
			}}).client(t)
			must(t, azure.WriteOnce(t.Context(), func(ctx context.Context) error { return put(ctx, c, group) },
				func(ctx context.Context) (bool, error) {
					found, err := azure.Find[document](ctx, c, group, version)
					return found != nil, err
				}))
			if want := map[bool]int{true: 1, false: 2}[tookEffect]; writes != want {
				t.Errorf("took effect %t: %d writes, want %d", tookEffect, writes, want)
			}
		})
	}
}

func TestRefusalIsWaitedForOnlyAfterAChange(t *testing.T) {
	const denial = "The client 'a' with object id 'b' does not have authorization to perform action 'x/write' over scope '%s' or the scope is invalid."
	for name, c := range map[string]struct {
		status     int
		body       string
		changedAgo time.Duration
		passes     bool
		waits      time.Duration
	}{
		"late role":         {403, armError("AuthorizationFailed", fmt.Sprintf(denial, strings.ToUpper(group))), 0, true, 30 * time.Second},
		"late subscription": {404, armError("SubscriptionNotFound", ""), 0, true, 30 * time.Second},
		"under a template":  {400, armError("InvalidTemplateDeployment", fmt.Sprintf(denial, group)), 0, true, 30 * time.Second},
		"never arrives":     {403, armError("AuthorizationFailed", fmt.Sprintf(denial, group)), azure.PropagationLimit - 10*time.Second, false, 10 * time.Second},
		"old change":        {403, armError("AuthorizationFailed", fmt.Sprintf(denial, group)), time.Hour, false, 0},
		"linked elsewhere":  {403, armError("LinkedAuthorizationFailed", fmt.Sprintf(denial, "/subscriptions/"+tenant)), 0, false, 0},
		"policy":            {403, armError("RequestDisallowedByPolicy", "no"), 0, false, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, refused := time.Now(), map[string]bool{}
			client := (&fake{answer: func(_ int, req *http.Request) (*http.Response, error) {
				token := req.Header.Get("Authorization")
				if time.Since(start) >= 30*time.Second && !refused[token] {
					return reply(200, "{}")
				}
				refused[token] = true
				return reply(c.status, c.body)
			}}).client(t)
			client.Changed(subscription, start.Add(-c.changedAgo))
			if err := put(t.Context(), client, group); (err == nil) != c.passes {
				t.Errorf("%s: got %v", name, err)
			}
			wantElapsed(t, start, c.waits, c.waits*115/100)
		})
	}
}

func TestListFollowsEmptyPagesAndEscapesText(t *testing.T) {
	f := &fake{answer: func(n int, _ *http.Request) (*http.Response, error) {
		return reply(200, []string{
			`{"value":[1],"nextLink":"https://management.azure.com/p?n=2"}`,
			`{"value":[],"nextLink":"https://management.azure.com/p?n=3"}`,
			`{"value":[2],"nextLink":null}`,
		}[n-1])
	}}
	got, err := azure.List[int](t.Context(), f.client(t), "/a b?c#d%/e", version, "$filter", "x eq 'a&b+c'")
	must(t, err)
	const want = "GET https://management.azure.com/a%20b%3Fc%23d%25/e?%24filter=x%20eq%20%27a%26b%2Bc%27&api-version=" + version
	if !slices.Equal(got, []int{1, 2}) || f.requests[0] != want {
		t.Errorf("got %v after %q", got, f.requests)
	}
}

func TestBlankOrDottedIDIsNeverSent(t *testing.T) {
	f := always(200, "{}")
	for _, id := range []string{"", azure.GroupScope("", "rg"), azure.GroupScope(tenant, ""), group + "/../other"} {
		wantProblem(t, put(t.Context(), f.client(t), id), problem.Manifest)
	}
	if len(f.requests) > 0 {
		t.Errorf("sent %q", f.requests)
	}
}
