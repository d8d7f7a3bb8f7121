package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const (
	registryType = "Microsoft.ContainerRegistry/registries"
	abacMode     = "AbacRepositoryPermissions"
	// abacSince is the first api-version that shows a registry's roleAssignmentMode.
	abacSince = "2025-03-01"
)

var registryNamePattern = regexp.MustCompile(`^[A-Za-z0-9]{5,50}$`)

type registryService struct {
	// byName is keyed in lower case.
	byName map[string]*registry
	tokens map[string]registryToken
	// blobs holds the build contexts and logs, by path.
	blobs map[string][]byte
}

// A registry is the state of a stored container registry.
type registry struct {
	res *resource
	// tags maps a repository and a tag to a digest.
	tags map[string]map[string]string
	runs []*buildRun
	// assumedByName is set if a rehearsal assumed the registry from its host name, so that its roles are unknown.
	assumedByName bool
}

type registrySpec struct {
	AdminUser     bool   `json:"adminUserEnabled"`
	AnonymousPull bool   `json:"anonymousPullEnabled"`
	RoleMode      string `json:"roleAssignmentMode"`
	PublicAccess  string `json:"publicNetworkAccess"`
	Bypass        string `json:"networkRuleBypassOptions"`
}

func (reg *registry) spec() registrySpec {
	spec, _ := propertiesOf[registrySpec](reg.res.body)
	return spec
}

func (reg *registry) password() string { return derivedGUID("password", reg.res.id.path) }

// An imageName has a tag, or a digest in its place.
type imageName struct {
	host, repository, tag string
}

func parseImage(text string) imageName {
	image := imageName{host: "index.docker.io"}
	if host, rest, ok := strings.Cut(text, "/"); ok && strings.ContainsAny(host, ".:") {
		image.host, text = strings.ToLower(host), rest
	}
	text, digest, _ := strings.Cut(text, "@")
	image.repository, image.tag, _ = strings.Cut(text, ":")
	image.tag = cmp.Or(digest, image.tag, "latest")
	return image
}

func (image imageName) String() string { return image.host + "/" + image.repository + ":" + image.tag }

// digest stands for the image's content.
func (image imageName) digest() string {
	if strings.HasPrefix(image.tag, "sha256:") {
		return image.tag
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(image.repository+":"+image.tag)))
}

// registryName returns "" for a host that is not an Azure registry's.
func registryName(host string) string {
	name, domain, _ := strings.Cut(host, ".")
	if slices.ContainsFunc(clouds, func(c *cloud) bool { return c.registry == domain }) {
		return name
	}
	return ""
}

func (s *Sandbox) installRegistries() {
	s.registries = registryService{byName: map[string]*registry{}, tokens: map[string]registryToken{}, blobs: map[string][]byte{}}
	s.model(model{
		typ: registryType, tracked: true, external: true, validate: s.validateRegistry, put: s.putRegistry, read: readRegistry,
		assume:   func(resourceID) object { return object{"sku": object{"name": "Premium"}} },
		removed:  func(res *resource) { delete(s.registries.byName, strings.ToLower(res.id.name)) },
		snapshot: func(res *resource, view object) { view["images"] = encode(res.state.(*registry).tags) },
		actions: map[string]func(*request, *resource) *reply{
			"listCredentials": listRegistryCredentials, "importImage": s.importImage,
			"listBuildSourceUploadUrl": s.offerSourceUpload, "scheduleRun": s.scheduleBuild,
		},
	})
	s.installBuilds()
	s.installRegistryHosts()
}

func (s *Sandbox) seedRegistry() {
	reg := s.preloadRegistry("contoso")
	for _, image := range []string{"ci/azure-devops-agent:1", "ci/azure-devops-agent:2", "ci/github-runner:1", "ci/github-runner:2"} {
		reg.push(parseImage(image))
	}
}

func (s *Sandbox) preloadRegistry(name string) *registry {
	body := object{"location": defaultLocation, "sku": object{"name": "Premium"}}
	return s.preload(sharedGroup+"/providers/"+registryType+"/"+name, body).state.(*registry)
}

