package step

import (
	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/value"
)

// CheckID gives a problem if a field holds anything but the ID of that type. It passes one that is absent or not known yet.
func CheckID(text, resourceType, field string) *problem.Problem {
	if id, err := azure.ParseID(text); text == "" || err == nil && id.Is(resourceType) {
		return nil
	}
	return problem.Invalid(field, "write /subscriptions/ID/resourceGroups/GROUP/providers/ and then the type with its names", "%q is not the ID of a %s", text, resourceType)
}

// CheckSecret keeps a credential out of the manifest, and in one piece.
func CheckSecret(credential value.Sensitive, field string) *problem.Problem {
	if !credential.IsSet() || credential.SecretRef() != nil {
		return nil
	}
	return problem.Invalid(field, "declare it under secrets, and write ${secrets.KEY} alone here", "%s must be a secret", field)
}
