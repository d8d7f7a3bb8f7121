package azure

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

// ARM itself gives up on a provider after a minute or two.
const tryTimeout = 150 * time.Second

// exchange is one request through all its tries.
type exchange struct {
	client *Client
	req    *http.Request
	body   []byte
	// audience is that of the token to send, or "" if the request carries its own credential.
	audience string
	// tokenAge is the age of the oldest token that the next try may use.
	tokenAge time.Duration
	buckets  []*bucket
	once     bool

	start     time.Time
	failing   time.Time
	failures  int
	throttled time.Duration
	renewed   bool
	announced string
}

// RoundTrip makes the client an http.RoundTripper. Requests to ARM and to vaults get a token; for another host, see
// WithToken. The reply's body is already in memory.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	x, err := c.newExchange(req)
	if err != nil {
		return nil, err
	}
	if err := c.guard(req); err != nil {
		return nil, err
	}
	x.audience = c.audienceOf(req)
	x.buckets = c.pacer.bucketsFor(req, c.isARM(req))
	x.once = flagged(req.Context(), onceKey) && !c.onlyReads(req)
	return x.run()
}

// sendSignIn sends with retries only: sign-in needs no token, and its POSTs do not count as writes.
func (c *Client) sendSignIn(req *http.Request) (*http.Response, error) {
	x, err := c.newExchange(req)
	if err != nil {
		return nil, err
	}
	return x.run()
}

// WithToken returns a context whose requests carry an Entra ID token for an audience, renewed as needed.
func WithToken(ctx context.Context, audience string) context.Context {
	return context.WithValue(ctx, audienceKey, audience)
}

func (c *Client) isARM(req *http.Request) bool {
	return strings.EqualFold(req.URL.Hostname(), c.cloud.ARMHost)
}

func (c *Client) audienceOf(req *http.Request) string {
	switch {
	case req.URL.Scheme != "https":
		return ""
	case c.isARM(req):
		return c.cloud.ARMAudience()
	case c.cloud.isVault(req.URL):
		return "https://" + c.cloud.VaultSuffix
	default:
		audience, _ := req.Context().Value(audienceKey).(string)
		return audience
	}
}

func (c *Client) newExchange(req *http.Request) (*exchange, error) {
	x := &exchange{client: c, req: req, tokenAge: anyAge}
	if req.Body == nil {
		return x, nil
	}
	defer func() { _ = req.Body.Close() }()
	var err error
	x.body, err = io.ReadAll(req.Body)
	return x, err
}

func (x *exchange) run() (*http.Response, error) {
	ctx := x.req.Context()
	x.start = time.Now()
	for tries := 0; ; tries++ {
		token, tickets, err := x.prepare(ctx)
		if err != nil {
			return nil, err
		}
		if err := x.recheck(ctx, tries); err != nil {
			reconcileBuckets(tickets, nil)
			return nil, err
		}
		resp, err := x.try(ctx, token)
		reconcileBuckets(tickets, resp)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		next, err := x.decideRetry(resp, err)
		if err != nil {
			return nil, err
		}
		if next == nil {
			return resp, nil
		}
		if next.waitingFor != x.announced {
			x.announced = next.waitingFor
			announce(ctx, next.waitingFor)
		}
		if err := sleep(ctx, next.pause); err != nil {
			return nil, err
		}
	}
}

// Provided returns a context whose writes call check before they are sent, if they were delayed or are being retried. An
// error from check cancels the write. This replaces an ETag where the write depends on a read that another run may have
// made out of date.
func Provided(ctx context.Context, check func(context.Context) error) context.Context {
	return context.WithValue(ctx, providedKey, check)
}

func (x *exchange) recheck(ctx context.Context, tries int) error {
	const heldUp = 100 * time.Millisecond
	check, set := ctx.Value(providedKey).(func(context.Context) error)
	if !set || x.client.onlyReads(x.req) || tries == 0 && time.Since(x.start) < heldUp {
		return nil
	}
	return check(ctx)
}

// prepare gets the access token last, since the wait for a rate limit can be longer than a token lives.
func (x *exchange) prepare(ctx context.Context) (string, []ticket, error) {
	if err := ctx.Err(); err != nil {
		return "", nil, err
	}
	queuing := ctx
	if x.req.Method == http.MethodGet {
		// Reads ignore urgency: otherwise the polls of urgent steps could starve all other reads.
		queuing = WithUrgency(ctx, 0)
	}
	tickets, err := takeTurns(queuing, x.buckets)
	if err != nil || x.audience == "" {
		return "", tickets, err
	}
	token, err := x.client.tokens.get(ctx, x.audience, x.tokenAge)
	if err != nil {
		reconcileBuckets(tickets, nil)
	}
	x.tokenAge = anyAge
	return token.Token, tickets, err
}

func (x *exchange) try(ctx context.Context, token string) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	req := x.req.Clone(ctx)
	req.Body, req.GetBody, req.ContentLength = http.NoBody, nil, int64(len(x.body))
	if len(x.body) > 0 {
		// GetBody lets net/http resend on a connection that was closed before anything was processed.
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(x.body)), nil }
		req.Body = io.NopCloser(bytes.NewReader(x.body))
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := x.client.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	resp.Request = x.req
	if _, err := runtime.Payload(resp); err != nil {
		return nil, err
	}
	return resp, nil
}