// registryAt returns nil if the host is not that of a registry which exists.
func (s *Sandbox) registryAt(host string) *registry {
	name := registryName(host)
	if reg := s.registries.byName[name]; reg != nil || !registryNamePattern.MatchString(name) || !s.assume("registry "+host) {
		return reg
	}
	reg := s.preloadRegistry(name)
	reg.assumedByName = true
	return reg
}

// AddImage pushes an image, such as contoso.azurecr.io/tools:3, and reports whether its registry exists.
func (s *Sandbox) AddImage(name string) bool {
	defer s.lock()()
	image := parseImage(name)
	reg := s.registryAt(image.host)
	if reg != nil {
		reg.push(image)
	}
	return reg != nil
}

// UseABAC makes the built-in registry honour repository roles, and ignore AcrPull.
func (s *Sandbox) UseABAC() {
	defer s.lock()()
	s.registries.byName["contoso"].res.properties()["roleAssignmentMode"] = abacMode
}

func (reg *registry) push(image imageName) {
	if reg.tags[image.repository] == nil {
		reg.tags[image.repository] = map[string]string{}
	}
	reg.tags[image.repository][image.tag] = image.digest()
}

func (reg *registry) holds(image imageName) bool {
	tags := reg.tags[image.repository]
	return tags[image.tag] != "" || slices.Contains(slices.Collect(maps.Values(tags)), image.tag)
}

func (s *Sandbox) hasImage(reg *registry, image imageName) bool {
	return reg.holds(image) || s.assume("image "+image.String())
}

func (s *Sandbox) validateRegistry(w *write) *armError {
	if !registryNamePattern.MatchString(w.id.name) {
		return fail(http.StatusBadRequest, "InvalidResourceName",
			"Invalid resource name: '%s'. Resource names may contain alpha numeric characters only and must be between 5 and 50 characters.", w.id.name)
	}
	if taken := s.registries.byName[strings.ToLower(w.id.name)]; w.previous == nil && taken != nil && !taken.assumedByName {
		return fail(http.StatusConflict, "AlreadyInUse", "The registry DNS name %s.azurecr.io is already in use.", w.id.name)
	}
	_, f := propertiesOf[registrySpec](w.body)
	return f
}

func (s *Sandbox) putRegistry(w *write, res *resource) *reply {
	if res.state == nil {
		res.state = &registry{res: res, tags: map[string]map[string]string{}}
	}
	s.registries.byName[strings.ToLower(res.id.name)] = res.state.(*registry)
	return putProvisioned(w, res)
}

func readRegistry(r *request, res *resource, view object) {
	spec, properties := res.state.(*registry).spec(), ownProperties(view)
	properties["loginServer"] = strings.ToLower(res.id.name) + "." + cmp.Or(cloudOfARM(r.host), clouds[0]).registry
	properties["adminUserEnabled"] = spec.AdminUser
	properties["publicNetworkAccess"] = cmp.Or(spec.PublicAccess, "Enabled")
	properties["networkRuleBypassOptions"] = cmp.Or(spec.Bypass, "AzureServices")
	properties["roleAssignmentMode"] = cmp.Or(spec.RoleMode, "LegacyRegistryPermissions")
	if r.apiVersion() < abacSince {
		delete(properties, "roleAssignmentMode")
	}
}

func listRegistryCredentials(_ *request, res *resource) *reply {
	reg := res.state.(*registry)
	if !reg.spec().AdminUser {
		return fail(http.StatusBadRequest, "UnAuthorizedForCredentialOperations", "Cannot perform credential operations for %s as admin user is disabled.", res.id.path).reply()
	}
	return respond(http.StatusOK, object{"username": res.id.name, "passwords": []object{{"name": "password", "value": reg.password()}}})
}

// mayPull reports whether a principal's roles let it pull now.
func (s *Sandbox) mayPull(reg *registry, p *principal) bool {
	c := &caller{principal: p}
	switch {
	case reg.assumedByName:
		return s.assume("the right to pull from registry " + reg.res.id.name)
	case reg.spec().RoleMode == abacMode:
		return s.canData(c, registryType+"/repositories/content/read", reg.res.id.path)
	default:
		return s.can(c, registryType+"/pull/read", reg.res.id.path)
	}
}

