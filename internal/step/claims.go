package step

import (
	"context"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/memo"
)

// Claims records what the steps of a run have asked for, so that a sweep can tell that from what a step made before.
type Claims struct {
	things memo.Map[string, bool]
	steps  memo.Map[address.Address, bool]
}

// Add records that the running step wants a thing, such as a resource's IDKey. With "", it wants one that is still to be made.
func (c *Claims) Add(ctx context.Context, thing string) {
	if !engine.Held(ctx) {
		c.things.Set(thing, thing != "")
		c.steps.Set(engine.StepID(ctx), true)
	}
}

// Has reports whether a step wants the thing.
func (c *Claims) Has(thing string) bool { return c.things.Get(thing) }

// MadeBy reports whether a step has said what it wants.
func (c *Claims) MadeBy(step address.Address) bool { return c.steps.Get(step) }
