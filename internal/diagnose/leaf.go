package diagnose

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/problem"
)

// leaf is one innermost error, with the call that it came from.
type leaf struct {
	azure.Detail
	failure *azure.Error
	needs   []Need
}

// resource is the ID of what failed.
func (l leaf) resource() string {
	if strings.HasPrefix(l.Target, "/") {
		return l.Target
	}
	return cmp.Or(deploymentOf(l.failure.Resource), l.failure.Resource)
}

func (l leaf) says(text string) bool {
	return strings.Contains(strings.ToLower(l.Message), strings.ToLower(text))
}

func (l leaf) at(resourceType string) bool {
	return strings.Contains(azure.IDKey(l.resource()), strings.ToLower("/providers/"+resourceType+"/"))
}

// text is Azure's own words on one line.
func (l leaf) text() string {
	message := strings.Join(strings.Fields(boilerplate.ReplaceAllString(l.Message, "")), " ")
	return cmp.Or(strings.Trim(l.Code+": "+message, ": "), "Azure reports a failure and gives no reason")
}

var boilerplate = regexp.MustCompile(`(Please see|For more details please go to) https://aka\.ms/\S+( for usage details\.)?`)

func (d *Doctor) explainLeaf(ctx context.Context, l leaf) problem.List {
	if problems := d.explainRefusal(ctx, l); problems != nil {
		return problems
	}
	known := classify(l)
	p := problem.Errorf(known.cause, "%s", l.text()).WithFix("%s", known.fix)
	p.MergeKey = mergeKeyOf(l)
	if len(l.needs) == 1 {
		p.Field = l.needs[0].Field
	}
	return problem.List{p}
}

// varying matches the parts of a message that differ when several steps hit the same error.
var varying = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-?\d\d-?\d\dT[\d:.]+Z?|(usage|container group):? '[^']*'`)

func mergeKeyOf(l leaf) string {
	text := l.text()
	// A NotFound error keeps the name, so that two different missing resources are not merged.
	if !strings.HasSuffix(l.Code, "NotFound") {
		text = strings.ReplaceAll(text, "'"+path.Base(l.resource())+"'", "")
	}
	return varying.ReplaceAllString(text, "")
}

// annotate says where the error is: the resource, the place in the template, the policy.
func (d *Doctor) annotate(p *problem.Problem, l leaf, locate func(string) problem.Position) {
	p.CorrelationID = l.failure.CorrelationID
	if p.Grant == nil && l.resource() != "" {
		p.Details = append(p.Details, "resource: "+l.resource())
	}
	for _, extra := range l.AdditionalInfo {
		var info struct {
			Path                                                                                               string
			PolicyAssignmentDisplayName, PolicyAssignmentName, PolicyAssignmentID, PolicyDefinitionDisplayName string
		}
		if json.Unmarshal(extra.Info, &info) != nil {
			continue
		}
		if info.Path != "" {
			p.Details = append(p.Details, "in the template: "+info.Path)
			if locate != nil {
				p.Position = locate(info.Path)
			}
		}
		if name := cmp.Or(info.PolicyAssignmentDisplayName, info.PolicyAssignmentName, info.PolicyDefinitionDisplayName); name != "" {
			p.Details = append(p.Details, strings.TrimSpace("policy: "+name+" "+info.PolicyAssignmentID))
		}
	}
	if id := linkTarget(l.failure); id != "" {
		p.Link = d.client.Cloud().PortalLink(id)
	}
}

// linkTarget picks an ID whose portal page exists: a deployment that ran, or else the group or subscription written to.
func linkTarget(failure *azure.Error) string {
	if deployment := deploymentOf(failure.Resource); deployment != "" && failure.Status < http.StatusBadRequest {
		return deployment
	}
	if container := azure.Container(failure.Resource); azure.Within(container, "/subscriptions") {
		return container
	}
	return ""
}
