package sandbox

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/azvend/azvend/internal/template"
)

type resourceReference struct {
	ID           string `json:"id"`
	ResourceType string `json:"resourceType,omitempty"`
	ResourceName string `json:"resourceName,omitempty"`
	SymbolicName string `json:"symbolicName,omitempty"`
}

type resourceDependency struct {
	DependsOn []resourceReference `json:"dependsOn"`
	resourceReference
}

type declaredProvider struct {
	Namespace     string          `json:"namespace"`
	ResourceTypes []*declaredType `json:"resourceTypes"`
}

type declaredType struct {
	ResourceType string `json:"resourceType"`
	// Locations holds a null for a resource that has none.
	Locations []any `json:"locations"`
}

func references(ids []string) []resourceReference {
	list := make([]resourceReference, len(ids))
	for i, id := range ids {
		list[i].ID = id
	}
	return list
}

func describeResource(res *template.Resource) resourceReference {
	return resourceReference{res.ID, res.Type, res.Name, res.Symbol}
}

// describe gives the body of a deployment that has not run yet.
func (d *deploymentRun) describe(state string) object {
	hash := fnv.New64a()
	hash.Write([]byte(d.Template().String()))
	properties := object{
		"templateHash": strconv.FormatUint(hash.Sum64(), 10), "mode": cmp.Or(d.setting("mode"), "Incremental"),
		"provisioningState": state, "timestamp": stamp(d.sandbox.now), "duration": isoDuration(0), "correlationId": d.correlationID,
		"providers": declaredProviders(d.evaluation.Resources), "dependencies": declaredDependencies(d.evaluation.Resources),
	}
	if parameters := d.evaluation.BoundParameters(); len(parameters.Members()) > 0 {
		properties["parameters"] = camelCaseKeys(parameters)
	}
	if d.Link != nil {
		properties["templateLink"] = d.Link
	}
	body := object{"properties": properties}
	if d.Location != "" {
		body["location"] = d.Location
	}
	if tags := d.tags(); tags != nil {
		body["tags"] = tags
	}
	return body
}

func declaredProviders(resources []*template.Resource) []*declaredProvider {
	providers := []*declaredProvider{}
	for _, res := range resources {
		namespace, name, _ := strings.Cut(res.Type, "/")
		provider := findOrAdd(&providers, &declaredProvider{Namespace: namespace}, func(p *declaredProvider) string { return p.Namespace })
		declared := findOrAdd(&provider.ResourceTypes, &declaredType{ResourceType: name}, func(t *declaredType) string { return t.ResourceType })
		var location any
		if res.Location != "" {
			location = normalLocation(res.Location)
		}
		if !slices.Contains(declared.Locations, location) {
			declared.Locations = append(declared.Locations, location)
		}
	}
	return providers
}

func findOrAdd[T any](list *[]T, fresh T, name func(T) string) T {
	for _, item := range *list {
		if strings.EqualFold(name(item), name(fresh)) {
			return item
		}
	}
	*list = append(*list, fresh)
	return fresh
}

func declaredDependencies(resources []*template.Resource) []resourceDependency {
	dependencies := []resourceDependency{}
	for _, res := range resources {
		dependency := resourceDependency{resourceReference: describeResource(res)}
		for _, other := range res.DependsOn {
			dependency.DependsOn = append(dependency.DependsOn, describeResource(other))
		}
		if dependency.DependsOn != nil {
			dependencies = append(dependencies, dependency)
		}
	}
	return dependencies
}

// camelCaseKeys lowers the leading capitals of each key as ARM's serialiser does: IOT_HUB becomes ioT_HUB.
// https://github.com/Azure/azure-sdk-for-net/issues/13521
func camelCaseKeys(n *template.Node) *template.Node {
	members := slices.Clone(n.Members())
	for m := range members {
		key := []rune(members[m].Key)
		for i := 0; i < len(key) && unicode.IsUpper(key[i]) && (i == 0 || i+1 == len(key) || unicode.IsUpper(key[i+1])); i++ {
			key[i] = unicode.ToLower(key[i])
		}
		members[m].Key = string(key)
	}
	return template.Object(members...)
}

func isoDuration(d time.Duration) string {
	return "PT" + strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "S"
}

func statusWord(status int) string { return strings.ReplaceAll(http.StatusText(status), " ", "") }

// A deploymentOperation is one line of a deployment's log.
type deploymentOperation struct {
	kind    string
	target  resourceReference
	ended   time.Time
	took    time.Duration
	status  int
	failure *armError
}

func (op deploymentOperation) view(deployment string, index int) object {
	id := fmt.Sprintf("%016X", index+1)
	properties := object{
		"provisioningOperation": op.kind, "provisioningState": "Succeeded", "timestamp": stamp(op.ended),
		"duration": isoDuration(op.took), "statusCode": statusWord(op.status), "serviceRequestId": derivedGUID("operation", deployment, id),
	}
	if op.target.ID != "" {
		properties["targetResource"] = op.target
	}
	if op.failure != nil {
		properties["provisioningState"], properties["statusMessage"] = "Failed", object{"status": "Failed", "error": op.failure}
	}
	return object{"id": deployment + "/operations/" + id, "operationId": id, "properties": properties}
}
