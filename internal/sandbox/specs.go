package sandbox

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/template"
)

const (
	specType        = "Microsoft.Resources/templateSpecs"
	specVersionType = specType + "/versions"

	maxSpecBytes = 2 << 20
	maxSpecName  = 90
)

var templateNamePattern = regexp.MustCompile(`^[-\w.()]+$`)

// SpecRefusal is how a deployment is refused when its caller cannot read the template spec. No capture of
// Azure's reply is public, so a client must cope with all three.
type SpecRefusal string

// The possible refusals, by error code.
const (
	SpecInvalid             SpecRefusal = "InvalidTemplateSpec"
	SpecLinkedUnauthorized  SpecRefusal = "LinkedAuthorizationFailed"
	SpecAuthorizationFailed SpecRefusal = "AuthorizationFailed"
)

// RefuseSpecsWith chooses the refusal, which is at first SpecInvalid.
func (s *Sandbox) RefuseSpecsWith(refusal SpecRefusal) {
	defer s.lock()()
	s.deployments.specRefusal = refusal
}

func (s *Sandbox) installSpecs() {
	s.model(model{typ: specType, tracked: true, validate: validateSpec, put: s.putSpec, read: s.readSpec})
	s.model(model{typ: specVersionType, tracked: true, validate: s.validateSpecVersion, put: s.putSpecVersion})
}

func checkTemplateName(code, name string, longest int) *armError {
	if len(name) > longest || !templateNamePattern.MatchString(name) {
		return fail(http.StatusBadRequest, code, "The provided name '%s' must have 1 to %d characters, each a letter, a digit or one of '-_.()'.", name, longest)
	}
	return nil
}

func validateSpec(w *write) *armError {
	for key, longest := range map[string]int{"displayName": 64, "description": 4096} {
		if text, _ := member(w.body, "properties")[key].(string); len([]rune(text)) > longest {
			return fail(http.StatusBadRequest, "InvalidRequestContent", "The property '%s' is longer than %d characters.", key, longest)
		}
	}
	return checkTemplateName("InvalidResourceName", w.id.name, maxSpecName)
}

// putSpec answers 201 even to an overwrite, as the Azure CLI's recordings do.
func (s *Sandbox) putSpec(w *write, res *resource) *reply {
	author := w.caller.clientID
	data := object{"createdBy": author, "createdByType": "Application", "createdAt": stamp(s.now)}
	if earlier, ok := w.previous["systemData"].(object); ok {
		data = maps.Clone(earlier)
	}
	data["lastModifiedBy"], data["lastModifiedByType"], data["lastModifiedAt"] = author, "Application", stamp(s.now)
	res.body["systemData"] = data
	return respond(http.StatusCreated, s.view(w.request, res))
}

func (s *Sandbox) readSpec(r *request, res *resource, view object) {
	if !strings.EqualFold(r.query.Get("$expand"), "versions") {
		return
	}
	versions := object{}
	for _, version := range s.children(res.id.path, specVersionType) {
		data := member(version.body, "systemData")
		summary := object{"timeCreated": data["createdAt"], "timeModified": data["lastModifiedAt"]}
		if description := version.properties()["description"]; description != nil {
			summary["description"] = description
		}
		versions[version.id.name] = summary
	}
	properties := maps.Clone(res.properties())
	properties["versions"] = versions
	view["properties"] = properties
}

// specKeys gives the JSON keys of a version's main template and its linked ones, which differ in the preview API.
func specKeys(w *write) (main, linked string) {
	if w.apiVersion() < "2021" {
		return "template", "artifacts"
	}
	return "mainTemplate", "linkedTemplates"
}

// sentBundle reads the request again, since w.body has lost the order of keys.
func sentBundle(w *write) (*template.Bundle, *armError) {
	sent, f := parseLenient(w.request.body)
	main, linked := specKeys(w)
	bundle := &template.Bundle{Main: sent.Get("properties", main)}
	for _, item := range sent.Get("properties", linked).Items() {
		bundle.Linked = append(bundle.Linked, template.Linked{Path: item.Get("path").Text(), Template: item.Get("template")})
	}
	return bundle, f
}

