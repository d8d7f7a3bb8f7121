package sandbox

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/azvend/azvend/internal/template"
)

const (
	maxDeploymentName  = 64
	maxDeploymentBytes = 4 << 20
)

// A submission is a deployment that has been asked for: by a request, a parent deployment or a stack.
type submission struct {
	*request
	template.Deployment
	id resourceID
	// sent is the body: location, tags and properties.
	sent *template.Node
}

func (sub *submission) setting(key string) string { return sub.sent.Get("properties", key).Text() }

func (sub *submission) complete() bool { return strings.EqualFold(sub.setting("mode"), "Complete") }

// parseLenient accepts the loose JSON that ARM does: the Azure CLI sends a template file as it is, under an unquoted key.
func parseLenient(body []byte) (*template.Node, *armError) {
	n, err := template.Parse(body)
	if err != nil {
		return nil, fail(http.StatusBadRequest, "InvalidRequestContent", "The request content was invalid and could not be deserialized: '%v'.", err)
	}
	return n, nil
}

// nodeOf converts a value of the store, which is always JSON.
func nodeOf(value any) *template.Node {
	n, _ := template.Parse(marshal(value))
	return n
}

// wrappedARMError carries an ARM error through the evaluator.
type wrappedARMError struct{ *armError }

func (e wrappedARMError) Error() string { return e.Code + ": " + e.Message }

func (f *armError) asError() error {
	if f == nil {
		return nil
	}
	return wrappedARMError{f}
}

func armErrorOf(err error) *armError {
	if carried, ok := errors.AsType[wrappedARMError](err); ok {
		return carried.armError
	}
	e, ok := errors.AsType[*template.Error](err)
	if !ok || e.Unsupported {
		return fail(http.StatusNotImplemented, "NotModelled", "The sandbox cannot evaluate this template: %v", err)
	}
	f := fail(http.StatusBadRequest, e.Code, "%s", e.Message)
	f.AdditionalInfo = []armErrorInfo{{"TemplateViolation", object{"lineNumber": e.Line, "linePosition": e.Column, "path": e.Path}}}
	return f
}

// receive checks a request's right, scope and JSON. The route's wildcards name a deployment or a stack.
func (s *Sandbox) receive(r *request, typ, verb string, longestName int) (*submission, *armError) {
	id, ok := parseID(r.params["scope"] + "/providers/" + typ + "/" + r.params["name"])
	if !ok || keyOf(template.ScopeOf(id.parent).ID()) != keyOf(id.parent) {
		return nil, fail(http.StatusBadRequest, "InvalidScope", "The scope '%s' is not valid.", r.params["scope"])
	}
	missing := s.checkScope(id.parent)
	if f := cmp.Or(s.authorize(r.caller, id.action(verb), id.path), missing, checkTemplateName("InvalidDeployment", id.name, longestName)); f != nil {
		return nil, f
	}
	if len(r.body) > maxDeploymentBytes {
		return nil, fail(http.StatusRequestEntityTooLarge, "RequestContentTooLarge", "The request content size exceeds the maximum size of 4 MB.")
	}
	sent, f := parseLenient(r.body)
	if f != nil {
		return nil, f
	}
	sub := &submission{request: r, id: id, sent: sent, Deployment: template.Deployment{
		Name: id.name, Location: normalLocation(sent.Get("location").Text()), Principal: r.caller.objectID,
		Scope: template.ScopeOf(s.canonical(id).parent), Parameters: sent.Get("properties", "parameters"), Link: sent.Get("properties", "templateLink"),
	}}
	sub.Scope.TenantID = TenantID
	return sub, nil
}

// receiveDeployment reads the body of a PUT, a validation or a what-if.
func (s *Sandbox) receiveDeployment(r *request, verb string) (*submission, *armError) {
	sub, f := s.receive(r, deploymentType, verb, maxDeploymentName)
	switch {
	case f != nil:
		return nil, f
	case !sub.complete() && !strings.EqualFold(sub.setting("mode"), "Incremental"):
		return nil, fail(http.StatusBadRequest, "InvalidRequestContent", "The request content was invalid and could not be deserialized: 'Required property 'mode' not found in JSON.'.")
	case sub.complete() && sub.id.group == "":
		return nil, fail(http.StatusBadRequest, "InvalidDeploymentMode", "The deployment mode 'Complete' is supported only at resource group scope.")
	case sub.id.group != "" && sub.Location != "":
		return nil, fail(http.StatusBadRequest, "InvalidDeployment", "The 'location' property is not allowed for '%s' at resource group scope.", sub.Name)
	}
	return sub, cmp.Or(s.checkHistory(sub), s.resolve(sub))
}

// resolve finds the template, and checks the form of the parameters.
func (s *Sandbox) resolve(sub *submission) (f *armError) {
	inline, specID := sub.sent.Get("properties", "template"), sub.Link.Get("id").Text()
	switch {
	case (inline.Kind() == template.KindNull) == (sub.Link.Kind() == template.KindNull):
		return fail(http.StatusBadRequest, "InvalidDeployment", "The deployment must have exactly one of 'template' and 'templateLink'.")
	case sub.sent.Get("properties", "parametersLink").Kind() != template.KindNull, inline.Kind() == template.KindNull && specID == "":
		return fail(http.StatusNotImplemented, "NotModelled", "The sandbox does not fetch a template or parameters by URI.")
	case specID == "":
		sub.Bundle, sub.Link = &template.Bundle{Main: s.intern(inline)}, nil
	default:
		if sub.Bundle, f = s.specContent(sub.request, sub.id, specID); f != nil {
			return f
		}
		actual := sub.Bundle.Main.Get("contentVersion")
		if wanted := sub.Link.Get("contentVersion").Text(); wanted != "" && wanted != actual.Text() {
			return fail(http.StatusBadRequest, "InvalidContentVersion", "The content version '%s' of the link does not match the template's '%s'.", wanted, actual.Text())
		}
		sub.Link = sub.Link.With("contentVersion", actual)
	}
	return s.checkParameters(sub)
}

// intern keeps one copy of a template that is deployed many times.
func (s *Sandbox) intern(sent *template.Node) *template.Node {
	text := sent.String()
	if s.deployments.templates[text] == nil {
		s.deployments.templates[text] = sent
	}
	return s.deployments.templates[text]
}

func (s *Sandbox) checkParameters(sub *submission) *armError {
	for _, m := range sub.Parameters.Members() {
		switch {
		case m.Value.Kind() != template.KindObject:
			return fail(http.StatusBadRequest, "InvalidRequestContent", "The request content was invalid and could not be deserialized: 'Error converting value to type 'DeploymentParameterDefinition'. Path 'properties.parameters.%s'.'.", m.Key)
		case m.Value.Get("reference").Kind() != template.KindNull:
			if _, f := s.referencedSecret(sub.caller, m.Key, m.Value.Get("reference")); f != nil {
				return f
			}
		case m.Value.Get("value").Kind() == template.KindNull:
			return fail(http.StatusBadRequest, "InvalidDeploymentParameterValue", "The value of deployment parameter '%s' is null. Please specify the value or use the parameter reference.", m.Key)
		}
	}
	return nil
}

func (s *Sandbox) referencedSecret(c *caller, parameter string, reference *template.Node) (string, *armError) {
	return s.parameterSecret(c, parameter, reference.Get("keyVault", "id").Text(), reference.Get("secretName").Text(), reference.Get("secretVersion").Text())
}
