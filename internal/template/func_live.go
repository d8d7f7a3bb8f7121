package template

import (
	"errors"
	"strings"
)

// liveFunctions are those whose answer comes from Azure.
func liveFunctions() map[string]function {
	return map[string]function{
		"reference":       shallow(contextual(1, 3, "s", reference)),
		"references":      contextual(1, 2, "s", references),
		"resourceinfo":    contextual(1, 1, "s", resourceInfo),
		"pickzones":       azureLookup("pickZones", 3, 5, "sssi", pickZones),
		"providers":       azureLookup("providers", 1, 2, "s", providers),
		"roledefinitions": azureLookup("roleDefinitions", 1, 1, "s", roleDefinitions),
		"tologicalzone":   azureLookup("toLogicalZone", 3, 3, "s", logicalZone),
		"tophysicalzone":  azureLookup("toPhysicalZone", 3, 3, "s", physicalZone),
		"tologicalzones":  azureLookup("toLogicalZones", 3, 3, "ssa", eachZone(logicalZone)),
		"tophysicalzones": azureLookup("toPhysicalZones", 3, 3, "ssa", eachZone(physicalZone)),
	}
}

// target finds the resource that a name, symbol or ID means, and deploys it first if it is the template's own.
func (e env) target(function, name, apiVersion string) (id, version string, err error) {
	if !e.live {
		return "", "", misplaced(function)
	}
	byID := strings.HasPrefix(name, "/") && apiVersion != ""
	for _, run := range []*Run{e.local, e.run} {
		found, _ := run.lookup(name, !byID || strings.HasPrefix(name, "/providers/"))
		if len(found) == 0 {
			continue
		}
		res := preferred(found)
		// A full ID with an API version may read a resource that exists already, so a cycle through it is not an error.
		if err := run.deploy(res); err != nil && (!byID || !errors.Is(err, errInProgress)) {
			return "", "", err
		}
		if apiVersion == "" {
			apiVersion = res.APIVersion
		}
		return res.ID, apiVersion, res.idErr
	}
	switch {
	case byID:
		return name, apiVersion, nil
	case e.local.hasUnknownIDs:
		return "", "", nil
	case isResourceType(name) && apiVersion != "":
		return e.run.Scope.ID() + "/providers/" + name, apiVersion, nil
	case strings.Contains(name, "/"):
		return "", "", failf("The template resource '%s' is not defined in the template, so the reference to it requires an API version.", name)
	}
	return "", "", failf("The template reference '%s' is not valid: could not find template resource or resource copy with this name.", name)
}

// preferred picks, among resources of one name, one that is neither skipped nor being evaluated right now.
func preferred(found []*Resource) *Resource {
	for _, res := range found {
		if !res.skipped && res.state != inProgress {
			return res
		}
	}
	return found[0]
}

func reference(e env, args []*Node) (*Node, error) {
	options := Array(args...)
	id, version, err := e.target("reference", args[0].text, options.item(1).Text())
	if err != nil {
		return nil, err
	}
	return e.read(id, version, options.item(2))
}

func (e env) read(id, version string, mode *Node) (*Node, error) {
	resource, err := e.run.cloud.Read(id, version)
	if err != nil || resource.Kind() == KindUnknown {
		return resource, err
	}
	if !strings.EqualFold(mode.Text(), "full") {
		return index(resource, String("properties"))
	}
	scope := ScopeOf(id)
	full := resource.With("apiVersion", String(version)).With("resourceId", String(afterProviders(id))).
		With("subscriptionId", String(scope.SubscriptionID)).With("resourceGroupName", String(scope.ResourceGroup))
	full.placeholder, full.text = resource.placeholder, resource.text
	return full, nil
}