func (s *Sandbox) validateSpecVersion(w *write) *armError {
	if f := validateSpec(w); f != nil {
		return f
	}
	if location, _ := w.body["location"].(string); s.find(w.id.parent) != nil && s.find(w.id.parent).location() != location {
		return fail(http.StatusBadRequest, "InvalidResourceLocation", "The location '%s' of the version must match that of its template spec.", location)
	}
	bundle, f := sentBundle(w)
	switch {
	case f != nil:
		return f
	case bundle.Main.Kind() != template.KindObject:
		return fail(http.StatusBadRequest, "InvalidRequestContent", "The template spec version has no main template.")
	case len(marshal(w.body["properties"])) > maxSpecBytes:
		return fail(http.StatusBadRequest, "TemplateSpecTooLarge", "The size of the template spec content exceeds the maximum limit.")
	}
	return checkArtifactPaths(bundle.Linked)
}

// https://github.com/Azure/template-specs/issues/49
// https://github.com/Azure/azure-powershell/issues/16364
func checkArtifactPaths(linked []template.Linked) *armError {
	const code = "TemplateSpecVersionInvalidArtifactPath"
	seen := map[string]bool{}
	for _, l := range linked {
		key := strings.ToLower(strings.ReplaceAll(l.Path, `\`, "/"))
		if segments := splitPath(key); slices.Contains(segments, "..") || slices.Contains(segments, ".") {
			return fail(http.StatusBadRequest, code, "The artifact path '%s' is not supported. Artifact paths cannot contain '..' or '.' relative path segments.", l.Path)
		}
		if seen[key] || key == "" || strings.HasPrefix(key, "[") {
			return fail(http.StatusBadRequest, code, "The artifact path '%s' is not supported.  An artifact path should be unique and not contain any expressions.", l.Path)
		}
		seen[key] = true
	}
	return nil
}

func (s *Sandbox) putSpecVersion(w *write, res *resource) *reply {
	bundle, _ := sentBundle(w) // it was validated
	res.state = bundle
	main, linked := specKeys(w)
	properties := res.properties()
	maps.DeleteFunc(properties, func(key string, _ any) bool { return strings.EqualFold(key, main) || strings.EqualFold(key, linked) })
	properties["mainTemplate"] = bundle.Main
	if bundle.Linked != nil {
		properties["linkedTemplates"] = bundle.Linked
	}
	member(s.find(res.id.parent).body, "systemData")["lastModifiedAt"] = stamp(s.now)
	return s.putSpec(w, res)
}

// specContent reads a spec version for a deployment. As in Azure, the error for an unreadable spec does not say why.
// https://github.com/Azure/template-specs/issues/24
func (s *Sandbox) specContent(r *request, deployment resourceID, versionID string) (*template.Bundle, *armError) {
	const action = specVersionType + "/read"
	refused := s.authorize(r.caller, action, versionID)
	switch {
	case refused != nil && s.deployments.specRefusal == SpecAuthorizationFailed:
		return nil, refused
	case refused != nil && s.deployments.specRefusal == SpecLinkedUnauthorized:
		return nil, s.authorizeLinked(&write{request: r, id: deployment}, action, versionID)
	}
	if res := s.find(versionID); refused == nil && res != nil && res.id.is(specVersionType) {
		if bundle, published := res.state.(*template.Bundle); published {
			return bundle, nil
		}
	}
	return nil, fail(http.StatusBadRequest, string(SpecInvalid),
		"Unable to retrieve the template content from the resource ID '%s'. Please see https://aka.ms/arm-deploy for usage details. Diagnostic information: timestamp '%s', tracking Id '%s', request correlation Id '%s'.",
		versionID, s.now.UTC().Format("20060102T150405Z"), derivedGUID("tracking", r.correlationID), r.correlationID)
}
