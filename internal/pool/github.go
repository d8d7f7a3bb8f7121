package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v88/github"

	"github.com/azvend/azvend/internal/memo"
	"github.com/azvend/azvend/internal/problem"
)

const gitHubPageSize = 100

// GitHubOptions says which runners to manage, and as whom.
type GitHubOptions struct {
	Scope GitHubScope
	// APIURL defaults to the scope's own.
	APIURL string
	// AppID is zero for a personal access token.
	AppID int64
	// Secret is the App's private key in PEM form, or the token.
	Secret string
	// Transport is required. An azure.Client adds retries, and wants azure.AllowWrites for the two runner tokens.
	Transport http.RoundTripper
	// OnSecret, if set, hears of every token that GitHub issues.
	OnSecret func(secret string)
}

// GitHub is the self-hosted runners of one scope.
type GitHub struct {
	options GitHubOptions
	api     *github.Client
	app     *ghinstallation.AppsTransport
	// signingIn guards installation.
	signingIn    memo.Lock
	installation *ghinstallation.Transport
}

// NewGitHub checks the options, and sends nothing.
func NewGitHub(options GitHubOptions) (*GitHub, error) {
	options.APIURL = strings.TrimRight(cmp.Or(options.APIURL, options.Scope.APIURL()), "/")
	options.Secret = strings.TrimSpace(options.Secret)
	g := &GitHub{options: options}
	var err error
	if options.AppID != 0 {
		if g.app, err = ghinstallation.NewAppsTransport(options.Transport, options.AppID, []byte(options.Secret)); err != nil {
			return nil, problem.Errorf(problem.Credentials, "the key of GitHub App %d is not an RSA private key in PEM form", options.AppID).
				WithFix("store the .pem file with its line breaks: az keyvault secret set --vault-name VAULT --name NAME --file KEY.pem")
		}
		g.app.BaseURL = options.APIURL
	}
	g.api, err = g.client(options.Transport)
	return g, err
}

func (g *GitHub) client(transport http.RoundTripper) (*github.Client, error) {
	return github.NewClient(github.WithTransport(transport), github.WithURLs(new(g.options.APIURL+"/"), nil),
		github.WithUserAgent("azvend"), github.WithDisableRateLimitCheck())
}

func (g *GitHub) String() string { return g.options.Scope.String() }

func (*GitHub) listCost(agents int) int { return agents/gitHubPageSize + 1 }

// Agents implements Pool.
func (g *GitHub) Agents(ctx context.Context, name string) ([]Agent, error) {
	var agents []Agent
	query := url.Values{}
	if name != "" {
		query.Set("name", name)
	}
	err := eachPage(ctx, g, "runners", query, func(page github.Runners) {
		for _, r := range page.Runners {
			agents = append(agents, Agent{ID: r.GetID(), Name: r.GetName(), Online: r.GetStatus() == "online", Busy: r.GetBusy()})
		}
	})
	if err != nil {
		return nil, g.explain(err, "list the runners")
	}
	return agents, nil
}

// RunnerGroups gives the names of the scope's runner groups.
func (g *GitHub) RunnerGroups(ctx context.Context) ([]string, error) {
	var names []string
	err := eachPage(ctx, g, "runner-groups", url.Values{}, func(page github.RunnerGroups) {
		for _, group := range page.RunnerGroups {
			names = append(names, group.GetName())
		}
	})
	return names, g.explain(err, "list the runner groups")
}

// Remove implements Pool.
func (g *GitHub) Remove(ctx context.Context, agent Agent) error {
	resp, err := g.call(ctx, http.MethodDelete, fmt.Sprintf("runners/%d", agent.ID), nil)
	switch {
	case resp != nil && resp.StatusCode == http.StatusUnprocessableEntity:
		return ErrBusy
	case resp != nil && resp.StatusCode == http.StatusNotFound:
		return nil
	}
	return g.explain(err, "remove a runner")
}

// RegistrationToken gives a token that registers runners for an hour.
func (g *GitHub) RegistrationToken(ctx context.Context) (string, error) {
	return g.runnerToken(ctx, "registration-token")
}

// RemoveToken gives a token that lets a runner deregister for an hour.
func (g *GitHub) RemoveToken(ctx context.Context) (string, error) {
	return g.runnerToken(ctx, "remove-token")
}

