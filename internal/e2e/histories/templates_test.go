package histories

import (
	"fmt"
	"hash/crc32"
)

// A template is the model of what a deployment declares.
type template struct {
	// makes is a group that a template at a subscription's scope makes, and nests its parts in.
	makes string
	parts []part
	// wipesTags replaces the tags of the group.
	wipesTags bool
}

// A part is a resource of a template.
type part struct {
	typ, name  string
	copiesTags bool
	subnets    []int
	// computed gives it a name that only Azure can work out.
	computed bool
}

// home gives the group that a deployment's parts go in.
func (e entry) home() place {
	if e.makes != "" {
		return place{e.at.site, e.makes}
	}
	return e.at
}

func (e entry) partID(p part) string { return resourceID(e.home().id(), p.typ, p.name) }

// declared gives the IDs of all that the template has.
func (e entry) declared() (ids []string) {
	if e.makes != "" {
		ids = append(ids, e.home().id())
	}
	for _, p := range e.parts {
		ids = append(ids, e.partID(p))
		for _, n := range p.subnets {
			ids = append(ids, e.partID(p)+"/subnets/"+subnetName(n))
		}
	}
	return ids
}

func subnetName(n int) string { return fmt.Sprint("snet", n) }

func subnetBody(n int) object {
	return object{"name": subnetName(n), "properties": object{"addressPrefix": fmt.Sprintf("10.0.%d.0/24", n)}}
}

func (p part) resource() object {
	resource := object{"type": p.typ, "name": p.name, "location": location, "apiVersion": "2023-01-31"}
	if p.computed {
		resource["name"] = "[if(empty(pickZones('Microsoft.Compute', 'virtualMachines', '" + location + "')), 'none', '" + p.name + "')]"
	}
	if p.copiesTags {
		resource["tags"] = "[if(contains(resourceGroup(), 'tags'), resourceGroup().tags, createObject())]"
	}
	if p.typ == networkType {
		subnets := []object{}
		for _, n := range p.subnets {
			subnets = append(subnets, subnetBody(n))
		}
		resource["properties"] = object{"addressSpace": object{"addressPrefixes": []string{"10.0.0.0/16"}}, "subnets": subnets}
	}
	return resource
}

func templateOf(schema string, resources []object) object {
	return object{"$schema": "https://schema.management.azure.com/schemas/" + schema + ".json#", "contentVersion": "1.0.0.0", "resources": resources}
}

func (t template) document() object {
	resources := []object{}
	for _, p := range t.parts {
		resources = append(resources, p.resource())
	}
	if t.wipesTags {
		resources = append(resources, object{
			"type": "Microsoft.Resources/tags", "apiVersion": "2021-04-01", "name": "default", "properties": object{"tags": object{"product": "search"}},
		})
	}
	inGroup := templateOf("2019-04-01/deploymentTemplate", resources)
	if t.makes == "" {
		return inGroup
	}
	return templateOf("2018-05-01/subscriptionDeploymentTemplate", []object{
		{"type": groupType, "apiVersion": "2022-09-01", "name": t.makes, "location": location},
		{
			"type": recordType, "apiVersion": "2022-09-01", "name": "nested", "resourceGroup": t.makes, "dependsOn": []string{t.makes},
			"properties": object{"mode": "Incremental", "expressionEvaluationOptions": object{"scope": "inner"}, "template": inGroup},
		},
	})
}

// templateFile writes an entry's template, and gives the file's name.
func (w *world) templateFile(e entry) string {
	text := asJSON(e.document())
	name := fmt.Sprintf("%08x.json", crc32.ChecksumIEEE([]byte(text)))
	if !w.files[name] {
		w.files[name] = true
		w.Write(name, text)
		w.note("%s is %+v", name, e.template)
	}
	return name
}
