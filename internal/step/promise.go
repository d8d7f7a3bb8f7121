package step

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/engine"
)

// promise is a role that a step of this run will give the caller itself.
type promise struct {
	step  address.Address
	scope string
	// permissions is nil if the role cannot be read, and it may then allow anything.
	permissions azure.Permissions
}

type promises struct {
	mutex sync.Mutex
	made  []promise
}

func (p *promises) all() []promise {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.Clip(p.made)
}

// Promise records a role assignment that this step will make. If it is the caller's own, the steps that follow this one
// are not stopped for lack of it.
func (e *Env) Promise(ctx context.Context, a azure.RoleAssignment) {
	caller, _ := e.Azure.Caller(ctx) // The run has signed in.
	if engine.Applying(ctx) || engine.Held(ctx) || a.Scope == "" || !strings.EqualFold(a.PrincipalID, caller.ObjectID) {
		return
	}
	role, _ := e.Azure.RoleDefinition(azure.Impatient(ctx), ListingScope(a.Scope), a.RoleDefinitionID)
	held := &e.promises
	held.mutex.Lock()
	defer held.mutex.Unlock()
	held.made = append(held.made, promise{engine.StepID(ctx), a.Scope, role.Permissions})
}

// MarkGranted records that this step's roles now exist, so a later 403 is retried while they propagate.
func (e *Env) MarkGranted(ctx context.Context) {
	for _, p := range e.promises.all() {
		if p.step == engine.StepID(ctx) {
			e.Azure.Changed(p.scope, time.Now())
		}
	}
}

// Unpromised leaves out the needs that an earlier step will meet.
func (e *Env) Unpromised(ctx context.Context, needs ...diagnose.Need) []diagnose.Need {
	made := e.promises.all()
	return slices.DeleteFunc(slices.Clone(needs), func(need diagnose.Need) bool {
		return slices.ContainsFunc(made, func(p promise) bool {
			// An ID does not show which management groups are above it.
			reaches := azure.Within(need.Scope, p.scope) || !azure.Within(p.scope, "/subscriptions")
			return reaches && engine.Follows(ctx, p.step) && (p.permissions == nil || p.permissions.Allow(need.Action, need.Data))
		})
	})
}
