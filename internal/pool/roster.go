package pool

import (
	"context"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/azvend/azvend/internal/memo"
)

// A GitHub App may send 5,000 requests an hour, and its runners need some of them to register.
// https://docs.github.com/rest/using-the-rest-api/rate-limits-for-the-rest-api
const (
	listingsPerSecond = 1
	listingBurst      = 40
)

// Roster shares one listing of a pool between all who ask about its agents, so that the requests
// that waiting costs do not grow with the number of waiters.
type Roster struct {
	Pool
	listing memo.Lock
	limiter *rate.Limiter
	begun   time.Time
	byName  map[string]Agent
	err     error
}

// NewRoster makes a roster that has not listed the pool yet.
func NewRoster(p Pool) *Roster {
	return &Roster{Pool: p, limiter: rate.NewLimiter(listingsPerSecond, listingBurst)}
}

// Since gives an agent's registration, or nil, from a listing begun after a moment. The zero time takes any listing.
func (r *Roster) Since(ctx context.Context, moment time.Time, name string) (*Agent, error) {
	if err := r.listing.Take(ctx); err != nil {
		return nil, err
	}
	defer r.listing.Release()
	if !r.begun.After(moment) {
		if err := r.list(ctx); err != nil {
			return nil, err
		}
	}
	if agent, found := r.byName[strings.ToLower(name)]; found {
		return &agent, nil
	}
	return nil, r.err
}

// list keeps the pool's error for all who share the listing, and itself fails only when cancelled.
func (r *Roster) list(ctx context.Context) error {
	if err := r.limiter.WaitN(ctx, min(r.listCost(len(r.byName)), listingBurst)); err != nil {
		return err
	}
	begun := time.Now()
	agents, err := r.Agents(ctx, "")
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.begun, r.err, r.byName = begun, err, make(map[string]Agent, len(agents))
	for _, agent := range agents {
		r.byName[strings.ToLower(agent.Name)] = agent
	}
	return nil
}
