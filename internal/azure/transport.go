package azure

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/azvend/azvend/internal/problem"
)

const connectionsPerHost = 128

var errProxyRefused = errors.New("the proxy refused the connection")

// NewTransport reaches the network through the proxy, and with the extra CA, that the environment names.
func NewTransport(getenv func(string) string) (*http.Transport, error) {
	roots, err := trustedRoots(cmp.Or(getenv("AZVEND_CA_FILE"), getenv("AGENT_CAINFO")))
	if err != nil {
		return nil, err
	}
	proxy, err := proxyFrom(getenv)
	if err != nil {
		return nil, err
	}
	return &http.Transport{
		Proxy: proxy,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
			if resp.StatusCode != http.StatusOK {
				return fmt.Errorf("%w: %s", errProxyRefused, resp.Status)
			}
			return nil
		},
		DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: 15 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
		MaxConnsPerHost:     connectionsPerHost,
		MaxIdleConnsPerHost: connectionsPerHost,
		IdleConnTimeout:     90 * time.Second,
	}, nil
}

// trustedRoots gives nil, which means the system's, if there is no file to add.
func trustedRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	const fix = "set AZVEND_CA_FILE to a file of certificates in PEM form"
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, problem.Errorf(problem.Network, "cannot read the CA file: %v", err).WithFix(fix)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, problem.Errorf(problem.Network, "cannot read the system's CA certificates: %v", err)
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, problem.Errorf(problem.Network, "the CA file %s holds no certificate", file).WithFix(fix)
	}
	return roots, nil
}

func proxyFrom(getenv func(string) string) (func(*http.Request) (*url.URL, error), error) {
	config := httpproxy.Config{
		HTTPSProxy: cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy")),
		NoProxy:    cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
	}
	var bypass []*regexp.Regexp
	if config.HTTPSProxy == "" && getenv("AGENT_PROXYURL") != "" {
		var err error
		if config.HTTPSProxy, bypass, err = agentProxy(getenv); err != nil {
			return nil, err
		}
	}
	// Only managed identity uses plain HTTP, to an address on this machine, so HTTP_PROXY is left out.
	choose := config.ProxyFunc()
	return func(req *http.Request) (*url.URL, error) {
		if slices.ContainsFunc(bypass, func(pattern *regexp.Regexp) bool { return pattern.MatchString(req.URL.String()) }) {
			return nil, nil
		}
		return choose(req.URL)
	}, nil
}

// agentProxy reads the proxy that an Azure Pipelines agent was configured with.
// https://github.com/microsoft/azure-pipelines-task-lib/blob/master/node/docs/proxy.md
func agentProxy(getenv func(string) string) (string, []*regexp.Regexp, error) {
	address, err := url.Parse(getenv("AGENT_PROXYURL"))
	if err != nil {
		// The parse error is left out, since it would quote the URL with its password.
		return "", nil, problem.Errorf(problem.Network, "the agent's proxy address is not a URL")
	}
	if user := getenv("AGENT_PROXYUSERNAME"); user != "" {
		address.User = url.UserPassword(user, cmp.Or(getenv("SECRET_AGENT_PROXYPASSWORD"), getenv("AGENT_PROXYPASSWORD")))
	}
	var patterns []string
	if err := json.Unmarshal([]byte(cmp.Or(getenv("AGENT_PROXYBYPASSLIST"), "[]")), &patterns); err != nil {
		return "", nil, problem.Errorf(problem.Network, "cannot read the agent's proxy bypass list: %v", err)
	}
	bypass := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		if bypass[i], err = regexp.Compile("(?i)" + pattern); err != nil {
			return "", nil, problem.Errorf(problem.Network, "cannot read the agent's proxy bypass list: %v", err)
		}
	}
	return address.String(), bypass, nil
}
