package agent

import (
	"context"
	"slices"
	"time"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/runner"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/step/agent/access"
	"github.com/azvend/azvend/internal/step/agent/container"
)

// orphanDrainTimeout serves for a set that has left the manifest.
const orphanDrainTimeout = time.Hour

// found gives a listed container group as a sweep judges it.
func (all *Sets) found(group azure.ContainerGroup) step.Found {
	found := step.Found{ID: group.ID}
	index, made := container.Index(group)
	if set := all.env.KeyOf(group.Tags, container.Shape); made && !set.IsZero() {
		found.Key = set.Index(index)
	}
	return found
}

// sweep removes a subscription's agents that are to go, with their pool roles and subnet links. It is deferred if azvend
// is running on one, so that the later sweeps leave that agent's surroundings alone.
func (all *Sets) sweep(ctx context.Context, s *step.Search) error {
	groups, err := all.groups.List(ctx, s.Scope)
	if azure.IsForbidden(err) && (!s.Removes() || !all.sites[s.Site]) {
		return nil
	}
	if err != nil {
		return err
	}
	leaving := slices.DeleteFunc(slices.Clone(groups), func(group azure.ContainerGroup) bool { return !s.Goes(all.found(group)) })
	slices.SortFunc(leaving, func(a, b azure.ContainerGroup) int { return address.Compare(all.found(a).Key, all.found(b).Key) })
	hostsAzvend := slices.ContainsFunc(leaving, func(group azure.ContainerGroup) bool {
		return existing{Sets: all, name: container.RecordedAgentName(group)}.runsAzvend()
	})
	if s.Removes() && hostsAzvend {
		s.Change.Action, s.Change.Reason = engine.Deferred, selfReason
	}
	clears := s.Removes() && !hostsAzvend
	// The groups are the evidence of the pool roles, so those go first. A running job does not use its agent's role.
	if clears {
		if err := all.pools.Sweep(ctx, s, all.poolAgents(ctx, s, groups), all.sites[s.Site]); err != nil {
			return err
		}
	}
	roles := s.Added()
	for _, group := range leaving {
		s.Remove(all.found(group), all.removal(group), roles...)
	}
	if !clears {
		return nil
	}
	return all.groups.RemoveLinks(ctx, s, groups, func(group azure.ContainerGroup) address.Address {
		if found := all.found(group); s.Goes(found) {
			return found.Key
		}
		return address.Address{}
	})
}

func (all *Sets) poolAgents(ctx context.Context, s *step.Search, groups []azure.ContainerGroup) (agents []access.Agent) {
	for _, group := range groups {
		recorded, _ := all.recordedPool(group) // The group's own removal reports an error.
		if found := all.found(group); recorded != nil && !found.Key.IsZero() {
			agent := access.Agent{Pool: *recorded, Goes: s.Goes(found), Replaced: s.IsVacated(ctx, group.ID)}
			if variables := container.Variables(group); variables[runner.EnvSecretURL] == "" {
				agent.ClientID = variables[runner.EnvClientID]
			}
			agents = append(agents, agent)
		}
	}
	return agents
}

func (all *Sets) removal(group azure.ContainerGroup) func(context.Context) (engine.Change, error) {
	limit, declared := all.drainTimeouts[all.found(group).Key.Set()]
	if !declared {
		limit = orphanDrainTimeout
	}
	return func(ctx context.Context) (engine.Change, error) {
		old, problems := all.inspect(ctx, group, container.RecordedAgentName(group))
		if old.runsAzvend() {
			return engine.Change{Action: engine.Deferred, Reason: selfReason}, nil
		}
		change := engine.Change{Problems: append(problems, old.checkDrainable(ctx)...)}
		all.env.Require(ctx, &change, container.NeedsToRetire(group)...)
		change.Apply = step.Writing(func(ctx context.Context) error { return old.retire(ctx, limit, old.isSuperseded) })
		return change, nil
	}
}
