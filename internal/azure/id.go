package azure

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const managementGroups = "/providers/Microsoft.Management/managementGroups/"

var guidPattern = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// ID is a parsed resource ID. Fields that it does not have are empty.
type ID struct {
	// Subscription is in lower case.
	Subscription    string
	ResourceGroup   string
	ManagementGroup string
	// Type is such as "Microsoft.Network/virtualNetworks/subnets", and Name is the last name.
	Type, Name string
	// Parent is the ID of the resource or scope above, or "/" for the tenant.
	Parent string

	path string
}

// ParseID reads an ID as people paste it: in any case, with spaces or slashes at either end.
func ParseID(text string) (ID, error) {
	segments := strings.Split(CleanID(text)[1:], "/")
	if len(segments)%2 != 0 || slices.ContainsFunc(segments, isUnsafeSegment) {
		return ID{}, notAnID(text)
	}
	var id ID
	namespace := ""
	for pair := range slices.Chunk(segments, 2) {
		kind, name := pair[0], pair[1]
		switch {
		case strings.EqualFold(kind, "providers") && namespace == "":
			namespace = name
			continue
		case namespace != "":
			id.Type, kind, namespace = namespace+"/"+kind, "providers/"+namespace+"/"+kind, ""
		case id.path == "" && strings.EqualFold(kind, "subscriptions"):
			if !IsGUID(name) {
				return ID{}, fmt.Errorf("%q is not a resource ID: its subscription, %q, is not a GUID", text, name)
			}
			kind, name = "subscriptions", strings.ToLower(name)
			id.Type, id.Subscription = "Microsoft.Resources/subscriptions", name
		case id.Is("Microsoft.Resources/subscriptions") && strings.EqualFold(kind, "resourceGroups"):
			kind = "resourceGroups"
			id.Type, id.ResourceGroup = "Microsoft.Resources/resourceGroups", name
		case strings.Contains(id.path, "/providers/"):
			id.Type += "/" + kind
		default:
			return ID{}, notAnID(text)
		}
		if id.Is("Microsoft.Management/managementGroups") {
			id.ManagementGroup = name
		}
		id.Parent, id.Name = CleanID(id.path), name
		id.path += "/" + kind + "/" + name
	}
	if namespace != "" {
		return ID{}, notAnID(text)
	}
	return id, nil
}

func notAnID(text string) error {
	return fmt.Errorf("%q is not a resource ID, such as /subscriptions/ID/resourceGroups/NAME/providers/NAMESPACE/TYPE/NAME", text)
}

// A blank or dotted segment would make a request land on another resource than the one meant.
func isUnsafeSegment(segment string) bool {
	return strings.TrimSpace(segment) == "" || segment == "." || segment == ".."
}

// String gives the ID with its fixed words in their usual case.
func (id ID) String() string { return id.path }

// Is reports whether the ID is of a resource type.
func (id ID) Is(resourceType string) bool { return strings.EqualFold(id.Type, resourceType) }

// IsGUID reports whether text is a GUID with hyphens, in any case.
func IsGUID(text string) bool { return guidPattern.MatchString(text) }

// CleanID gives an ID with one leading slash and no trailing one. The tenant is "/".
func CleanID(id string) string {
	id = "/" + strings.Trim(strings.TrimSpace(id), "/")
	// Repair the "//" of an ID that was pasted with a trailing slash and then extended. After an odd number of segments,
	// "//" is a blank name instead, and stays.
	if scope, rest, doubled := strings.Cut(id, "//"); doubled && strings.Count(scope, "/")%2 == 0 {
		return CleanID(scope + "/" + rest)
	}
	return id
}

// IDKey is equal for two spellings of one ID.
func IDKey(id string) string { return strings.ToLower(CleanID(id)) }

// SameID reports whether two IDs name one thing.
func SameID(a, b string) bool { return IDKey(a) == IDKey(b) }

// HasID reports whether any of the IDs names the same thing as id.
func HasID(ids []string, id string) bool {
	return slices.ContainsFunc(ids, func(other string) bool { return SameID(id, other) })
}

// Within reports whether id is scope or lies under it by its path, which does not show a management group's members.
func Within(id, scope string) bool {
	return strings.HasPrefix(IDKey(id)+"/", strings.TrimSuffix(IDKey(scope), "/")+"/")
}

// Lineage gives an ID's key and those of all above it, or nothing if it is not an ID.
func Lineage(text string) (keys []string) {
	for id, err := ParseID(text); err == nil; id, err = ParseID(id.Parent) {
		keys = append(keys, IDKey(id.String()))
	}
	return keys
}

// Container gives the resource group, subscription or management group that holds a scope.
func Container(scope string) string {
	depth := 4
	segments := strings.Split(CleanID(scope), "/")
	if len(segments) > 3 && strings.EqualFold(segments[1], "subscriptions") && !strings.EqualFold(segments[3], "resourceGroups") {
		depth = 2
	}
	return strings.Join(segments[:min(depth+1, len(segments))], "/")
}

// SubscriptionScope is the ID of the subscription with a GUID.
func SubscriptionScope(subscription string) string { return "/subscriptions/" + subscription }

// GroupScope is the ID of a resource group.
func GroupScope(subscription, group string) string {
	return SubscriptionScope(subscription) + "/resourceGroups/" + group
}

// ManagementGroupScope is the ID of a management group, given by name or by ID.
func ManagementGroupScope(nameOrID string) string {
	cleaned := CleanID(nameOrID)
	if Within(cleaned, managementGroups) && len(cleaned) > len(managementGroups) {
		return managementGroups + cleaned[len(managementGroups):]
	}
	return managementGroups + cleaned[1:]
}

// ResourceID is the ID of a resource in a scope. The type is such as "Microsoft.Resources/deployments".
func ResourceID(scope, resourceType, name string) string {
	return Collection(scope, resourceType) + "/" + name
}

// Collection is the path that lists the resources of a type in a scope.
func Collection(scope, resourceType string) string {
	return strings.TrimSuffix(scope, "/") + "/providers/" + resourceType
}

// Location gives a region as ARM does: "West Europe" is "westeurope".
func Location(name string) string { return strings.ToLower(strings.Join(strings.Fields(name), "")) }
