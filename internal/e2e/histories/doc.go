// Package histories holds only tests. They play random histories of edits, other people's acts, flags and kills,
// and judge all that vanishes by the sandbox's own record of who made what. They share no code with the removal gate.
//
//	go test ./internal/e2e/histories -seeds 1000 -from 5000 -v    more histories, with totals
//	go test ./internal/e2e/histories -seed 17 -v                  one history, printed
//
// A seed fixes the history's choices, but not the order of parallel steps. If a failure does not show again, add -count.
package histories
