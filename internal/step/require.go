package step

import (
	"context"

	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/engine"
)

// Require records the rights that a change needs, and adds a problem for each that the caller surely lacks.
func (e *Env) Require(ctx context.Context, change *engine.Change, needs ...diagnose.Need) {
	change.Rights = append(change.Rights, diagnose.Rights(needs...)...)
	if engine.Applying(ctx) || engine.Held(ctx) {
		// The plan has checked already, or nothing will be written.
		return
	}
	check := e.Doctor.Require
	if e.Previews() {
		check = e.Doctor.Preview
	}
	change.Problems.Add(check(ctx, e.Unpromised(ctx, needs...)...)...)
}
