package library

import (
	"context"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/diagnose"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/value"
)

// Settings are a library's own keys.
type Settings struct {
	ResourceGroup value.Late[string] `json:"resourceGroup" jsonschema:"required" jsonschema_description:"The ID of the resource group that holds the specs. It is made if it is absent."`
	Location      string             `json:"location" jsonschema_description:"The region of a new group and of new specs."`
	Tags          step.Tags          `json:"tags" jsonschema_description:"Tags for a new group and for new specs."`
}

// Check asks for a group's ID.
func (s Settings) Check() problem.List {
	text, known := s.ResourceGroup.Get()
	if id, _ := azure.ParseID(text); known && !id.Is(azure.GroupType) {
		return problem.List{problem.Errorf(problem.Manifest, "a library's resourceGroup must be an ID, not %q", text).In("resourceGroup").
			WithFix("write /subscriptions/ID/resourceGroups/NAME, or ${subscriptions.KEY.resourceGroups.KEY.id}")}
	}
	return nil
}

// home is a library's resource group, as its step gives it.
type home struct {
	ID       value.Late[string] `json:"id"`
	Location string             `json:"location"`
	// Absent says that this run has still to make it.
	Absent bool `json:"absent"`
}

func homeOutput(id *value.Value, location string, absent bool) *value.Value {
	return value.Object(value.Fields{"home": value.Object(value.Fields{"id": id, "location": value.Text(location), "absent": value.Truth(absent)})})
}

// groupStep makes the step that finds a library's resource group. Its output is "home".
// It makes the group if it is absent, unless another step of the manifest does.
func groupStep(env *step.Env, madeElsewhere bool) engine.Step {
	return step.New(env, func(ctx context.Context, in Settings) (engine.Change, error) {
		text, known := in.ResourceGroup.Get()
		if !known {
			return engine.Change{Outputs: homeOutput(value.PendingParent(), in.Location, true)}, nil
		}
		parsed, _ := azure.ParseID(text) // Check has passed it.
		id := parsed.String()
		change := engine.Change{ResourceID: id, Outputs: homeOutput(value.Text(id), in.Location, false)}
		found, err := env.Azure.Group(ctx, id)
		switch {
		case azure.HasCode(err, "AuthorizationFailed"):
			// Template Spec Reader cannot read the group, and need not.
			return change, nil
		case err != nil:
			return engine.Change{}, env.Explain(ctx, err, "resourceGroup")
		case found != nil && in.Location == "":
			change.Outputs = homeOutput(value.Text(id), found.Location, false)
		case found == nil:
			change.Outputs = homeOutput(value.Text(id), in.Location, true)
		}
		if found != nil || madeElsewhere || engine.Held(ctx) {
			return change, nil
		}
		change.Action = engine.Create
		if in.Location == "" {
			return change, noLocation("the library's resource group")
		}
		env.Require(ctx, &change, diagnose.Need{
			Action: "Microsoft.Resources/subscriptions/resourceGroups/write", Scope: id, Field: "resourceGroup", Why: "make the library's resource group",
		})
		change.Apply = func(ctx context.Context) (engine.Outcome, error) {
			return engine.Outcome{Outputs: homeOutput(value.Text(id), in.Location, false)}, env.Azure.PutGroup(ctx, id, in.Location, in.Tags)
		}
		return change, nil
	})
}

func noLocation(what string) *problem.Problem {
	return problem.Errorf(problem.Manifest, "%s is to be made, and has no location", what).WithFix("set location on the library, or at the top of the manifest")
}
