package azure

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/azvend/azvend/internal/problem"
)

const (
	defaultWaitLimit = 30 * time.Minute
	// Each pause is this share of the time waited so far. That bounds how late the end is
	// noticed, while the number of reads grows only logarithmically.
	pausePercent  = 3
	firstPause    = 50 * time.Millisecond
	steadyPause   = 400 * time.Millisecond
	longestPause  = 30 * time.Second
	retryingPause = time.Second
)

// Wait describes a wait.
type Wait struct {
	// For completes "waiting for", as in "the subscription to be created".
	For string
	// Limit defaults to 30 minutes.
	Limit time.Duration
	// Every is the shortest pause, for a check that is costly or has a quota of its own.
	Every time.Duration
}

// OnWait returns a context whose waits report their reason to listen, such as "waiting for the deployment".
func OnWait(ctx context.Context, listen func(reason string)) context.Context {
	return context.WithValue(ctx, listenerKey, listen)
}

func announce(ctx context.Context, what string) {
	if listen, ok := ctx.Value(listenerKey).(func(string)); ok && what != "" {
		listen("waiting for " + what)
	}
}

// Poll calls check at once and then at growing intervals, until it reports true or an error.
func Poll(ctx context.Context, wait Wait, check func(context.Context) (bool, error)) error {
	start, limit := time.Now(), cmp.Or(wait.Limit, defaultWaitLimit)
	repeating := context.WithValue(ctx, waitStartKey, start)
	for checkCtx := ctx; ; checkCtx = repeating {
		if done, err := check(checkCtx); done || err != nil {
			return err
		}
		waited := time.Since(start)
		if waited >= limit {
			return problem.Errorf(problem.Timeout, "gave up after %s of waiting for %s", limit, wait.For).
				WithFix("run again: Azure may still finish, and the next run carries on from there")
		}
		if checkCtx == ctx {
			announce(ctx, wait.For)
		}
		if err := sleep(ctx, min(max(pauseAfter(waited), wait.Every), limit-waited)); err != nil {
			return err
		}
	}
}

func pauseAfter(waited time.Duration) time.Duration {
	return min(max(waited*pausePercent/100, min(waited+firstPause, steadyPause)), longestPause)
}

// Await follows a long-running operation of any style to its result.
func Await[T any](ctx context.Context, wait Wait, poller *runtime.Poller[T]) (T, error) {
	ctx = JustWritten(ctx)
	var notBefore time.Time
	err := Poll(ctx, wait, func(ctx context.Context) (bool, error) {
		if time.Now().Before(notBefore) {
			return false, nil
		}
		resp, err := poller.Poll(ctx)
		if err != nil {
			return false, err
		}
		notBefore = time.Now().Add(retryAfter(resp))
		return poller.Done(), nil
	})
	if err != nil {
		var none T
		return none, err
	}
	return poller.Result(ctx)
}

// RetryWhile repeats try while it fails with one of the codes. At the limit it gives try's last error, whose cause
// says more than a timeout would.
func RetryWhile(ctx context.Context, wait Wait, try func(context.Context) error, codes ...string) error {
	return RetryIf(ctx, wait, try, func(err error) bool { return HasCode(err, codes...) })
}

// RetryIf is RetryWhile for errors that a code alone does not tell apart.
func RetryIf(ctx context.Context, wait Wait, try func(context.Context) error, transient func(error) bool) error {
	wait.Every = cmp.Or(wait.Every, retryingPause)
	var last error
	err := Poll(ctx, wait, func(ctx context.Context) (bool, error) {
		last = try(ctx)
		return last == nil || !transient(last), nil
	})
	if err != nil && ctx.Err() != nil {
		return err
	}
	return last
}

// ErrOutcomeUnknown is in the error of a write under WriteOnce that Azure may or may not have carried out.
var ErrOutcomeUnknown = errors.New("the write may or may not have been carried out")

// WriteOnce is for a write that must not be repeated blindly. If the reply is lost or is a server error, it calls landed
// to learn whether the write took effect, and repeats the write only if it did not. A throttled write is simply sent
// again.
func WriteOnce(ctx context.Context, write func(context.Context) error, landed func(context.Context) (bool, error)) error {
	const mostSends = 12
	for sends := 1; ; sends++ {
		err := write(context.WithValue(ctx, onceKey, true))
		if !errors.Is(err, ErrOutcomeUnknown) {
			return err
		}
		// A single read could be stale.
		start, found := time.Now(), false
		readErr := Poll(ctx, Wait{For: "a write whose reply was lost to show"}, func(ctx context.Context) (_ bool, err error) {
			found, err = landed(ctx)
			return found || time.Since(start) > staleFor, err
		})
		if found || readErr != nil {
			return readErr
		}
		if sends == mostSends {
			return err
		}
	}
}

// JustWritten returns a context whose reads retry a 404 for a few seconds, since a read can lag behind a write.
func JustWritten(ctx context.Context) context.Context {
	return context.WithValue(ctx, justWrittenKey, true)
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
