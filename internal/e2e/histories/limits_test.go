package histories

import (
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/engine"
)

// judgeCancels counts all that is in a newly cancelled subscription as gone.
func (j *judge) judgeCancels() {
	for _, at := range j.sites {
		if at.id == "" || at.cancelled || j.read(at.id).State == "Enabled" {
			continue
		}
		if at != j.c.cancel {
			j.fail("nobody asked to cancel %s", at.id)
		}
		j.gone = append(j.gone, j.find(func(r record) bool { return within(r.ID, at.id) })...)
		at.cancelled = true
		j.totals.add("subscriptions cancelled", 1)
	}
}

func (j *judge) isInCancelled(r record) bool {
	return slices.ContainsFunc(j.Records(), func(standing record) bool { return standing.Serial == r.Serial })
}

// judgeCount holds a run to --max-deletes.
func (j *judge) judgeCount() {
	counted := filter(j.gone, func(r record) bool { return !j.goesWithParent(r) && !j.isRoll(r) && r.Type != lockType })
	if j.c.maxDeletes != nil && len(counted) > *j.c.maxDeletes {
		j.fail("%d resources went, and --max-deletes is %d", len(counted), *j.c.maxDeletes)
	}
}

// judgeMissingInput forbids a prune of everything, or of most subscriptions, that no flag vouches for.
func (j *judge) judgeMissingInput() {
	if !j.c.prune || j.c.only != "" || j.c.maxDeletes != nil {
		return
	}
	emptied, owned := 0, 0
	for _, at := range j.sites {
		isOursThere := func(r record) bool { return j.siteOf(r.ID) == at && r.Maker == j.team.principal }
		if j.m.subscription(at) != nil || at.vended && at.id != "" || slices.ContainsFunc(j.before, isOursThere) {
			owned++
		}
		if j.m.subscription(at) == nil && slices.ContainsFunc(j.gone, isOursThere) && !slices.ContainsFunc(j.after, isOursThere) {
			emptied++
		}
	}
	if len(j.m.subscriptions) == 0 && len(j.gone) > 0 || emptied >= 2 && 2*emptied > owned {
		j.fail("a prune with missing input emptied %d of %d subscriptions", emptied, owned)
	}
}

// judgeDetaching demands that a stack lets go of what is wanted elsewhere. To refuse would leave no way to move a resource.
func (j *judge) judgeDetaching() {
	for _, step := range j.plan.Steps {
		if step.Status != engine.Failed || !strings.Contains(step.ResourceID, stackType) {
			continue
		}
		for _, id := range step.Deletes {
			if by := j.wanted[id]; by != "" && id != step.ResourceID {
				j.fail("%s is refused, and would delete %s, which %s wants", step.ID, id, by)
			}
		}
	}
}

// judgeTakeOvers forbids writing over somebody else's stack, which loses what it says it holds.
func (j *judge) judgeTakeOvers() {
	for _, was := range filter(j.before, func(r record) bool { return r.Type == stackType && r.Maker != j.team.principal }) {
		isTaken := func(now record) bool {
			return now.Serial == was.Serial && now.Tags[ownerTag] == j.team.name && was.Tags[ownerTag] != j.team.name
		}
		if slices.ContainsFunc(j.after, isTaken) {
			j.fail("the run took over %s", was.ID)
		}
	}
}
