package sandbox

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// A listFilter is an OData $filter of terms joined by "and": name eq 'value', name() or name('value').
type listFilter map[string]string

var filterTermPattern = regexp.MustCompile(`(?i)^\s*(\w+)(?:\s+eq\s+'((?:[^']|'')*)'|\s+eq\s+([\w-]+)|\((?:'([^']*)')?\))\s*(?:and\s|$)`)

// parseFilter refuses a term that is not among those allowed.
func parseFilter(r *request, allowed ...string) (listFilter, *armError) {
	filter, sent := listFilter{}, r.query.Get("$filter")
	for rest := sent; rest != ""; {
		term := filterTermPattern.FindStringSubmatch(rest)
		i := slices.IndexFunc(allowed, func(name string) bool { return term != nil && strings.EqualFold(name, term[1]) })
		if i < 0 {
			return nil, fail(http.StatusBadRequest, "InvalidFilterInQueryString", "Invalid $filter '%s' specified in the query string.", sent)
		}
		filter[allowed[i]] = strings.ReplaceAll(term[2], "''", "'") + term[3] + term[4]
		rest = rest[len(term[0]):]
	}
	return filter, nil
}

// allows is true unless the filter asks for another value.
func (filter listFilter) allows(term, value string) bool {
	want, asked := filter[term]
	return !asked || strings.EqualFold(want, value)
}

func (filter listFilter) rejects(res *resource) bool {
	if name, asked := filter["tagName"]; asked {
		value, tagged := res.tags()[tagKey(res.tags(), name)].(string)
		if !tagged || !filter.allows("tagValue", value) {
			return true
		}
	}
	return !filter.allows("resourceType", res.id.typ) || !filter.allows("resourceGroup", res.id.group) ||
		!filter.allows("name", res.id.name) || !filter.allows("location", res.location())
}
