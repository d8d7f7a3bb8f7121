package sandbox

import "strings"

const (
	subscriptionType    = "Microsoft.Resources/subscriptions"
	groupType           = "Microsoft.Resources/resourceGroups"
	managementGroupType = "Microsoft.Management/managementGroups"

	managementGroupPrefix = "/providers/Microsoft.Management/managementGroups/"
)

// A resourceID is a parsed ARM path. The zero value is the tenant.
type resourceID struct {
	path string
	// subscription is in lower case.
	subscription string
	group        string
	namespace    string
	// typ is the full type, such as Microsoft.Network/virtualNetworks/subnets.
	typ string
	// name is the last segment. It is empty if the path names a collection or an action.
	name string
	// parent is the path of the parent resource, or else of the scope.
	parent string
}

// parseID parses the ID of a resource, group or subscription.
func parseID(path string) (resourceID, bool) {
	id, ok := parsePath(path)
	return id, ok && id.name != ""
}

// mustID parses an ID that this package built.
func mustID(path string) resourceID {
	id, ok := parseID(path)
	if !ok {
		panic("sandbox: malformed resource ID " + path)
	}
	return id
}

// parsePath also accepts a path that ends in a collection or an action.
func parsePath(path string) (id resourceID, ok bool) {
	for rest := splitPath(path); len(rest) > 0; {
		id.parent, id.name = id.path, ""
		switch segment := rest[0]; {
		case id.path == "" && strings.EqualFold(segment, "subscriptions"):
			id.path, id.namespace, id.typ = "/subscriptions", "Microsoft.Resources", subscriptionType
		case id.typ == subscriptionType && strings.EqualFold(segment, "resourceGroups"):
			id.path, id.typ = id.path+"/resourceGroups", groupType
		case strings.EqualFold(segment, "providers") && len(rest) >= 3:
			id.namespace, id.typ = rest[1], rest[1]+"/"+rest[2]
			id.path += "/providers/" + id.typ
			rest = rest[2:]
		case id.path == "" || id.typ == subscriptionType || id.typ == groupType || strings.EqualFold(segment, "providers"):
			return resourceID{}, false
		default:
			id.path, id.typ = id.path+"/"+segment, id.typ+"/"+segment
		}
		if len(rest) == 1 {
			break
		}
		id.name, rest = rest[1], rest[2:]
		id.path += "/" + id.name
		switch id.typ {
		case subscriptionType:
			id.subscription = strings.ToLower(id.name)
		case groupType:
			id.group = id.name
		}
	}
	return id, true
}

func (id resourceID) is(typ string) bool { return strings.EqualFold(id.typ, typ) }

// isChild is true of a subnet, and false of its network or of a role assignment on that.
func (id resourceID) isChild() bool { return strings.Count(id.typ, "/") > 1 }

// child returns the ID of a child resource, as in id.child("subnets", "agents").
func (id resourceID) child(collection, name string) resourceID {
	id.parent, id.name = id.path, name
	id.path += "/" + collection + "/" + name
	id.typ += "/" + collection
	return id
}

func (id resourceID) subscriptionPath() string { return "/subscriptions/" + id.subscription }
func (id resourceID) groupPath() string        { return id.subscriptionPath() + "/resourceGroups/" + id.group }

// action names the right to do something to the resource, as in id.action("write").
func (id resourceID) action(verb string) string {
	if id.is(groupType) {
		return "Microsoft.Resources/subscriptions/resourceGroups/" + verb
	}
	return id.typ + "/" + verb
}

// keyOf is the same for every spelling of a path.
func keyOf(path string) string {
	if strings.Contains(path, "//") || !strings.HasPrefix(path, "/") {
		path = joinPath(splitPath(path))
	}
	return strings.ToLower(strings.TrimSuffix(path, "/"))
}

// subscriptionOf returns the subscription that a path is in, in lower case, or "".
func subscriptionOf(path string) string {
	rest, ok := strings.CutPrefix(keyOf(path), "/subscriptions/")
	if !ok {
		return ""
	}
	subscription, _, _ := strings.Cut(rest, "/")
	return subscription
}

// within reports whether path is scope or lies below it. It compares text only, so it ignores management group membership.
func within(path, scope string) bool {
	return strings.HasPrefix(keyOf(path)+"/", keyOf(scope)+"/")
}
