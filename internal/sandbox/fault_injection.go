package sandbox

import (
	"net/http"
	"strings"
)

// In the hostile profile, each kind of fault hits one request in N.
const (
	refusalOdds   = 12
	lostReplyOdds = 10
	staleReadOdds = 3
	// maxFaultsInARow ensures that a client that retries gets through.
	maxFaultsInARow = 2
)

// faultInjection is the state behind the hostile profile's random 429s, outages and lost replies.
type faultInjection struct {
	faultsInARow map[string]int
}

func newFaultInjection() faultInjection {
	return faultInjection{faultsInARow: map[string]int{}}
}

// serveWithFaults serves r, unless the hostile profile refuses it. It may also lose the reply to a write.
func (s *Sandbox) serveWithFaults(r *request, serve handler) *reply {
	if !s.hostile() {
		return serve(r)
	}
	key := r.method + " " + r.host + r.path
	faults := s.faultInjection.faultsInARow[key]
	delete(s.faultInjection.faultsInARow, key)
	switch {
	case faults == maxFaultsInARow:
		return serve(r)
	case s.shouldInjectFault(refusalOdds):
		s.faultInjection.faultsInARow[key] = faults + 1
		return s.injectedRefusal(r)
	case r.method != http.MethodGet && r.method != http.MethodHead && s.shouldInjectFault(lostReplyOdds):
		s.faultInjection.faultsInARow[key] = faults + 1
		lost := serve(r)
		lost.lost = true
		return lost
	default:
		return serve(r)
	}
}

func (s *Sandbox) injectedRefusal(r *request) *reply {
	outages := []int{http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	if s.random.IntN(2) == 0 {
		return throttled(r, s.delay(hostileDelay)).reply()
	}
	status := outages[s.random.IntN(len(outages))]
	return fail(status, strings.ReplaceAll(http.StatusText(status), " ", ""), "The service is not available. Please retry the request.").reply()
}
