package step

import (
	"context"

	"github.com/azvend/azvend/internal/azure"
)

// Vacate notes that a step of this walk deletes a resource, perhaps to make it anew. Sweeps run after those steps.
func (e *Env) Vacate(ctx context.Context, resourceID string) {
	e.vacated.In(ctx).Set(azure.IDKey(resourceID), true)
}

// IsVacated reports whether a resource, as it was listed, is gone by the time that a sweep's removals run.
func (e *Env) IsVacated(ctx context.Context, resourceID string) bool {
	return e.vacated.In(ctx).Get(azure.IDKey(resourceID))
}
