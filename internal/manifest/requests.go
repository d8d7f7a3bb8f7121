package manifest

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/value"
)

const maxRequestBytes = 64 << 10

// admitRequests adds a subscription for each request file. Those files are untrusted.
// It leaves their paths in place of the globs, so that a value can be traced to a request, and a blank for a glob
// that matches nothing.
func (l *loader) admitRequests() {
	globs := l.root.Get("requests")
	if globs.IsNull() {
		return
	}
	requests := &value.Value{Kind: value.Map, Position: globs.Position}
	claimed := map[string]string{}
	for _, entry := range l.root.Get("subscriptions").All() {
		claimed[strings.ToLower(entry.Key)] = entry.Position.String()
	}
	files := value.Items().At(globs.Position)
	for _, pattern := range globs.AsList() {
		matched := l.requestFiles(pattern)
		if len(matched) == 0 {
			files.Items = append(files.Items, value.Text("").At(pattern.Position))
		}
		for _, file := range matched {
			files.Items = append(files.Items, value.Text(file).At(pattern.Position))
			key := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
			start := problem.Position{File: file, Line: 1, Column: 1}
			if other, taken := claimed[strings.ToLower(key)]; taken {
				l.reject(start, "rename the file", "subscriptions.%s is defined twice: first at %s", key, other)
				continue
			}
			claimed[strings.ToLower(key)] = file
			if request := l.readRequest(start); request != nil {
				requests.Entries = append(requests.Entries, value.Entry{Key: key, Position: start, Value: request})
			}
		}
	}
	l.warnOfNearMisses(files.Items)
	l.root = l.root.With(value.Fields{"requests": files})
	if subscriptions := l.root.Get("subscriptions"); isSection(subscriptions) {
		l.root = l.root.With(value.Fields{"subscriptions": l.union(subscriptions, requests, "subscriptions.")})
	}
}

func (l *loader) requestFiles(pattern *value.Value) []string {
	text, isText := pattern.Scalar()
	if !isText {
		l.reject(pattern.Position, "write it like teams/*.yaml, with no reference", "requests must be a glob, or a list of globs")
		return nil
	}
	path := PathFrom(pattern.Position, text)
	files, err := expand(path)
	l.requestGlobs = append(l.requestGlobs, value.Text(path).At(pattern.Position))
	if err != nil {
		l.problems.Add(unreadable(path, err).At(pattern.Position).WithFix("paths are relative to this file"))
	} else if len(files) == 0 {
		l.problems.Add(problem.Warnf(problem.Manifest, "no request matches %s", path).At(pattern.Position).WithFix("paths are relative to this file"))
	}
	return files
}

// warnOfNearMisses names a YAML file that a glob would match with another ending, since its subscription looks as if it had left.
func (l *loader) warnOfNearMisses(matched []*value.Value) {
	known := maps.Clone(l.files)
	for _, file := range matched {
		known[absolute(file.Text)] = true
	}
	for _, glob := range l.requestGlobs {
		beside, _ := filepath.Glob(strings.TrimSuffix(glob.Text, filepath.Ext(glob.Text)) + ".[Yy]*[Mm][Ll]") // A bad glob has been reported.
		for _, file := range beside {
			if !known[absolute(file)] && !isHidden(file) {
				known[absolute(file)] = true
				l.problems.Add(problem.Warnf(problem.Manifest, "%s is not read as a request: it just misses %s", file, glob.Text).
					At(glob.Position).WithFix("rename it, or add a glob that matches it"))
			}
		}
	}
}

// readRequest gives nil for a request that is refused.
func (l *loader) readRequest(start problem.Position) *value.Value {
	if l.files[absolute(start.File)] {
		l.reject(start, "keep requests in a folder of their own", "this file is both a request and part of the manifest, which would make it trusted")
		return nil
	}
	// Refuse a symbolic link: an error message could quote the file that it points to, anywhere on the machine.
	if info, err := os.Lstat(start.File); err == nil && !info.Mode().IsRegular() {
		l.reject(start, "replace it with a file", "a request must be an ordinary file")
		return nil
	}
	content, err := readLimited(start.File, maxRequestBytes)
	if err != nil {
		l.problems.Add(unreadable(start.File, err).At(start).WithFix("keep a request to the keys that its archetype allows"))
		return nil
	}
	before := len(l.problems)
	documents := l.documents(start.File, content)
	if len(documents) > 1 {
		l.reject(documents[1].Position, "give each subscription a file of its own", "a request must be one YAML document")
	}
	if len(documents) != 1 {
		return nil
	}
	l.checkRequest(documents[0])
	if l.problems[before:].Failed() {
		return nil
	}
	return documents[0]
}

func (l *loader) checkRequest(request *value.Value) {
	for _, holder := range request.References {
		l.reject(holder.Position, "write the value itself", "a request cannot hold a reference")
	}
	name := request.Get("archetype")
	if name.IsNull() {
		l.reject(request.Position, `add "archetype:", and `+problem.Suggest("", l.root.Get("archetypes").Keys()), "a request must name its archetype")
		return
	}
	archetype := l.archetype(name)
	if archetype == nil {
		return
	}
	var allowed []string
	if allow := archetype.Get("allow"); !allow.IsNull() {
		_, problems := value.Decode(allow, &allowed)
		l.problems.Add(problems...)
	}
	holders := []*value.Value{request}
	for _, group := range request.Get("resourceGroups").All() {
		holders = append(holders, group.Value)
	}
	for _, holder := range holders {
		if protect := holder.Get("protect"); protect != nil {
			l.reject(protect.Position, "remove it", "a request may not set protect")
		}
	}
	l.checkAllowed(request.Without("archetype"), nil, allowed)
}

// checkAllowed compares paths key by key, so that a key with a dot in it cannot pass for two.
func (l *loader) checkAllowed(settings *value.Value, above, allowed []string) {
	for _, entry := range settings.Entries {
		path := append(slices.Clip(above), entry.Key)
		whole, partly := false, false
		for _, allow := range allowed {
			rest, matches := cutPath(allow, path)
			whole, partly = whole || matches && rest == "", partly || matches
		}
		switch {
		case whole:
		case partly && isSection(entry.Value):
			l.checkAllowed(entry.Value, path, allowed)
		default:
			fix := "remove it: this archetype allows nothing to be set"
			if len(allowed) > 0 {
				fix = problem.Suggest(strings.Join(path, "."), allowed)
			}
			l.reject(entry.Position, fix, "a request may not set %s", strings.Join(path, "."))
		}
	}
}

// cutPath takes path off the front of an allow entry, in which "*" stands for any one key.
func cutPath(allow string, path []string) (rest string, matches bool) {
	rest = allow + "."
	for _, key := range path {
		if after, wildcard := strings.CutPrefix(rest, "*."); wildcard {
			rest = after
		} else if rest, matches = strings.CutPrefix(rest, key+"."); !matches {
			return "", false
		}
	}
	return rest, true
}
