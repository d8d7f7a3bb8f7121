package container

import (
	"context"
	"errors"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
)

const (
	// Pause keeps retries within the hundred PUTs that a subscription gets in five minutes.
	Pause = 2 * time.Second
	// readLag is how long a read may trail a write, and settleLimit how long a new identity or freed quota may take to count.
	readLag     = 5 * time.Second
	settleLimit = 2 * time.Minute
)

// errUnsettled is a group that is not as the last write left it: the read is stale, or another run is at work.
var errUnsettled = problem.Errorf(problem.Conflict, "the container group keeps changing").
	WithFix("let any other run of this manifest end, and run again")

// passingCodes are refusals that time cures.
var passingCodes = []string{
	"ServiceAssociationLinkNotReady", "ContainerGroupTransitioning", "ServiceUnavailable", "RegistryErrorResponse",
}

// Start sends the group's body, and waits until it is provisioned. old is the group that it replaces, or nil.
func (d Definition) Start(ctx context.Context, body azure.ContainerGroup, old *azure.ContainerGroup) (group azure.ContainerGroup, err error) {
	open, err := d.awaitTurn(ctx)
	if err != nil {
		return group, err
	}
	defer open()
	wait := azure.Wait{For: "Azure to take the container group", Limit: azure.PropagationLimit, Every: Pause}
	err = azure.RetryIf(ctx, wait, func(ctx context.Context) error {
		poller, err := d.send(ctx, body, old)
		if err != nil {
			return err
		}
		open()
		group, err = d.AwaitProvisioning(ctx, poller)
		return err
	}, d.isPassing(ctx, old != nil))
	if err != nil {
		return group, d.ExplainRefusal(ctx, err, d.NeedsToStart()...)
	}
	return group, nil
}

// awaitTurn holds all but the first member until Azure has taken that one. A subnet's first group must come alone, and
// only one member then retries for a late role. https://github.com/hashicorp/terraform-provider-azurerm/issues/15025
func (s *Template) awaitTurn(ctx context.Context) (open func(), err error) {
	if s.led.CompareAndSwap(false, true) {
		s.ledAt = time.Now()
		return sync.OnceFunc(func() { close(s.opened) }), nil
	}
	select {
	case <-s.opened:
		return func() {}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// send reads first, since a second PUT would restart the group. It gives no poller if the group is there already.
func (d Definition) send(ctx context.Context, body azure.ContainerGroup, old *azure.ContainerGroup) (poller *runtime.Poller[struct{}], err error) {
	existing, err := d.env.Azure.ContainerGroup(ctx, body.ID)
	switch {
	case err != nil || d.IsMet(existing):
		return nil, err
	case existing == nil:
	case HasFailed(*existing) && Tag(*existing, DigestTag) == d.digest:
		if err := d.env.Azure.DeleteContainerGroup(ctx, body.ID); err != nil {
			return nil, err
		}
	case old != nil && !IsSuperseded(*old, *existing):
		return nil, errUnsettled
	default:
		return nil, problem.Errorf(problem.Conflict, "container group %s appeared during this run, made by %q", Name(body), Tag(*existing, step.OwnerTag)).
			WithFix("run again: the new plan will show it")
	}
	stillAbsent := func(ctx context.Context) error {
		group, err := d.env.Azure.ContainerGroup(ctx, body.ID)
		if group != nil {
			return errUnsettled
		}
		return err
	}
	err = azure.WriteOnce(azure.Provided(ctx, stillAbsent), func(ctx context.Context) error {
		return d.env.Azure.OnceRegistered(ctx, d.subscription, path.Dir(azure.ContainerGroupType), func(ctx context.Context) (err error) {
			poller, err = d.env.Azure.BeginContainerGroup(ctx, body)
			return err
		})
	}, func(ctx context.Context) (bool, error) {
		group, err := d.env.Azure.ContainerGroup(ctx, body.ID)
		return d.IsMet(group), err
	})
	d.deleted.Set(azure.IDKey(body.ID), false)
	return poller, err
}

// AwaitProvisioning follows the operation, if there is one to follow and the caller may, and then the group itself.
func (d Definition) AwaitProvisioning(ctx context.Context, poller *runtime.Poller[struct{}]) (azure.ContainerGroup, error) {
	wait := azure.Wait{For: "the container group to start", Limit: 35 * time.Minute, Every: Pause}
	var failure error
	if poller != nil {
		if _, failure = azure.Await(azure.Impatient(ctx), wait, poller); azure.IsForbidden(failure) {
			failure = nil
		} else if _, fromAzure := azure.AsError(failure); failure != nil && !fromAzure {
			return azure.ContainerGroup{}, failure
		}
	}
	var group *azure.ContainerGroup
	err := azure.Poll(ctx, wait, func(ctx context.Context) (_ bool, err error) {
		group, err = d.env.Azure.ContainerGroup(azure.JustWritten(ctx), d.GroupID(d.Index))
		return group == nil || IsProvisioned(*group) || HasFailed(*group), err
	})
	switch {
	case err != nil:
		return azure.ContainerGroup{}, err
	case d.IsMet(group):
		return *group, nil
	case group == nil || !HasFailed(*group):
		return azure.ContainerGroup{}, errors.Join(failure, errUnsettled)
	case failure != nil:
		return *group, failure
	}
	return *group, problem.Errorf(problem.Unknown, "Azure could not start container group %s", Name(*group)).
		WithFix("correct what its events name, and run again")
}

// isPassing tells the refusals that are worth another try.
func (d Definition) isPassing(ctx context.Context, replaces bool) func(error) bool {
	began, grantIsNew := time.Now(), false
	return func(err error) bool {
		switch waited := time.Since(began); {
		case azure.HasCode(err, "InaccessibleImage"):
			// A wrong tag and a late role read alike, so only a new grant is waited for.
			if grantIsNew = grantIsNew || d.pullGrantIsNew(ctx); grantIsNew {
				engine.Note(ctx, "waiting for the role that pulls the image to take effect")
			}
			return grantIsNew || time.Since(d.ledAt) < readLag
		case azure.HasCode(err, "ContainerGroupQuotaReached"):
			return replaces && waited < settleLimit
		case azure.HasCode(err, "FailedIdentityOperation"):
			return waited < settleLimit
		default:
			return azure.HasCode(err, passingCodes...) || errors.Is(err, errUnsettled)
		}
	}
}

func (s *Template) pullGrantIsNew(ctx context.Context) bool {
	return slices.ContainsFunc(s.in.Registries, func(registry RegistryInput) bool {
		if registry.Password.IsSet() {
			return false
		}
		// A caller that may not list them has made none.
		grants, _ := s.env.Azure.RoleAssignments(azure.Impatient(ctx), registry.ID.Must(), registry.Principal.Must())
		return slices.ContainsFunc(grants, func(grant azure.RoleAssignment) bool { return time.Since(grant.CreatedOn) < azure.PropagationLimit })
	})
}
