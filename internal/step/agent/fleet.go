package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/memo"
	"github.com/azvend/azvend/internal/pool"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
)

// Fleet makes the steps of one manifest's agents, and holds what they share.
type Fleet struct {
	env *step.Env
	// Only compiling writes these three: the services that the manifest names, the pools of each identity, and each set's limit.
	declared      []service
	joined        map[string][]service
	drainTimeouts map[string]time.Duration

	organizations memo.Cache[string, *pool.DevOps]
	rosters       memo.Cache[string, *pool.Roster]
	// deleted holds the keys of the groups that this run has deleted, which a listing may still show.
	deleted sync.Map
	// What the sets tell the sweeps: the groups that are their members and the subnets that they fill, by key,
	// and the principal of each identity's address, which is empty while it is still to be made.
	members, subnets, principals sync.Map
}

// NewFleet makes a fleet with no steps yet.
func NewFleet(env *step.Env) *Fleet {
	return &Fleet{env: env, joined: map[string][]service{}, drainTimeouts: map[string]time.Duration{}}
}

// groups lists a subscription's or a resource group's container groups, once a walk.
func (f *Fleet) groups(ctx context.Context, scope string) ([]azure.ContainerGroup, error) {
	return engine.Shared(ctx, "container groups of "+azure.IDKey(scope), func() ([]azure.ContainerGroup, error) {
		return f.env.Azure.ContainerGroups(ctx, scope)
	})
}

// registration gives an agent from the one listing of its pool that a walk plans by.
func registration(ctx context.Context, roster *pool.Roster, name string) (*pool.Agent, error) {
	moment, _ := engine.Shared(ctx, "first look at a pool", func() (time.Time, error) { return time.Now().Add(-time.Nanosecond), nil })
	return roster.Since(ctx, moment, name)
}

// errSecretUnread marks a failure to get a pool's credential, as opposed to the pool's refusal of it.
var errSecretUnread = errors.New("the pool's credential could not be read")

func (f *Fleet) credential(ctx context.Context, s service) (text string, err error) {
	switch {
	case s.secret.IsSet():
		text, err = s.secret.Reveal(ctx)
	case s.secretURL != "":
		var secret azure.VaultSecret
		secret, err = f.env.Azure.ReadSecretURL(ctx, s.secretURL)
		text = secret.Value
	}
	if err != nil {
		return "", errors.Join(err, errSecretUnread)
	}
	return text, nil
}

func (f *Fleet) organization(ctx context.Context, s service) (*pool.DevOps, error) {
	return f.organizations.Get(ctx, s.signInKey(), func(ctx context.Context) (*pool.DevOps, error) {
		organization, err := pool.ParseOrganization(s.url)
		if err != nil {
			return nil, err
		}
		token, err := f.credential(ctx, s)
		if err != nil {
			return nil, err
		}
		return pool.NewDevOps(f.env.Azure, organization, token)
	})
}

func (f *Fleet) devOpsPool(ctx context.Context, s service) (pool.DevOpsPool, error) {
	organization, err := f.organization(ctx, s)
	return organization.Pool(s.pool), err
}

func (f *Fleet) roster(ctx context.Context, s service) (*pool.Roster, error) {
	return f.rosters.Get(ctx, s.signInKey()+" "+strings.ToLower(s.pool), func(ctx context.Context) (*pool.Roster, error) {
		if s.kind == devOpsKey {
			devOps, err := f.devOpsPool(ctx, s)
			return pool.NewRoster(devOps), err
		}
		scope, err := pool.ParseGitHubScope(s.url)
		if err != nil {
			return nil, err
		}
		secret, err := f.credential(ctx, s)
		if err != nil {
			return nil, err
		}
		gitHub, err := pool.NewGitHub(pool.GitHubOptions{
			Scope: scope, APIURL: s.apiURL, AppID: s.appID, Secret: secret, Transport: f.env.Azure, OnSecret: f.env.Azure.Secret,
		})
		return pool.NewRoster(gitHub), err
	})
}

// excuse explains an error from a service. In a plan that another principal may apply,
// what only the planner is denied is a warning.
func (f *Fleet) excuse(ctx context.Context, s service, err error, field string) problem.List {
	problems := mapped(problem.From(f.env.Explain(ctx, err, field)), func(p *problem.Problem) *problem.Problem {
		// The pool, its roles and the set all meet the same refusal.
		once := *p
		once.Fault = cmp.Or(p.Fault, p.Message)
		if errors.Is(err, pool.ErrNoUser) {
			once.Fix = f.admission(ctx, s)
		} else if p.Cause == problem.Credentials && s.kind == devOpsKey && s.secret.IsSet() && field != devOpsKey {
			once.Field = "token"
		}
		return &once
	})
	denied := []problem.Cause{problem.Permission, problem.Credentials}
	if errors.Is(err, errSecretUnread) {
		denied = []problem.Cause{problem.Permission, problem.Manifest, problem.Network}
	} else if s.hasSecret() {
		return problems
	}
	if !f.env.Previews || slices.ContainsFunc(problems, func(p *problem.Problem) bool { return !slices.Contains(denied, p.Cause) }) {
		return problems
	}
	return asWarnings(problems, "could not check the agents' pool")
}

func asWarnings(problems problem.List, lead string) problem.List {
	return mapped(problems, func(p *problem.Problem) *problem.Problem {
		warning := *p
		warning.Severity, warning.Message = problem.Warning, fmt.Sprintf("%s: %s", lead, p.Message)
		return &warning
	})
}
