package faults_test

import (
	"cmp"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/azvend/azvend/internal/sandbox"
)

var (
	shellWord  = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"]+)+`)
	shellQuote = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
)

// carryOut does what printed commands say and no more, as an administrator with az would.
func (s *scene) carryOut(script string) {
	s.t.Helper()
	expand := strings.NewReplacer(`"$PRINCIPAL_ID"`, s.me, `"$(az account show --query tenantId -o tsv)"`, sandbox.TenantID)
	for line := range strings.Lines(expand.Replace(script)) {
		line = strings.TrimSpace(line)
		flags, previous := map[string]string{}, ""
		for _, word := range shellWord.FindAllString(line, -1) {
			flags[previous], previous = shellQuote.ReplaceAllString(word, "$1$2"), word
		}
		switch {
		case strings.HasPrefix(line, "az role assignment create "):
			if err := s.Grant(flags["--assignee"], flags["--role"], flags["--scope"]); err != nil {
				s.t.Fatalf("%s: %v", line, err)
			}
		case strings.HasPrefix(line, "az rest "):
			s.rest(flags["--method"], flags["--url"], flags["--resource"], flags["--body"])
		case strings.HasPrefix(line, "# By hand") && strings.Contains(line, "Project Collection Administrators"):
			s.AdministerDevOps(client)
		case line != "" && line != "set -eu" && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, ": "):
			s.t.Fatalf("not a command: %s", line)
		}
	}
}

func (s *scene) rest(method, address, resource, body string) {
	s.t.Helper()
	const arm = "https://management.azure.com"
	if strings.HasPrefix(address, "/") {
		address = arm + address
	}
	request, err := http.NewRequestWithContext(s.t.Context(), strings.ToUpper(method), address, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+s.Token(sandbox.ClientID, cmp.Or(resource, arm)))
	request.Header.Set("Content-Type", "application/json")
	response, err := s.Transport().RoundTrip(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if text, _ := io.ReadAll(response.Body); response.StatusCode > http.StatusAccepted || strings.Contains(string(text), `"isSuccess":false`) {
		s.t.Fatalf("%s %s: %d %s", method, address, response.StatusCode, text)
	}
}
