//go:build conformance

package survival

import (
	"slices"
	"testing"
)

const (
	firstRunExample = "../../../../shared/examples/first-run.yaml"
	platformExample = "../../../../shared/examples/platform"
)

// These deploy Microsoft's own virtual-network module.
var sharedScenarios = []scenario{
	firstRun("first-run", firstRunExample),
	roll("first-run", firstRunExample),
	destroy("first-run", firstRunExample),
	firstRun("platform", platformExample),
}

// The platform's roll and destroy are too slow to repeat for each write, unless asked.
var platformChanges = []scenario{roll("platform", platformExample), destroy("platform", platformExample)}

func allShared() []scenario { return slices.Concat(sharedScenarios, platformChanges) }

func sharedToRepeat() []scenario {
	if *thorough {
		return allShared()
	}
	return slices.Concat(sharedScenarios, largeExamples)
}

func TestConformanceAKillAfterAnyWrite(t *testing.T) { each(t, sharedToRepeat(), atEveryWrite(kills)) }

func TestConformanceALostReplyToAnyWrite(t *testing.T) {
	each(t, sharedToRepeat(), atEveryWrite(lostReplies))
}

func TestConformanceHostileSeeds(t *testing.T) { withHostileSeeds(t, allShared()) }

func TestConformanceTwoIdenticalRunsAtOnce(t *testing.T) { each(t, allShared(), twiceAtOnce) }
