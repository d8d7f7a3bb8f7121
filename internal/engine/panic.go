package engine

import (
	"runtime/debug"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/azvend/azvend/internal/problem"
)

// Recover turns a panic in work into an error. One step's bug then fails only that step, and the run still reports what it wrote.
func Recover(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = problem.Errorf(problem.Unknown, "azvend has a bug: %v", cause).
				WithDetails(strings.Split(strings.TrimSpace(string(debug.Stack())), "\n")...).WithFix("report it, with these lines")
		}
	}()
	return work()
}

// Each calls work for every item, at most limit at a time, and gives the results in order with the first error.
// A step uses it in place of goroutines of its own, whose panics would end the process.
func Each[Item, Result any](items []Item, limit int, work func(Item) (Result, error)) ([]Result, error) {
	results := make([]Result, len(items))
	var group errgroup.Group
	group.SetLimit(max(limit, 1))
	for i, item := range items {
		group.Go(func() error {
			return Recover(func() (err error) { results[i], err = work(item); return err })
		})
	}
	return results, group.Wait()
}
