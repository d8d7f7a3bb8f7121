package azure_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/azvend/azvend/internal/azure"
)

// https://github.com/Azure/azure-sdk-for-go/issues/18809
func TestANextLinkMayHoldSpaces(t *testing.T) {
	f := &fake{answer: func(n int, req *http.Request) (*http.Response, error) {
		switch {
		case strings.Contains(req.URL.RequestURI(), " "):
			return reply(400, "The request is badly formed.")
		case n == 1:
			return reply(200, `{"value":[{}],"nextLink":"https://management.azure.com:443/next?$filter=principalId eq 'p'"}`)
		default:
			return reply(200, `{"value":[{}]}`)
		}
	}}
	if all, err := f.client(t).RoleAssignments(t.Context(), subscription, "p"); err != nil || len(all) != 2 {
		t.Errorf("got %d assignments and %v", len(all), err)
	}
}

func TestAReplyMayBeginWithAByteOrderMark(t *testing.T) {
	const body = "\uFEFF" + `{"message":"hello"}`
	got, err := azure.Get[struct{ Message string }](t.Context(), always(200, body).client(t), group, version)
	if err != nil || got.Message != "hello" {
		t.Errorf("got %q and %v", got.Message, err)
	}
	_, err = azure.Get[struct{}](t.Context(), always(400, body).client(t), group, version)
	if refusal, ok := azure.AsError(err); !ok || refusal.Message != "hello" {
		t.Errorf("got %v", err)
	}
}

func TestWhatIfIsSentNoTags(t *testing.T) {
	f := &fake{answer: func(_ int, req *http.Request) (*http.Response, error) {
		if body, _ := io.ReadAll(req.Body); strings.Contains(string(body), "tags") {
			t.Errorf("the body is %s", body)
		}
		return reply(200, `{"status":"Succeeded"}`)
	}}
	_, err := f.client(t).WhatIf(t.Context(), azure.ResourceID(group, azure.DeploymentType, "d"), azure.DeploymentRequest{Tags: map[string]string{"a": "b"}})
	must(t, err)
}

func TestAStackIsFollowedWithoutItsOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fake{answer: func(_ int, req *http.Request) (*http.Response, error) {
			switch {
			case req.Method == http.MethodPut:
				return reply(201, `{"properties":{"provisioningState":"initializing"}}`, "Azure-AsyncOperation", "https://management.azure.com"+subscription+"/operation")
			case strings.HasSuffix(req.URL.Path, "/operation"):
				return reply(403, armError("AuthorizationFailed", "No."))
			default:
				return reply(200, `{"properties":{"provisioningState":"succeeded"}}`)
			}
		}}
		id := azure.ResourceID(group, azure.StackType, "s")
		stack, err := f.client(t).Deploy(azure.PermitRemoval(azure.AllowWrites(t.Context()), []string{id}), id, azure.DeploymentRequest{}, nil)
		if err != nil || !stack.Succeeded() {
			t.Errorf("got %v and %v", stack, err)
		}
	})
}

func TestAHostIsTriedForAsLongAsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := time.Now().Add(30 * time.Second)
		f := &fake{answer: func(int, *http.Request) (*http.Response, error) {
			if time.Now().Before(up) {
				return nil, &net.OpError{Op: "dial", Err: errors.New("network is unreachable")}
			}
			return reply(200, "{}")
		}}
		client, err := azure.New(azure.Options{SignIn: azure.SignIn{Method: azure.ClientSecret, TenantID: tenant, ClientID: "app", Secret: "hunter2"}, Transport: f, Unreachable: time.Minute})
		must(t, err)
		_, err = client.Call(t.Context(), http.MethodGet, "https://service.example", nil, nil, nil)
		must(t, err)
	})
}
