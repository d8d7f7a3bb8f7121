package sandbox

import (
	"net/http"
	"net/url"
	"strconv"
)

// An operation is work that goes on after its reply.
type operation struct {
	url  string
	done bool
	// failure is why it failed.
	failure *armError
	// result is the body that its Location gives at the end.
	result any
	// byLocation operations answer 202 until they end; the others answer with a status document.
	byLocation bool
	waiting    []func(*armError)
}

// begin starts an operation that is polled at path, or if that is empty at a path of ARM's own.
func (s *Sandbox) begin(r *request, path string) *operation {
	if path == "" {
		if subscription := subscriptionOf(r.path); subscription != "" {
			path = "/subscriptions/" + subscription
		}
		path += "/operationresults/" + derivedGUID("operation", strconv.Itoa(s.next()))
	}
	op := &operation{url: r.link(path, url.Values{"api-version": {r.apiVersion()}})}
	s.operations[keyOf(path)] = op
	return op
}

// finish ends the operation, with nil for success. Only the first call counts.
func (op *operation) finish(f *armError) {
	if op.done {
		return
	}
	op.done, op.failure = true, f
	for _, resume := range op.waiting {
		resume(f)
	}
	op.waiting = nil
}

// then calls resume when the operation ends, or now if it has.
func (op *operation) then(resume func(*armError)) {
	if op.done {
		resume(op.failure)
		return
	}
	op.waiting = append(op.waiting, resume)
}

// polledBy names the operation in the reply. As in the recordings, there is no Retry-After.
func (r *reply) polledBy(op *operation) *reply {
	r.operation = op
	return r.with("Azure-AsyncOperation", op.url)
}

// accepted is a 202 whose Location gives op.result in the end.
func accepted(op *operation) *reply {
	op.byLocation = true
	r := respond(http.StatusAccepted, nil).with("Location", op.url)
	r.operation = op
	return r
}

func (op *operation) poll() *reply {
	switch {
	case op.byLocation && !op.done:
		return accepted(op)
	case op.byLocation && op.failure != nil:
		return op.failure.reply()
	case op.byLocation:
		return respond(http.StatusOK, op.result)
	case !op.done:
		return respond(http.StatusOK, object{"status": "Running"})
	case op.failure != nil:
		return respond(http.StatusOK, object{"status": "Failed", "error": op.failure})
	default:
		return respond(http.StatusOK, object{"status": "Succeeded"})
	}
}