func (g *GitHub) runnerToken(ctx context.Context, kind string) (string, error) {
	var issued github.RegistrationToken
	_, err := g.call(ctx, http.MethodPost, "runners/"+kind, &issued)
	return g.mask(issued.GetToken()), g.explain(err, "get a "+kind)
}

func (g *GitHub) mask(token string) string {
	if g.options.OnSecret != nil && token != "" {
		g.options.OnSecret(token)
	}
	return token
}

func eachPage[Page any](ctx context.Context, g *GitHub, path string, query url.Values, take func(Page)) error {
	query.Set("per_page", strconv.Itoa(gitHubPageSize))
	for number := 1; ; {
		query.Set("page", strconv.Itoa(number))
		var page Page
		resp, err := g.call(ctx, http.MethodGet, path+"?"+query.Encode(), &page)
		if err != nil {
			return err
		}
		take(page)
		if resp.NextPage <= number {
			return nil
		}
		number = resp.NextPage
	}
}

// call is used instead of go-github's methods, which are separate for repositories, organisations and enterprises.
func (g *GitHub) call(ctx context.Context, method, path string, result any) (*github.Response, error) {
	token, err := g.token(ctx)
	if err != nil {
		return nil, err
	}
	req, err := g.api.NewRequest(ctx, method, g.options.Scope.apiPath()+"/actions/"+path, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	return g.api.Do(req, result)
}

func (g *GitHub) token(ctx context.Context) (string, error) {
	if g.app == nil {
		return g.options.Secret, nil
	}
	if err := g.signingIn.Take(ctx); err != nil {
		return "", err
	}
	defer g.signingIn.Release()
	if g.installation == nil {
		id, err := g.findInstallation(ctx)
		if err != nil {
			return "", err
		}
		g.installation = ghinstallation.NewFromAppsTransport(g.app, id)
	}
	token, err := g.installation.Token(ctx)
	if err != nil {
		return "", problem.Errorf(problem.Credentials, "GitHub App %d cannot sign in to %s: %v", g.options.AppID, g, err).
			WithFix("check that the App's installation is not suspended")
	}
	return g.mask(token), nil
}

func (g *GitHub) findInstallation(ctx context.Context) (int64, error) {
	asApp, err := g.client(g.app)
	if err != nil {
		return 0, err
	}
	req, err := asApp.NewRequest(ctx, http.MethodGet, g.options.Scope.apiPath()+"/installation", nil)
	if err != nil {
		return 0, err
	}
	var installation github.Installation
	resp, err := asApp.Do(req, &installation)
	if resp != nil && resp.StatusCode == http.StatusNotFound {
		return 0, problem.Errorf(problem.Registration, "GitHub App %d is not installed on %s", g.options.AppID, g).
			WithFix("check the URL and the App's ID, then install the App there and %s", g.options.Scope.Rights())
	}
	return installation.GetID(), err
}

func (g *GitHub) explain(err error, doing string) error {
	_, primary := errors.AsType[*github.RateLimitError](err)
	_, secondary := errors.AsType[*github.AbuseRateLimitError](err)
	if primary || secondary {
		return problem.Errorf(problem.Quota, "cannot %s of %s: GitHub's rate limit is used up", doing, g).WithFix("run again in an hour")
	}
	refusal, ok := errors.AsType[*github.ErrorResponse](err)
	if !ok {
		return err
	}
	said := func(cause problem.Cause) *problem.Problem {
		return problem.Errorf(cause, "cannot %s of %s: %d %s", doing, g, refusal.Response.StatusCode, refusal.Message)
	}
	switch refusal.Response.StatusCode {
	case http.StatusUnauthorized:
		return said(problem.Credentials).WithFix("check that the key is this App's, or that the token has not expired")
	case http.StatusForbidden:
		return said(problem.Permission).WithFix("%s", g.options.Scope.Rights())
	case http.StatusNotFound:
		return said(problem.NotFound).WithFix("check the URL; GitHub also hides what a credential may not see, so %s", g.options.Scope.Rights())
	default:
		return said(problem.Registration).WithFix("check GitHub's status, and run again")
	}
}