// mayPullAs checks the admin user's password, or a client's secret and roles.
func (s *Sandbox) mayPullAs(reg *registry, username, password string) bool {
	switch {
	case username == "":
		return reg.spec().AnonymousPull
	case strings.EqualFold(username, reg.res.id.name) && reg.spec().AdminUser && password == reg.password():
		return true
	case isGUID(username) && password == ClientSecret:
		return s.mayPull(reg, s.client(username))
	default:
		return s.assume("a valid password for registry " + reg.res.id.name)
	}
}

// canPull reports whether Container Instances could pull an image. Outside Azure, every image exists.
func (s *Sandbox) canPull(image imageName, credential registryCredential) bool {
	if registryName(image.host) == "" {
		return true
	}
	reg := s.registryAt(image.host)
	if reg == nil || !s.hasImage(reg, image) {
		return false
	}
	spec := reg.spec()
	closed := strings.EqualFold(spec.PublicAccess, "Disabled")
	if credential.Identity == "" {
		return !closed && s.mayPullAs(reg, credential.Username, credential.Password)
	}
	// Only a pull by identity counts as a trusted service.
	return (!closed || !strings.EqualFold(spec.Bypass, "None")) && s.mayPull(reg, s.managedIdentity(s.find(credential.Identity)))
}

// mayImportAs also takes a token for ARM as a password with no user name.
func (s *Sandbox) mayImportAs(r *request, reg *registry, username, password string) bool {
	if username != "" || password == "" {
		return s.mayPullAs(reg, username, password)
	}
	holder, f := s.callerOf(password, cmp.Or(cloudOfARM(r.host), clouds[0]).armAudiences()...)
	return f == nil && s.mayPull(reg, holder.principal)
}

func (s *Sandbox) importImage(r *request, res *resource) *reply {
	var sent struct {
		Source struct {
			ResourceID, RegistryURI, SourceImage string
			Credentials                          struct{ Username, Password string }
		}
		TargetTags []string
		Mode       string
	}
	if f := r.decode(&sent); f != nil {
		return f.reply()
	}
	from, source := sent.Source, parseImage("registry.invalid/"+sent.Source.SourceImage)
	if from.SourceImage == "" || (from.ResourceID == "") == (from.RegistryURI == "") || len(sent.TargetTags) == 0 {
		return fail(http.StatusBadRequest, "InvalidImportImageParameter", "An import needs a sourceImage, targetTags, and exactly one of resourceId and registryUri.").reply()
	}
	source.host = strings.ToLower(from.RegistryURI)
	if id, ok := parseID(from.ResourceID); ok && s.require(id.path) != nil {
		source.host = strings.ToLower(id.name) + "." + clouds[0].registry
	}
	if from.ResourceID != "" || registryName(source.host) != "" {
		// The caller's roles count only for a source that is named by its ID: https://github.com/Azure/azure-cli/issues/15089
		origin, login := s.registryAt(source.host), from.Credentials
		readable := origin != nil && (from.ResourceID != "" && s.mayPull(origin, r.caller.principal) || s.mayImportAs(r, origin, login.Username, login.Password))
		if !readable || !s.hasImage(origin, source) {
			return fail(http.StatusBadRequest, "InvalidParameters", "Operation registries-importImage failed. The source image %s was not found, or cannot be read.", source).reply()
		}
	}
	reg := res.state.(*registry)
	var targets []imageName
	for _, tag := range sent.TargetTags {
		target := parseImage("registry.invalid/" + tag)
		if reg.holds(target) && !strings.EqualFold(sent.Mode, "Force") {
			return fail(http.StatusConflict, "Conflict", "Operation registries-importImage failed. Tag %s already exists in target registry.", tag).reply()
		}
		targets = append(targets, target)
	}
	op := s.begin(r, "")
	op.result = object{"status": "Succeeded"}
	s.after(s.delay(hostileDelay), func() {
		for _, target := range targets {
			reg.push(target)
		}
		op.finish(nil)
	})
	return accepted(op)
}
