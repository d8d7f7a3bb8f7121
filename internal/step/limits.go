package step

import (
	"fmt"
	"slices"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/value"
)

// ReviewDeletions holds a whole plan to --max-deletes, or without it, refuses a prune that looks like the result of missing input.
// root is the manifest.
func (e *Env) ReviewDeletions(plan []engine.StepResult, root *value.Value) *problem.Problem {
	counted := map[string]bool{}
	var deleting []engine.StepResult
	for _, step := range plan {
		if len(step.Deletes) > 0 && !step.Rolls {
			deleting = append(deleting, step)
			for _, id := range step.Deletes {
				counted[azure.IDKey(id)] = true
			}
		}
	}
	switch {
	case e.MaxDeletes != nil && len(counted) > *e.MaxDeletes:
		return problem.Errorf(problem.Conflict, "this run would delete %d resources, and --max-deletes is %d", len(counted), *e.MaxDeletes).
			WithFix("pass --max-deletes %d if that is meant, or select fewer with --only", len(counted))
	case e.MaxDeletes != nil || e.Goal != Prune:
		return nil
	}
	fix := fmt.Sprintf("check -f and the requests glob; if it is meant, name what is to go with --only, or pass --max-deletes %d", len(counted))
	if root.Get("subscriptions") == nil && slices.ContainsFunc(deleting, func(step engine.StepResult) bool { return e.isOfMissingSection(step, root) }) {
		return problem.Errorf(problem.Conflict, "the manifest has neither subscriptions nor requests, so this prune may be missing a file").WithFix("%s", fix)
	}
	if len(deleting) == 0 {
		return nil
	}
	emptied, others := e.emptied(plan, deleting)
	var unnamed []string
	for _, site := range emptied {
		if !e.NamesIn(site.Subscription()) {
			unnamed = append(unnamed, site.String())
		}
	}
	hasEmptyGlob := slices.ContainsFunc(root.Get("requests").AsList(), func(file *value.Value) bool { return file.Text == "" })
	if unnamed != nil && len(emptied) >= 2 && (len(emptied) > others || hasEmptyGlob) {
		return problem.Errorf(problem.Conflict, "this prune would empty %d subscriptions and leave %d in the manifest, so it may be missing a file", len(emptied), others).
			WithDetails(unnamed...).WithFix("%s", fix)
	}
	return nil
}

// isOfMissingSection reports a deletion that --only does not name, in a section that the manifest lacks altogether.
func (e *Env) isOfMissingSection(step engine.StepResult, root *value.Value) bool {
	site := address.SubscriptionIn(step.ID)
	if !site.IsZero() {
		return !e.NamesIn(site)
	}
	deployment, isDeployment := DeploymentShape.Parse(step.ID)
	return isDeployment && root.Get(deployment.Section()) == nil && !e.Names(deployment)
}

// emptied lists the subscriptions that lose resources and are left with no entry. others counts the rest that exist.
func (e *Env) emptied(plan, deleting []engine.StepResult) (emptied []address.Address, others int) {
	inUse := map[address.Address]bool{}
	for entry := range e.entries {
		inUse[entry.Subscription()] = inUse[entry.Subscription()] || !entry.IsSubscription()
	}
	losing := map[address.Address]bool{}
	for _, step := range deleting {
		id, _ := azure.ParseID(step.ResourceID)
		site := e.Departed.sites.Get(id.Subscription)
		if own := address.SubscriptionIn(step.ID); site.IsZero() && e.HasSite(own) && !inUse[own] {
			site = own
		}
		losing[site] = !site.IsZero()
	}
	for site, loses := range losing {
		if loses {
			emptied = append(emptied, site)
		}
	}
	for site := range e.names {
		isNew := slices.ContainsFunc(plan, func(step engine.StepResult) bool { return step.Vends && step.ID == site.String() })
		if !isNew && !losing[site] {
			others++
		}
	}
	slices.SortFunc(emptied, address.Compare)
	return emptied, others
}
