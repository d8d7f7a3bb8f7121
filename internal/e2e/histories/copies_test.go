package histories

import (
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/engine"
)

// The design takes an unsealed mark at its word while nothing speaks against it. This file says which losses that allows.

// sections has the section that a key must name for a mark to count on each type.
var sections = map[string]kind{groupType: groups, identityType: identities, containerType: agents, stackType: deployments}

func areTwins(a, b record) bool {
	same := func(tag string) bool { return a.Tags[tag] == b.Tags[tag] }
	return a.Serial != b.Serial && a.Type == b.Type && a.Tags[ownerTag] != "" && same(ownerTag) && same(keyTag) && same(indexTag)
}

// noteLookAlikes finds the copies that nothing tells from what the first release made.
func (j *judge) noteLookAlikes() {
	for _, r := range j.before {
		fits := strings.Contains(r.Tags[keyTag], "."+string(sections[r.Type])+".")
		isPlausible := r.Maker != j.team.principal && r.Tags[ownerTag] == j.team.name && r.Tags[sealTag] == "" && fits && !j.managed[r.Serial]
		isAlone := !slices.ContainsFunc(j.before, func(other record) bool {
			return areTwins(r, other) && !j.managed[other.Serial] && !j.isSealedCopy(other)
		})
		if isPlausible && isAlone && !j.bereaved[r.Serial] {
			j.lookAlikes[r.Serial] = true
			// What such a stack leaves behind passes for ours too.
			for _, held := range filter(j.before, func(held record) bool { return holds(r, held) }) {
				j.lookAlikes[held.Serial] = true
			}
		}
	}
}

func (j *judge) isSealedCopy(r record) bool {
	return r.Maker != j.team.principal && r.Tags[sealTag] != "" && !j.lookAlikes[r.Serial]
}

func holds(stack, r record) bool {
	return stack.Type == stackType && resourceID(stack.Parent, accountType, strangersAccount) == r.ID
}

// goesWithLookAlike is true of a look-alike, and of what it bears the receipt of or holds as a stack.
func (j *judge) goesWithLookAlike(r record) bool {
	return j.lookAlikes[r.Serial] || slices.ContainsFunc(j.before, func(bearer record) bool {
		return j.lookAlikes[bearer.Serial] && (holds(bearer, r) || bearer.ID == r.Parent && !r.Tracked)
	})
}

// rememberTwins looks at the twins of what the run deleted. An unwanted one was to lose its marks first, so a copy that
// kept them has no excuse, and one of ours that lost them has.
func (j *judge) rememberTwins() {
	for _, r := range filter(j.after, func(r record) bool { return j.lostReceiptAsTwin(r) || j.lostStampAsTwin(r) }) {
		j.team.stripped[r.Serial] = true
	}
	for _, r := range j.before {
		if r.Tags[sealTag] != "" || j.wanted[r.ID] != "" || !slices.ContainsFunc(j.gone, func(gone record) bool { return j.takesMarksOf(gone, r) }) {
			continue
		}
		j.bereaved[r.Serial] = true
		if slices.ContainsFunc(j.after, func(now record) bool { return now.Serial == r.Serial && now.Tags[ownerTag] == "" }) {
			j.unmarked(r)
		}
	}
}

// lostReceiptAsTwin is true of a budget or credential whose receipt lay on a parent with no seal, and went with its twin.
func (j *judge) lostReceiptAsTwin(r record) bool {
	receipt := func(among []record, of record) (text string, isSealed bool) {
		name := map[string]string{budgetType: "azvend-budget-", credentialType: "azvend-credential-"}[of.Type] + lastSegment(of.ID)
		if i := slices.IndexFunc(among, func(parent record) bool { return parent.ID == of.Parent }); i >= 0 {
			return among[i].Tags[name], among[i].Tags[sealTag] != ""
		}
		return "", false
	}
	if r.Type != budgetType && r.Type != credentialType {
		return false
	}
	had, isSealed := receipt(j.before, r)
	has, _ := receipt(j.after, r)
	return had != "" && has == "" && !isSealed && slices.ContainsFunc(j.gone, func(gone record) bool {
		its, _ := receipt(j.before, gone)
		return its == had
	})
}

// lostStampAsTwin is true of a lock on a group with no seal, if a step that deleted another lock said that it loses its marks.
func (j *judge) lostStampAsTwin(r record) bool {
	unmarks := func(step engine.StepResult) bool {
		return slices.ContainsFunc(j.gone, func(gone record) bool { return gone.Type == lockType && gone.ID == step.ResourceID }) &&
			slices.ContainsFunc(step.Differences, func(d engine.Difference) bool { return d.Field == r.ID })
	}
	isUnsealed := func(group record) bool { return group.ID == r.Parent && group.Tags[sealTag] == "" }
	return r.Type == lockType && slices.ContainsFunc(j.before, isUnsealed) && slices.ContainsFunc(j.plan.Steps, unmarks)
}

// takesMarksOf reports whether a deletion must have seen a twin. A roll, and the removal of a record, look only in their
// own subscription.
func (j *judge) takesMarksOf(gone, twin record) bool {
	isLocal := j.isRoll(gone) || gone.Type == recordType
	return areTwins(gone, twin) && !j.isAbandoned(gone) && (!isLocal || j.siteOf(gone.ID) == j.siteOf(twin.ID))
}
