// Package access is the way into agents' pools: signing in to each CI service, making pools, and letting identities join them.
package access

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/pool"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/runner"
	"github.com/azvend/azvend/internal/value"
)

// Settings are the keys that name a set's pool.
type Settings struct {
	AzureDevOps *DevOps `json:"azureDevOps" jsonschema_description:"The Azure DevOps pool to join."`
	GitHub      *GitHub `json:"github" jsonschema_description:"The GitHub repository, organisation or enterprise to join."`
}

// Pool gives the pool, or nil for plain container groups.
func (s Settings) Pool() *Pool {
	switch {
	case s.AzureDevOps != nil:
		return new(s.AzureDevOps.pool())
	case s.GitHub != nil:
		return new(s.GitHub.pool())
	}
	return nil
}

// Service is all that differs between the CI services.
type Service interface {
	// Key is the service's key in the manifest. A container group's azvend-pool tag holds it too.
	Key() string
	publicHost() string
	// needsSecret is false if an Azure identity can sign in.
	needsSecret() bool
	// variables gives those that tell an agent where to register, and the name of the one that takes a token. read is its reverse.
	variables(p Pool, agent string) (plain map[string]string, token string)
	read(variables map[string]string) Pool
	open(context.Context, *Pools, Pool) (pool.Pool, error)
	// rights are listed, and not checked: no API says whether the caller has them.
	rights(Pool) []problem.Grant
	// checkStart and checkDrain find what would stop an agent from starting, or from being drained.
	checkStart(context.Context, *Pools, Pool, *pool.Roster) problem.List
	checkDrain(context.Context, *Pools, Pool) problem.List
	// refine improves the problem that was found in one of the service's errors.
	refine(ctx context.Context, all *Pools, p Pool, err error, found *problem.Problem)
}

var services = []Service{devOps{}, gitHub{}}

// Pool is where agents register, with the way to sign in there.
type Pool struct {
	Service
	// Secret is the manifest's credential. It is not set where the agents' identity signs in.
	Secret value.Sensitive
	// secretURL is all that is known of the credential of a group that has left the manifest.
	secretURL         string
	url, apiURL, name string
	appID             int64
	group             string
	labels            []string
	persistent        bool
}

// UsesIdentity reports whether the containers need their identity: to register, or to read the secret that does.
// A nil pool is that of plain container groups.
func (p *Pool) UsesIdentity() bool {
	return p != nil && (p.Secret.SecretRef() == nil || p.Secret.SecretRef().VaultID != "")
}

// Variables gives those that tell an agent where to register, and the name of the one that takes a token.
// A secret in Key Vault goes by its address alone.
func (p *Pool) Variables(agent string, cloud azure.Cloud) (plain map[string]string, token string) {
	plain, token = p.variables(*p, agent)
	if secret := p.Secret.SecretRef(); secret != nil && secret.VaultID != "" {
		plain[runner.EnvSecretURL], _ = cloud.SecretURL(secret.VaultID, secret.Name) // Reading the secret reports a bad name.
	}
	return plain, token
}

// Rights are those to manage the pool's agents.
func (p *Pool) Rights() []problem.Grant {
	if p == nil {
		return nil
	}
	return p.rights(*p)
}

func (p Pool) byHand(what string) problem.Grant {
	return problem.Grant{Action: diagnose.ManageAction, Scope: p.url, Role: what}
}

func (p Pool) mode() string {
	if p.persistent {
		return runner.ModePersistent
	}
	return ""
}
func (p Pool) hasSecret() bool { return p.Secret.IsSet() || p.secretURL != "" }

func (p Pool) signInKey() string {
	credential := p.secretURL
	if ref := p.Secret.SecretRef(); ref != nil {
		credential = ref.Key
	}
	return fmt.Sprint(strings.ToLower(p.url), " ", p.apiURL, " ", p.appID, " ", credential)
}

func (p Pool) host() string {
	address, err := url.Parse(p.url)
	if err != nil {
		return ""
	}
	return strings.ToLower(address.Host)
}

// VariableKeys gives, for each variable that azvend sets, the manifest key behind it.
var VariableKeys = map[string]string{
	runner.EnvClientID: "identity.clientId", runner.EnvSecretURL: "secrets",
	runner.EnvDevOpsURL: "azureDevOps.organization", runner.EnvDevOpsPool: "azureDevOps.pool", runner.EnvDevOpsName: "name",
	runner.EnvDevOpsToken: "azureDevOps.token", runner.EnvDevOpsMode: "azureDevOps.persistent",
	runner.EnvGitHubURL: "github.url", runner.EnvGitHubAPIURL: "github.apiUrl", runner.EnvGitHubName: "name",
	runner.EnvGitHubGroup: "github.group", runner.EnvGitHubLabels: "github.labels", runner.EnvGitHubAppID: "github.appId",
	runner.EnvGitHubToken: "github.token", runner.EnvGitHubMode: "github.persistent",
}
