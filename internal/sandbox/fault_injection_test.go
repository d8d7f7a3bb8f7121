package sandbox

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestRealisticBucketsEmptyAndRefill(t *testing.T) {
	probing(t, Options{Profile: Realistic}, func(p probe) {
		burst := func() (served int64) {
			var count atomic.Int64
			var all sync.WaitGroup
			for range 300 {
				all.Go(func() {
					if p.get(sharedGroup).status == http.StatusOK {
						count.Add(1)
					}
				})
			}
			all.Wait()
			return count.Load()
		}
		first := burst()
		time.Sleep(2*time.Second - realisticLatency)
		if second := burst(); first != 250 || second != 50 {
			p.t.Errorf("served %d reads and 2 s later %d, want 250 and 50", first, second)
		}
		if left := p.put(sharedGroup, probeRegion).header.Get("x-ms-ratelimit-remaining-subscription-writes"); left != "199" {
			p.t.Errorf("%s writes are left, want 199", left)
		}
	})
}

// persist repeats a request until it succeeds, and notes each status.
func persist(seen *[]int, send func() probed) probed {
	for {
		got := send()
		if *seen = append(*seen, got.status); got.status/100 == 2 {
			return got
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// buildTenant makes the same things under any profile, in an order that depends on the seed.
func buildTenant(t *testing.T, options Options) (end Snapshot, seen []int) {
	probing(t, options, func(p probe) {
		for i := range 8 {
			name := "team" + strconv.Itoa((i+int(options.Seed))%8)
			vended := "/subscriptions/" + persist(&seen, func() probed { return p.put(aliasPrefix+name, aliasBody("")) }).at("properties.subscriptionId")
			group := vended + "/resourceGroups/a"
			persist(&seen, func() probed { return p.put(group, probeRegion) })
			persist(&seen, func() probed { return p.post(vended+"/providers/Microsoft.ManagedIdentity/register", "") })
			identity := persist(&seen, func() probed { return p.put(group+"/providers/"+identityType+"/agents", probeRegion) })
			persist(&seen, func() probed {
				return p.putRole(group, (i+int(options.Seed))%8, probeReader, identity.at("properties.principalId"), "")
			})
		}
		end = p.Snapshot()
	})
	return end, seen
}

func TestHostileRunIsRepeatableAndEndsLikeAnInstantOne(t *testing.T) {
	instant, _ := buildTenant(t, Options{})
	hostile, seen := buildTenant(t, Options{Profile: Hostile, Seed: 3})
	if diff := cmp.Diff(instant, hostile); diff != "" {
		t.Error(diff)
	}
	const lost = 0
	for _, status := range []int{lost, 400, 403, 404, 409, 429, 503} {
		if !slices.Contains(seen, status) {
			t.Errorf("the hostile run never met status %d", status)
		}
	}
	if _, again := buildTenant(t, Options{Profile: Hostile, Seed: 3}); !slices.Equal(seen, again) {
		t.Error("one seed gave two different runs")
	}
}

func TestHostileReadsAreShortOrStale(t *testing.T) {
	probing(t, Options{Profile: Hostile}, func(p probe) {
		var seen []int
		const made = 20
		for i := range made {
			group := fmt.Sprintf("%s/resourceGroups/g%d", builtInSubscription, i)
			persist(&seen, func() probed { return p.put(group, probeRegion) })
			persist(&seen, func() probed { return p.get(group) })
		}
		var listed, pages int
		for next := builtInSubscription + "/resourceGroups"; next != ""; pages++ {
			page := persist(&seen, func() probed { return p.get(next) })
			n, _ := strconv.Atoi(page.at("value.#"))
			if page.at("nextLink") == next {
				p.t.Fatalf("%s is its own next page", next)
			}
			p.Admin(http.MethodDelete, fmt.Sprintf("%s/resourceGroups/g%d", builtInSubscription, pages), nil)
			listed, next = listed+n, page.at("nextLink")
		}
		if stale := slices.Contains(seen, 404); listed != made+2 || pages < 2 || !stale {
			p.t.Errorf("listed %d groups in %d pages; a stale read: %t", listed, pages, stale)
		}
	})
}

// The time per subscription should not grow with the fleet.
func BenchmarkFleet(b *testing.B) {
	for _, size := range []int{50, 500} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			for b.Loop() {
				s := New(Options{})
				for i := range size {
					name := "team" + strconv.Itoa(i)
					s.Admin(http.MethodPut, aliasPrefix+name, aliasBody(`"managementGroupId": "`+managementGroupPrefix+`corp"`))
					group := "/subscriptions/" + derivedGUID("subscription", name, "0") + "/resourceGroups/a"
					if status, body := s.Admin(http.MethodPut, group, probeRegion); status != http.StatusCreated {
						b.Fatalf("%d %s", status, body)
					}
					if err := s.Grant(s.ObjectID(derivedGUID(name)), "Reader", sharedGroup); err != nil {
						b.Fatal(err)
					}
					s.Admin(http.MethodGet, group+"/providers/"+roleAssignmentType, nil)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size), "µs/subscription")
		})
	}
}
