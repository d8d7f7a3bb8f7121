package access

import (
	"context"
	"errors"
	"strings"

	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/pool"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/runner"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/value"
)

// DevOps is an Azure DevOps pool.
type DevOps struct {
	Organization       string          `json:"organization" jsonschema:"required" jsonschema_description:"The organisation's name or URL, or the URL of a Server's collection."`
	Pool               string          `json:"pool" jsonschema:"required" jsonschema_description:"The pool's name. It is made if it is absent."`
	Projects           []string        `json:"projects" jsonschema_description:"Projects whose pipelines may name the pool."`
	AuthorizePipelines bool            `json:"authorizePipelines" jsonschema_description:"Opens the pool to every pipeline of a project that it is added to."`
	Token              value.Sensitive `json:"token" jsonschema_description:"A secret with a personal access token. Only a Server needs one."`
	Persistent         bool            `json:"persistent" jsonschema_description:"Keeps a container for many jobs, instead of one."`
}

// Check implements value.Checker.
func (d DevOps) Check() problem.List {
	var f problem.List
	organization, err := pool.ParseOrganization(d.Organization)
	f.Refuse(err != nil, "organization", "write https://dev.azure.com/ORGANISATION", "%v", err)
	f.Refuse(err == nil && organization.IsServer() && !d.Token.IsSet(), "organization", "set token to a secret with a personal access token",
		"%s is an Azure DevOps Server, which a managed identity cannot sign in to", organization)
	f.Add(step.CheckSecret(d.Token, "token"))
	return f
}

func (d DevOps) pool() Pool {
	organization, _ := pool.ParseOrganization(d.Organization) // Check reports a bad one.
	return Pool{Service: devOps{}, Secret: d.Token, url: organization.String(), name: strings.TrimSpace(d.Pool), persistent: d.Persistent}
}

// devOps is Azure DevOps, hosted or a Server.
type devOps struct{}

func (devOps) Key() string { return "azureDevOps" }

func (devOps) publicHost() string { return "dev.azure.com" }

func (devOps) needsSecret() bool { return false }

func (devOps) variables(p Pool, agent string) (plain map[string]string, token string) {
	return map[string]string{
		runner.EnvDevOpsURL: p.url, runner.EnvDevOpsPool: p.name, runner.EnvDevOpsName: agent, runner.EnvDevOpsMode: p.mode(),
	}, runner.EnvDevOpsToken
}

func (s devOps) read(variables map[string]string) Pool {
	return Pool{Service: s, url: variables[runner.EnvDevOpsURL], name: variables[runner.EnvDevOpsPool]}
}

func (devOps) open(ctx context.Context, all *Pools, p Pool) (pool.Pool, error) {
	return all.devOpsPool(ctx, p)
}

func (devOps) rights(p Pool) []problem.Grant {
	if p.hasSecret() {
		return []problem.Grant{p.byHand(`give the token the scope "Agent Pools (read, manage)", and make its owner an Administrator of the agent pools`)}
	}
	return []problem.Grant{p.signIn(), p.byHand("make the principal an Administrator of all agent pools, or of the manifest's own if they exist")}
}

func (devOps) checkStart(context.Context, *Pools, Pool, *pool.Roster) problem.List { return nil }

func (s devOps) checkDrain(ctx context.Context, all *Pools, p Pool) problem.List {
	opened, err := all.devOpsPool(ctx, p)
	if err == nil {
		err = opened.CheckManageable(ctx)
	}
	return all.Explain(ctx, p, err, s.Key())
}

func (s devOps) refine(ctx context.Context, all *Pools, p Pool, err error, found *problem.Problem) {
	if errors.Is(err, pool.ErrNoUser) {
		found.Fix = all.admission(ctx, p)
	} else if found.Cause == problem.Credentials && p.Secret.IsSet() && found.Field != s.Key() {
		found.Field = "token"
	}
}

func (all *Pools) organization(ctx context.Context, p Pool) (*pool.DevOps, error) {
	return all.organizations.Get(ctx, p.signInKey(), func(ctx context.Context) (*pool.DevOps, error) {
		organization, err := pool.ParseOrganization(p.url)
		if err != nil {
			return nil, err
		}
		token, err := all.credential(ctx, p)
		if err != nil {
			return nil, err
		}
		return pool.NewDevOps(all.env.Azure, organization, token)
	})
}

func (all *Pools) devOpsPool(ctx context.Context, p Pool) (pool.DevOpsPool, error) {
	organization, err := all.organization(ctx, p)
	return organization.Pool(p.name), err
}

const addsUsers = "make the principal a member of Project Collection Administrators, to add the agents' identity as a user"

func (p Pool) signIn() problem.Grant {
	return problem.Grant{Action: diagnose.SignInAction, Scope: p.url, Role: "Basic"}
}

// admission gives the commands that let the caller into an organisation. A planner need only be a user.
func (all *Pools) admission(ctx context.Context, p Pool) string {
	caller, _ := all.env.Azure.Caller(ctx) // The run has signed in.
	user := p.signIn()
	user.Principal = caller.ObjectID
	commands := []string{diagnose.Command(user)}
	if !all.env.Previews() {
		commands = append(commands, diagnose.Command(p.byHand(addsUsers)))
	}
	return strings.Join(commands, "\n")
}
