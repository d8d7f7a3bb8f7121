package histories

import (
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

var (
	seeds = flag.Int("seeds", 200, "how many histories to play")
	from  = flag.Int("from", 1, "the first seed")
	seed  = flag.Int("seed", 0, "play only this seed, and print its history")
)

// turns is the number of runs between a history's first apply and its last destroy.
const turns = 7

// Each of the many worlds is small and short-lived, so collecting less often saves much time for little memory.
func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	m.Run()
}

func TestHistories(t *testing.T) {
	first, count := *from, *seeds
	if *seed != 0 {
		first, count = *seed, 1
	}
	all := &totals{counts: map[string]int{}}
	t.Cleanup(func() { all.log(t) })
	for n := first; n < first+count; n++ {
		t.Run(fmt.Sprint("seed ", n), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { newWorld(t, n, all).play() })
		})
	}
}

func (w *world) play() {
	w.begin()
	for range turns {
		w.turn()
	}
	w.end()
	if !w.t.Failed() {
		w.totals.add("histories passed", 1)
	}
}

// begin writes a manifest and applies it.
func (w *world) begin() {
	for _, at := range w.sites {
		if at == w.sites[0] || w.odds(3, 5) {
			w.us.subscriptions = append(w.us.subscriptions, subscription{site: at, key: at.name})
			w.addGroup(w.us, at)
		}
	}
	for range 3 + w.random.IntN(5) {
		w.add(w.us)
	}
	w.run(w.us, command{})
}

// turn is a few edits and acts of others, and then a run.
func (w *world) turn() {
	for range 1 + w.random.IntN(3) {
		if w.odds(3, 5) {
			w.edit(w.us)
		} else {
			w.meddle()
		}
	}
	if outcome := w.run(w.us, w.chooseCommand(w.us)); outcome.refused {
		w.react(outcome)
	} else if w.odds(1, 2) {
		w.nameOurTwins(outcome)
	}
}

// totals counts what all the histories did.
type totals struct {
	mutex  sync.Mutex
	counts map[string]int
}

func (s *totals) add(what string, n int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.counts[what] += n
}

func (s *totals) log(t *testing.T) {
	for _, what := range slices.Sorted(maps.Keys(s.counts)) {
		t.Logf("%8d %s", s.counts[what], what)
	}
}
