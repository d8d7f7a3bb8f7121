package sandbox

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

func throttled(r *request, wait time.Duration) *armError {
	code := "TooManyRequests"
	if cloudOfARM(r.host) != nil {
		code = "TenantRequestsThrottled"
		if subscriptionOf(r.path) != "" {
			code = "SubscriptionRequestsThrottled"
		}
	}
	seconds := max(1, int(math.Ceil(wait.Seconds())))
	f := fail(http.StatusTooManyRequests, code, "Number of '%s' requests exceeded the limit. Please try again after '%d' seconds.", operationKind(r.method), seconds)
	f.header = http.Header{"Retry-After": {strconv.Itoa(seconds)}}
	return f
}

// A limit is a token bucket.
type limit struct {
	size      int
	perSecond float64
}

// https://learn.microsoft.com/azure/azure-resource-manager/management/request-limits-and-throttling
var (
	armLimits     = map[string]limit{"reads": {250, 25}, "writes": {200, 10}, "deletes": {200, 10}}
	networkLimits = map[string]limit{"reads": {10000, 10000.0 / 300}, "writes": {1000, 1000.0 / 300}}
)

// allPrincipalsFactor is how many times one principal's limit a subscription allows in all.
const allPrincipalsFactor = 15

func operationKind(method string) string {
	switch method {
	case http.MethodGet, http.MethodHead:
		return "reads"
	case http.MethodDelete:
		return "deletes"
	default:
		return "writes"
	}
}

// bucket returns the named token bucket, which starts full.
func (s *Sandbox) bucket(name string, l limit) *rate.Limiter {
	b := s.buckets[name]
	if b == nil {
		b = rate.NewLimiter(rate.Limit(l.perSecond), l.size)
		s.buckets[name] = b
	}
	return b
}

// takeTokens takes a token from every bucket, or takes none and says how long to wait.
// Only the realistic profile has rate limits.
func (s *Sandbox) takeTokens(buckets ...*rate.Limiter) (wait time.Duration) {
	if s.options.Profile != Realistic {
		return 0
	}
	for _, b := range buckets {
		wait = max(wait, time.Duration((1-b.TokensAt(s.now))/float64(b.Limit())*float64(time.Second)))
	}
	if wait == 0 {
		for _, b := range buckets {
			b.AllowN(s.now, 1)
		}
	}
	return wait
}

// rateLimited serves an ARM request if the caller's buckets allow it, and says what is left in them.
func (s *Sandbox) rateLimited(r *request, serve handler) *reply {
	kind, subscription := operationKind(r.method), subscriptionOf(r.path)
	l, level := armLimits[kind], "tenant"
	own := s.bucket(subscription+kind+r.caller.objectID, l)
	buckets := []*rate.Limiter{own}
	if subscription != "" {
		level = "subscription"
		buckets = append(buckets, s.bucket(subscription+kind, limit{l.size * allPrincipalsFactor, l.perSecond * allPrincipalsFactor}))
		buckets = append(buckets, s.providerBuckets(r)...)
	}
	var answer *reply
	if wait := s.takeTokens(buckets...); wait > 0 {
		answer = throttled(r, wait).reply()
	} else {
		answer = serve(r)
	}
	if subscription != "" {
		answer.with("x-ms-ratelimit-remaining-subscription-global-"+kind, strconv.Itoa(int(buckets[1].TokensAt(s.now))))
	}
	return answer.with("x-ms-ratelimit-remaining-"+level+"-"+kind, strconv.Itoa(int(own.TokensAt(s.now))))
}

// providerBuckets are the limits that a resource provider adds to ARM's.
func (s *Sandbox) providerBuckets(r *request) []*rate.Limiter {
	id, ok := parsePath(r.path)
	if !ok {
		return nil
	}
	if strings.EqualFold(id.namespace, "Microsoft.Network") {
		kind := strings.Replace(operationKind(r.method), "deletes", "writes", 1)
		return []*rate.Limiter{s.bucket("network"+id.subscription+kind, networkLimits[kind])}
	}
	if m := s.modelOf(id); m.buckets != nil {
		return m.buckets(r, id)
	}
	return nil
}
