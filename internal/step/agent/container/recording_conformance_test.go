//go:build conformance

package container

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/sandbox"
)

// replay answers ARM requests from a recording, in order, and leaves sign-in to the sandbox.
type replay struct {
	t         *testing.T
	signIn    http.RoundTripper
	polled    bool
	Exchanges []struct {
		Method, URL       string
		Status            int
		Headers           map[string]string
		Request, Response json.RawMessage
	}
}

func (r *replay) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host != "management.azure.com" {
		return r.signIn.RoundTrip(request)
	}
	next := r.Exchanges[0]
	// The SDK's poller ends with a read of the group, and the test makes another.
	if isGroup := strings.HasSuffix(path.Dir(request.URL.Path), "/containerGroups"); isGroup && request.Method == http.MethodGet && !r.polled {
		r.polled = true
	} else {
		r.Exchanges = r.Exchanges[1:]
	}
	if next.Method != request.Method || !strings.Contains(next.URL, request.URL.Path+"?") {
		r.t.Errorf("sent %s %s, but the recording has %s %s", request.Method, request.URL, next.Method, next.URL)
	}
	header := http.Header{}
	for name, text := range next.Headers {
		header.Set(name, text)
	}
	return &http.Response{StatusCode: next.Status, Header: header, Body: io.NopCloser(bytes.NewReader(next.Response)), Request: request}, nil
}

func (r *replay) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func openRecording(t *testing.T, name string) (*replay, *azure.Client) {
	r := &replay{t: t, signIn: sandbox.New(sandbox.Options{}).Transport()}
	text, err := os.ReadFile("../../../../../shared/data/recordings/agents/" + name + ".json")
	r.must(err)
	r.must(json.Unmarshal(text, r))
	env := map[string]string{"AZURE_TENANT_ID": sandbox.TenantID, "AZURE_CLIENT_ID": sandbox.ClientID, "AZURE_CLIENT_SECRET": sandbox.ClientSecret}
	signIn, err := azure.SignInFromEnvironment(func(name string) string { return env[name] })
	r.must(err)
	client, err := azure.New(azure.Options{SignIn: signIn, Transport: r})
	r.must(err)
	return r, client
}

// What Azure adds to a group and withholds from it must not look like a difference.
func TestConformanceRecordedGroupsReadBackAsTheyWereSent(t *testing.T) {
	for _, name := range []string{"create-list-logs-delete", "user-identity-create", "vnet-create"} {
		synctest.Test(t, func(t *testing.T) {
			r, client := openRecording(t, name)
			ctx := azure.AllowWrites(t.Context())
			address, err := url.Parse(r.Exchanges[0].URL)
			r.must(err)
			sent := azure.ContainerGroup{ID: address.Path}
			if put := r.Exchanges[0]; put.Request[0] == '{' {
				r.must(json.Unmarshal(put.Request, &sent))
			} else {
				// This recording lacks the request, so the reply stands in for it.
				r.must(json.Unmarshal(put.Response, &sent))
			}

			poller, err := client.BeginContainerGroup(ctx, sent)
			r.must(err)
			_, err = azure.Await(ctx, azure.Wait{}, poller)
			r.must(err)
			read, err := client.ContainerGroup(ctx, sent.ID)
			r.must(err)
			if diff := cmp.Diff(describe(sent), describe(*read)); diff != "" || !IsProvisioned(*read) {
				t.Errorf("%s is %s, and differs: %s", name, read.Properties.ProvisioningState, diff)
			}
			if len(r.Exchanges) == 0 {
				return
			}
			listed, err := client.ContainerGroups(ctx, azure.Container(sent.ID))
			r.must(err)
			log, err := client.ContainerLog(ctx, sent.ID, Main(*read).Name, 1)
			r.must(err)
			r.must(client.DeleteContainerGroup(azure.PermitRemoval(ctx, []string{sent.ID}), sent.ID))
			if diff := cmp.Diff(describe(sent), describe(listed[0])); diff != "" || log != "hello\n" {
				t.Errorf("the log is %q, and the list differs: %s", log, diff)
			}
		})
	}
}
