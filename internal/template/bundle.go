package template

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/azvend/azvend/internal/problem"
)

const deploymentType = "Microsoft.Resources/deployments"

// Bundle is a template and those that it links by relativePath. Its JSON is that of a spec version's properties.
type Bundle struct {
	Main   *Node    `json:"mainTemplate"`
	Linked []Linked `json:"linkedTemplates,omitempty"`
}

// Linked is one linked template, under its path from the main template's folder.
type Linked struct {
	Path     string `json:"path"`
	Template *Node  `json:"template"`
}

// Content gives the bundle as one value to compare, digest or diff, whatever the order and separators of its paths.
func (b *Bundle) Content() *Node {
	linked := make([]Member, len(b.Linked))
	for i, l := range b.Linked {
		linked[i] = Member{linkPath("", l.Path), l.Template}
	}
	return Object(Member{"mainTemplate", b.Main}, Member{"linkedTemplates", Object(linked...)})
}

// CheckSpecSize gives a problem if the bundle is too large to publish as a template spec.
func (b *Bundle) CheckSpecSize() *problem.Problem {
	size := len(b.Content().String())
	if size <= maxSpecBytes {
		return nil
	}
	return problem.Errorf(problem.Template, "the template is %d bytes of JSON with its links, and a template spec holds %d", size, maxSpecBytes).
		At(b.Main.Position()).WithFix("split it into several specs, and link them by ID")
}

func (b *Bundle) linked(stored string) *Node {
	i := slices.IndexFunc(b.Linked, func(l Linked) bool { return strings.EqualFold(linkPath("", l.Path), stored) })
	if i < 0 {
		return nil
	}
	return b.Linked[i].Template
}

// linkPath resolves a relativePath against the stored path of the template that mentions it.
func linkPath(from, relative string) string {
	return path.Join(path.Dir(from), strings.ReplaceAll(relative, `\`, "/"))
}

// Inline gives one template in which each link is a nested template. Azure follows a relativePath only from a
// published spec, so this is the form in which to deploy or validate local files.
func (b *Bundle) Inline() (*Node, error) {
	done := map[string]*Node{}
	var inline func(template *Node, from string) (*Node, error)
	inline = func(template *Node, from string) (*Node, error) {
		return rewriteLinks(template, func(properties, link *Node) (*Node, error) {
			stored := linkPath(from, link.Text())
			child, started := done[stored]
			if !started && b.linked(stored) != nil {
				done[stored] = nil
				var err error
				if child, err = inline(b.linked(stored), stored); err != nil {
					return nil, err
				}
				done[stored] = child
			}
			if child == nil || child.size > maxTemplateBytes {
				return nil, problem.Errorf(problem.Template, "cannot inline %q: it is missing, links itself, or grows past %d MB", link.Text(), maxTemplateBytes>>20).
					At(link.Position())
			}
			return properties.Without("templateLink").
				With("expressionEvaluationOptions", Object(Member{"scope", String("inner")})).With("template", child), nil
		})
	}
	main, err := inline(b.Main, "")
	if err == nil && main.jsonSize() > maxTemplateBytes {
		return nil, problem.Errorf(problem.Template, "the template is larger than Azure's limit of %d MB", maxTemplateBytes>>20).At(b.Main.Position())
	}
	return main, err
}

// rewriteLinks replaces the properties of each deployment that has a relativePath, in a template or resource,
// its child resources and its nested templates.
func rewriteLinks(parent *Node, rewrite func(properties, link *Node) (*Node, error)) (*Node, error) {
	resources := parent.Get("resources")
	before := resources.children()
	after := make([]*Node, len(before))
	for i, resource := range before {
		var err error
		if after[i], err = rewriteResource(resource, rewrite); err != nil {
			return nil, err
		}
	}
	if slices.Equal(before, after) {
		return parent, nil
	}
	return parent.With("resources", resources.withChildren(after)), nil
}

func rewriteResource(resource *Node, rewrite func(properties, link *Node) (*Node, error)) (*Node, error) {
	if !strings.EqualFold(resource.Get("type").Text(), deploymentType) {
		return rewriteLinks(resource, rewrite)
	}
	properties := resource.Get("properties")
	if link := properties.Get("templateLink", "relativePath"); link.Kind() != KindNull {
		properties, err := rewrite(properties, link)
		return resource.With("properties", properties), err
	}
	nested, err := rewriteLinks(properties.Get("template"), rewrite)
	if err != nil || nested == properties.Get("template") {
		return resource, err
	}
	return resource.With("properties", properties.With("template", nested)), nil
}

var pathStepPattern = regexp.MustCompile(`\['([^']*)'\]|\[([0-9]+)\]|([^.\[\]]+)`)

// Locate gives the place of the path in an ARM error, such as properties.template.resources[0].name, or of as
// much of it as exists. The line numbers in such an error count the JSON that was sent, not the user's file.
func (b *Bundle) Locate(errorPath string) problem.Position {
	n := b.Main
	errorPath, _ = cutPrefixFold(errorPath, "properties.template.")
	for _, step := range pathStepPattern.FindAllStringSubmatch(errorPath, -1) {
		next := n.Get(step[1] + step[3])
		if i, err := strconv.Atoi(step[2]); err == nil {
			next = n.item(i)
		}
		if next == nil {
			break
		}
		n = next
	}
	return n.Position()
}

func isExpression(s string) bool {
	return strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") && !strings.HasPrefix(s, "[[")
}
