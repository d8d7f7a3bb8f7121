package histories

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// owns gives the IDs of what an entry makes.
func (e entry) owns() []string {
	if e.reads() {
		return nil
	}
	ids := append([]string{e.id()}, e.declared()...)
	if e.kind == agents {
		ids = ids[:min(e.count, 1)]
		for i := 1; i < e.count; i++ {
			ids = append(ids, fmt.Sprint(e.id(), "-", i))
		}
	}
	if e.lock != "" {
		ids = append(ids, resourceID(e.id(), lockType, "azvend"))
	}
	for _, name := range e.credentials {
		ids = append(ids, e.id()+"/federatedIdentityCredentials/"+name)
	}
	return ids
}

// wants gives all that an entry makes, names, deploys into or reads.
func (e entry) wants() []string {
	ids := e.owns()
	if e.target != "" {
		ids = append(ids, e.target)
	}
	if e.kind != roles || e.target == "" {
		ids = append(ids, e.at.id())
	}
	return ids
}

// covers reports whether a selector matches an address, or one above it. Where keys with dots leave doubt, it does.
func covers(selector, address string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(selector), `\*`, ".*")
	return selector == "" || regexp.MustCompile("^"+pattern+`($|[.\[])`).MatchString(address)
}

// destroys reports whether a command asks for the end of an entry: it selects it, or the group that it refers to by key.
func (m manifest) destroys(c command, e entry) bool {
	group := m.groupOf(e)
	return c.destroy && (covers(c.only, m.address(e)) || group != nil && m.destroys(c, *group))
}

// wanted gives the IDs that must outlast a command, each with the address that wants it.
func (m manifest) wanted(c command) map[string]string {
	wanted := map[string]string{}
	for _, s := range m.subscriptions {
		if !c.destroy || !covers(c.only, s.address()) {
			wanted[place{site: s.site}.id()] = s.address()
		}
	}
	for _, e := range m.entries {
		if !m.destroys(c, e) {
			for _, id := range e.wants() {
				if !c.destroy || c.only != m.address(e)+".federatedCredentials."+lastSegment(id) {
					wanted[id] = m.address(e)
				}
			}
		}
	}
	return wanted
}

// memory is what the model knows of a team's earlier runs.
type memory struct {
	// addresses has all that the manifest ever had, and claims those under which each ID was asked for.
	addresses []string
	claims    map[string][]string
	// deployed has, for each stack or plain deployment, all that its templates ever declared.
	deployed map[string][]string
	// definitions has what each container group was made from, by its serial.
	definitions map[int]string
	// protected has the scopes that are surely protected in Azure, and everProtected those that may be.
	protected, everProtected map[place]bool
	// stripped has the serials of what lost its marks to somebody, and leftBehind of what a report said stays.
	stripped, leftBehind map[int]bool
}

func newMemory() memory {
	return memory{
		claims: map[string][]string{}, deployed: map[string][]string{}, definitions: map[int]string{},
		protected: map[place]bool{}, everProtected: map[place]bool{}, stripped: map[int]bool{}, leftBehind: map[int]bool{},
	}
}

// ask remembers what a manifest asks for.
func (m *memory) ask(asking manifest) {
	for _, s := range asking.subscriptions {
		m.addresses = with(m.addresses, s.address())
	}
	for _, e := range asking.entries {
		m.addresses = with(m.addresses, asking.address(e))
		for _, id := range e.owns() {
			m.claims[id] = with(m.claims[id], asking.address(e))
		}
		if e.kind == deployments && !e.reads() {
			m.deployed[e.id()] = with(m.deployed[e.id()], e.declared()...)
		}
	}
}

// protections gives the manifest's protect settings.
func (m manifest) protections() map[place]bool {
	settings := map[place]bool{}
	for _, s := range m.subscriptions {
		if s.protect != nil {
			settings[place{site: s.site}] = *s.protect
		}
	}
	for _, e := range m.entries {
		if e.protect != nil {
			settings[e.at] = *e.protect
		}
	}
	return settings
}

func with(list []string, more ...string) []string {
	for _, one := range more {
		if !slices.Contains(list, one) {
			list = append(list, one)
		}
	}
	return list
}
