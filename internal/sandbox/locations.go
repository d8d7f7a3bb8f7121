package sandbox

import (
	"net/http"
	"slices"
	"strings"
)

// regions holds display names, for all three clouds.
var regions = strings.Split("Australia Central,Australia Central 2,Australia East,Australia Southeast,Austria East,"+
	"Belgium Central,Brazil South,Brazil Southeast,Canada Central,Canada East,Central India,Central US,Chile Central,"+
	"China East,China East 2,China East 3,China North,China North 2,China North 3,Denmark East,East Asia,East US,East US 2,"+
	"France Central,France South,Germany North,Germany West Central,Indonesia Central,Israel Central,Italy North,"+
	"Japan East,Japan West,Jio India Central,Jio India West,Korea Central,Korea South,Malaysia West,Mexico Central,"+
	"New Zealand North,North Central US,North Europe,Norway East,Norway West,Poland Central,Qatar Central,"+
	"South Africa North,South Africa West,South Central US,South India,Southeast Asia,Spain Central,Sweden Central,"+
	"Sweden South,Switzerland North,Switzerland West,UAE Central,UAE North,UK South,UK West,USDoD Central,USDoD East,"+
	"USGov Arizona,USGov Texas,USGov Virginia,West Central US,West Europe,West India,West US,West US 2,West US 3", ",")

var regionNames = func() []string {
	names := make([]string, len(regions))
	for i, region := range regions {
		names[i] = normalLocation(region)
	}
	return names
}()

// normalLocation turns "West Europe" into westeurope.
func normalLocation(location string) string {
	return strings.ToLower(strings.ReplaceAll(location, " ", ""))
}

func (s *Sandbox) listLocations(r *request) *reply {
	var locations []object
	for i, name := range regionNames {
		locations = append(locations, object{
			"id": r.path + "/" + name, "name": name, "type": "Region", "displayName": regions[i],
			"metadata": object{"regionType": "Physical"},
		})
	}
	return respond(http.StatusOK, object{"value": locations})
}

func (s *Sandbox) checkLocation(w *write) *armError {
	sent, _ := w.body["location"].(string)
	location, tracked := normalLocation(sent), s.modelOf(w.id).tracked
	previous, _ := w.previous["location"].(string)
	known := slices.Contains(regionNames, location)
	switch group := w.id.is(groupType); {
	case location == "" && tracked:
		return fail(http.StatusBadRequest, "LocationRequired", "The location property is required for this definition.")
	case location == "":
		return nil
	case group && !known:
		return fail(http.StatusBadRequest, "LocationNotAvailableForResourceGroup",
			"The provided location '%s' is not available for resource group. List of available regions is '%s'.", sent, strings.Join(regionNames, ","))
	case tracked && !known:
		return fail(http.StatusBadRequest, "LocationNotAvailableForResourceType",
			"The provided location '%s' is not available for resource type '%s'. List of available regions for the resource type is '%s'.", sent, w.id.typ, strings.Join(regionNames, ","))
	case group && previous != "" && previous != location:
		return fail(http.StatusConflict, "InvalidResourceGroupLocation",
			"Invalid resource group location '%s'. The Resource group already exists in location '%s'.", sent, previous)
	case w.id.group != "" && previous != "" && previous != location:
		return fail(http.StatusConflict, "InvalidResourceLocation",
			"The resource '%s' already exists in location '%s' in resource group '%s'. A resource with the same name cannot be created in location '%s'. Please select a new resource name.",
			w.id.name, previous, w.id.group, sent)
	}
	w.body["location"] = location
	return nil
}
