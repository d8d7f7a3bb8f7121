package sandbox

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// provisioningTimeoutSince is the first recorded api-version whose replies name the timeout.
const provisioningTimeoutSince = "2023-05-01"

type containerState struct {
	State      string `json:"state"`
	StartTime  string `json:"startTime,omitempty"`
	ExitCode   *int   `json:"exitCode,omitempty"`
	FinishTime string `json:"finishTime,omitempty"`
	Detail     string `json:"detailStatus"`
}

type containerEvent struct {
	Count   int    `json:"count"`
	First   string `json:"firstTimestamp"`
	Last    string `json:"lastTimestamp"`
	Name    string `json:"name"`
	Message string `json:"message"`
	Type    string `json:"type"`
}

type containerInstanceView struct {
	RestartCount int              `json:"restartCount"`
	Current      containerState   `json:"currentState"`
	Previous     containerState   `json:"previousState,omitzero"`
	Events       []containerEvent `json:"events"`
}

func readContainerState(r *request, res *resource, view object) {
	g, properties := groupOf(res), ownProperties(view)
	properties["provisioningState"] = g.provisioning
	if r.apiVersion() >= provisioningTimeoutSince {
		properties["provisioningTimeoutInSeconds"], properties["isCustomProvisioningTimeout"] = int(provisioningLimit/time.Second), false
	}
	delete(properties, "ipAddress")
	if address := g.shownAddress(); address != nil {
		properties["ipAddress"] = encode(address)
	}
	// A list has no instanceView at either level.
	if keyOf(r.path) != keyOf(res.id.path) {
		return
	}
	properties["instanceView"] = object{"events": []any{}, "state": g.state}
	if r.method == http.MethodPut {
		return
	}
	containers := slices.Clone(properties["containers"].([]any))
	for i := range containers {
		container := maps.Clone(containers[i].(object))
		ownProperties(container)["instanceView"] = g.instanceView(i)
		containers[i] = container
	}
	properties["containers"] = containers
}

// shownAddress is nil for a group in a subnet that has not started, even though one was sent.
func (g *containerGroup) shownAddress() *containerAddress {
	started := !g.booted.IsZero()
	if g.sent.Spec.Address == nil || g.subnet != nil && !started {
		return nil
	}
	address := *g.sent.Spec.Address
	if address.Label != "" {
		address.FQDN = strings.ToLower(address.Label) + "." + g.sent.Location + ".azurecontainer.io"
	}
	if g.subnet != nil {
		address.IP = g.address.String()
	} else if started {
		address.IP = publicAddress(g.res)
	}
	return &address
}

func (g *containerGroup) instanceView(container int) containerInstanceView {
	if g.booted.IsZero() {
		return containerInstanceView{Current: containerState{State: "Waiting", Detail: "Waiting to run."}, Events: []containerEvent{}}
	}
	view := containerInstanceView{Current: g.current, Events: g.startEvents(g.sent.Spec.Containers[container])}
	if container != g.mainContainer() {
		if g.state == "Running" {
			view.Current = containerState{State: "Running", StartTime: stamp(g.booted)}
		}
		return view
	}
	view.RestartCount, view.Previous = g.restartCount, g.previous
	if g.failures > 0 && g.previous.State != "" {
		view.Events = append(view.Events, containerEvent{g.failures, stamp(g.booted), g.previous.FinishTime, "BackOff", "Back-off restarting failed container", "Warning"})
	}
	return view
}

// startEvents has Pulled before Pulling, as one of the recordings does.
func (g *containerGroup) startEvents(c containerSpec) []containerEvent {
	image, at := parseImage(c.Properties.Image), stamp(g.booted)
	name, _, _ := strings.Cut(strings.TrimSuffix(c.Properties.Image, ":"+image.tag), "@")
	pinned := name + "@" + image.digest()
	return []containerEvent{
		{1, at, at, "Pulled", fmt.Sprintf("Successfully pulled image %q", pinned), "Normal"},
		{1, at, at, "Pulling", fmt.Sprintf("pulling image %q", pinned), "Normal"},
		{1, at, at, "Started", "Started container", "Normal"},
	}
}

// snapshotContainerGroup leaves out the address, which depends on the order of creation.
func snapshotContainerGroup(res *resource, view object) {
	properties := member(view, "properties")
	delete(member(properties, "ipAddress"), "ip")
	properties["state"] = groupOf(res).state
}

func (s *Sandbox) containerLogs(r *request) *reply {
	id, ok := parseID(r.params["scope"] + "/providers/" + containerGroupType + "/" + r.params["group"])
	if !ok {
		return notModelled(r)
	}
	res, f := s.authorizedLookUp(r, id, "containers/logs/read")
	if f != nil {
		return f.reply()
	}
	g, name := groupOf(res), r.params["container"]
	var lines []string
	switch index := slices.IndexFunc(g.sent.Spec.allContainers(), func(c containerSpec) bool { return c.Name == name }); {
	case index < 0:
		return fail(http.StatusNotFound, "ContainerNotFound", "The container '%s' is not found in container group '%s'.", name, id.name).reply()
	case g.booted.IsZero():
		return fail(http.StatusBadRequest, "ContainerGroupDeploymentNotReady", "The container '%s' in container group '%s' is not ready. Please retry later.", name, id.name).reply()
	case index-len(g.sent.Spec.InitContainers) == g.mainContainer():
		lines = slices.Collect(strings.Lines(g.log))
	}
	if tail, err := strconv.Atoi(r.query.Get("tail")); err == nil && tail >= 0 && tail < len(lines) {
		lines = lines[len(lines)-tail:]
	}
	return respond(http.StatusOK, object{"content": strings.Join(lines, "")})
}