func references(e env, args []*Node) (*Node, error) {
	if !e.live {
		return nil, misplaced("references")
	}
	found, ok := e.local.lookup(args[0].text, false)
	if !ok {
		return nil, failf("The template reference '%s' is not valid: could not find a resource copy with this name.", args[0].text)
	}
	var items []*Node
	for _, res := range found {
		if res.Uncertain {
			return Unknown("the members of " + args[0].text + " are not known yet"), nil
		}
		if res.skipped {
			continue
		}
		if err := e.local.deploy(res); err != nil {
			return nil, err
		}
		item, err := e.read(res.ID, res.APIVersion, Array(args...).item(1))
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return Array(items...), nil
}

func resourceInfo(e env, args []*Node) (*Node, error) {
	found, _ := e.local.lookup(args[0].text, false)
	if len(found) != 1 {
		return e.run.unknownOrError(unsupportedf("azvend cannot tell yet which resource '%s' is", args[0].text))
	}
	res := found[0]
	return Object(Member{"id", orUnknown(res.ID, "the resource's ID")}, Member{"name", orUnknown(res.Name, "the resource's name")},
		Member{"type", String(res.Type)}, Member{"apiVersion", String(res.APIVersion)}), nil
}

func listFunction(action string) function {
	return shallow(contextual(2, 3, "ss*", func(e env, args []*Node) (*Node, error) {
		id, version, err := e.target(action, args[0].text, args[1].text)
		if err != nil {
			return nil, err
		}
		return e.run.cloud.Call(id, action, version, Array(args...).item(2))
	}))
}

// azureLookup makes a function that asks what Azure offers. It gives an unknown in a preview, and else calls simulate.
func azureLookup(name string, least, most int, kinds string, simulate func(e env, args []*Node) (*Node, error)) function {
	return contextual(least, most, kinds, func(e env, args []*Node) (*Node, error) {
		if e.run.preview != nil {
			return Unknown("only Azure can answer " + name + "()"), nil
		}
		return simulate(e, args)
	})
}

// pickZones gives every simulated region three zones.
func pickZones(_ env, args []*Node) (*Node, error) {
	const zones = 3
	count, skip := int64(1), Array(args...).item(4).integer()
	if len(args) > 3 {
		count = args[3].integer()
	}
	if count < 0 || count > zones || skip < 0 {
		return nil, failf("The template language function 'pickZones' expects at most %d zones and an offset that is not negative.", zones)
	}
	picked := make([]*Node, count)
	for i := range picked {
		picked[i] = String(Int((skip%zones+int64(i))%zones + 1).text)
	}
	return Array(picked...), nil
}

// providers gives a well-formed API version, which older templates pass to listKeys().
func providers(_ env, args []*Node) (*Node, error) {
	described := Object(Member{"namespace", args[0]})
	if len(args) == 2 {
		described = Object(Member{"resourceType", args[1]}, Member{"apiVersions", Array(String("2024-01-01"))})
	}
	return WithPlaceholders(described, "providers"), nil
}

func roleDefinitions(e env, args []*Node) (*Node, error) {
	const collection = "/providers/Microsoft.Authorization/roleDefinitions"
	roles, err := e.run.cloud.Read(e.run.Scope.ID()+collection, "2022-04-01")
	if err != nil {
		return nil, err
	}
	for _, role := range roles.Get("value").Items() {
		if strings.EqualFold(role.Get("properties", "roleName").Text(), args[0].text) {
			return Object(Member{"id", role.Get("id")}, Member{"roleDefinitionId", role.Get("name")}), nil
		}
	}
	return nil, failf("The role definition '%s' is not found.", args[0].text)
}

// A simulated subscription's logical zone N is the physical zone LOCATION-azN.
func physicalZone(_ env, args []*Node) (*Node, error) {
	return String(args[1].text + "-az" + args[2].Text()), nil
}

func logicalZone(_ env, args []*Node) (*Node, error) {
	_, zone, _ := strings.Cut(args[2].Text(), "-az")
	return String(zone), nil
}

func eachZone(convert func(env, []*Node) (*Node, error)) func(env, []*Node) (*Node, error) {
	return func(e env, args []*Node) (*Node, error) {
		zones := make([]*Node, len(args[2].items))
		for i, zone := range args[2].items {
			zones[i], _ = convert(e, []*Node{args[0], args[1], zone}) // neither conversion fails
		}
		return Array(zones...), nil
	}
}
