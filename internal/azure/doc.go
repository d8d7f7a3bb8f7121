// Package azure is the only client of Azure and the services beside it. Every request passes through [Client.RoundTrip],
// which refuses writes that were not allowed, signs in, paces, retries, and waits for a role that is still propagating.
//
// # Adding an API
//
// Give each API a file of methods on [Client]. Microsoft's typed clients are cheap, so make one per call:
//
//	groups, err := armresources.NewResourceGroupsClient(subscription, c.Credential(), c.ARMOptions())
//
// Without a typed module, use small structs with [Get], [Find], [List] (which follows pages), [Send], [Begin] and
// [Delete]. They take an unescaped resource ID, built with [GroupScope], [ResourceID] and the like. For another host,
// use [Client.Call], or [Client.HTTPClient] under a library. [Cached] reads something once a run.
//
// # Writing
//
// A write needs a context from [AllowWrites]. A POST that only reads must be listed in guard.go. Throttled and failed
// requests are sent again; where a second copy of a write would do harm, wrap it in [WriteOnce].
//
// # Waiting
//
// [Poll] waits for a condition, [Await] for a long-running operation (never call PollUntilDone), and [RetryWhile]
// repeats a call that fails with named codes. Each tells the listener from [OnWait] why it waits, and gives a problem
// of cause timeout at its limit. After a vend, a move or a grant to the caller, call [Client.Changed]: refusals at or
// under that scope are then waited for. [JustWritten] lets a read outlast a stale 404.
//
// # Errors
//
// Return errors as they come, wrapped with %w if at all. [AsError], [HasCode], [IsNotFound] and [IsForbidden] read
// those of typed clients and of this package alike, and package diagnose turns them into problems.
package azure
