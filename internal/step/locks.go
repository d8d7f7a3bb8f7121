package step

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
)

// LockName is the name of our lock on a resource group.
const LockName = "azvend"

// LockNeed is the right to write or delete the lock on a scope.
func LockNeed(verb, scope string) diagnose.Need {
	purpose := map[string]string{"write": "lock", "delete": "unlock"}[verb]
	return diagnose.Need{Action: azure.LockType + "/" + verb, Scope: scope, Field: "lock", Why: purpose + " the resource group"}
}

// tagPastLock lifts a read-only lock of ours if it must, so that one such group does not fail a change of the manifest's tags.
func (e *Env) tagPastLock(ctx context.Context, id string, tags Tags) error {
	tag := func(ctx context.Context) error { return e.Azure.MergeTags(ctx, id, tags) }
	refusal := tag(ctx)
	if !azure.HasCode(refusal, "ScopeLocked") {
		return refusal
	}
	lockID := azure.ResourceID(azure.Container(id), azure.LockType, LockName)
	var ours []azure.Lock
	// In turn, since the lock does not show while another step has it lifted.
	err := e.Turns.Hold(ctx, azure.IDKey(lockID), func() error {
		locks, err := e.Azure.Locks(ctx, azure.Container(id))
		ours = slices.DeleteFunc(locks, func(lock azure.Lock) bool {
			return !azure.SameID(lock.ID, lockID) || !e.Owns(Stamped(lock.Notes)) && !e.TakeOver
		})
		return err
	})
	if err != nil || len(ours) == 0 {
		return refusal
	}
	return e.whileLifted(ctx, ours, ours, tag)
}

// whileLifted makes a write without some locks, and then puts those back that are to be restored.
func (e *Env) whileLifted(ctx context.Context, lifted, restored []azure.Lock, write func(context.Context) error) error {
	patiently := func() error {
		return azure.RetryWhile(ctx, azure.Wait{For: "a lifted lock to lose its hold", Limit: time.Minute}, write, "ScopeLocked")
	}
	if lifted == nil {
		return patiently()
	}
	return e.Turns.Hold(ctx, azure.IDKey(lifted[0].ID), func() (err error) {
		for _, lock := range lifted {
			err = cmp.Or(err, e.Azure.DeleteLock(ctx, lock.ID))
		}
		if err == nil {
			err = patiently()
		}
		// A cancelled run still gets a few seconds to put the locks back.
		restoring, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(5*time.Second, stop) })()
		for _, lock := range restored {
			err = cmp.Or(err, e.Azure.PutLock(restoring, lock))
		}
		return err
	})
}

// Locks lists the locks at and below a scope, once a walk.
func (e *Env) Locks(ctx context.Context, scope string) ([]azure.Lock, error) {
	return engine.Shared(ctx, "locks "+azure.IDKey(scope), func() ([]azure.Lock, error) { return e.Azure.Locks(ctx, scope) })
}

// LockedScope gives the ID of what a lock is on.
func LockedScope(lock azure.Lock) string {
	id, _ := azure.ParseID(lock.ID) // Azure's own ID.
	return id.Parent
}

// unlock has a deletion lift the locks of ours that are in its way, and put back those that are still wanted.
func (s *Search) unlock(ctx context.Context, change *engine.Change, id string) error {
	if change.Apply == nil {
		return nil
	}
	all, err := Everywhere(ctx, s, s.Locks)
	if err != nil {
		return err
	}
	var lifted, restored []azure.Lock
	for _, lock := range all {
		scope := LockedScope(lock)
		above, inside := azure.Within(id, scope), azure.Within(scope, id)
		if !above && !inside {
			continue
		}
		if s.IsRemoved(lock.ID) {
			continue
		}
		ours := s.Owns(Stamped(lock.Notes))
		if !ours && inside {
			if ours, err = s.IsDeployed(ctx, s.Subscription, lock.ID); err != nil {
				return err
			}
		}
		if !ours {
			return problem.Errorf(problem.Conflict, "a lock that this manifest did not make protects %s", id).WithDetails(lock.ID).
				WithFix("have its owner remove it, if the removal is meant")
		}
		lifted = append(lifted, lock)
		s.Require(ctx, change, LockNeed("delete", scope))
		if !inside {
			restored, change.Reason = append(restored, lock), "the group's lock is lifted meanwhile"
			s.Require(ctx, change, LockNeed("write", scope))
		}
	}
	remove := change.Apply
	change.Apply = func(ctx context.Context) (outcome engine.Outcome, err error) {
		err = s.whileLifted(ctx, lifted, restored, func(ctx context.Context) (err error) { outcome, err = remove(ctx); return err })
		return outcome, err
	}
	return nil
}
