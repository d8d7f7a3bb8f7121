package container

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/azvend/azvend/internal/azure"
	"github.com/azvend/azvend/internal/runner"
)

// description spells a group's definition by manifest key, alike for what is sent and what is read back.
// It leaves out what is empty, so that a key added in a later version changes no digest.
type description map[string]string

const (
	secureText  = "(secure)"
	pendingText = "(known after apply)"
)

// caseless variables name things whose services ignore case, so another spelling replaces no agent.
var caseless = []string{runner.EnvDevOpsURL, runner.EnvDevOpsPool, runner.EnvGitHubURL}

func describe(group azure.ContainerGroup) description {
	d, p := description{}, group.Properties
	put(d, "resourceGroup", azure.IDKey(azure.Container(group.ID)))
	put(d, "name", strings.ToLower(Name(group)))
	put(d, "location", azure.Location(group.Location))
	put(d, "zones", group.Zones)
	put(d, "osType", p.OSType)
	put(d, "restartPolicy", p.RestartPolicy)
	put(d, "priority", strings.TrimPrefix(p.Priority, "Regular"))
	put(d, "subnet", Subnet(group))
	put(d, "dnsConfig", p.DNSConfig)
	if group.Identity != nil {
		ids := slices.Collect(maps.Keys(group.Identity.UserAssignedIdentities))
		put(d, "identity", strings.Join(slices.Sorted(slices.Values(mapped(ids, azure.IDKey))), " "))
		put(d, "systemAssignedIdentity", strings.Contains(group.Identity.Type, "SystemAssigned"))
	}
	if address := p.IPAddress; address != nil {
		put(d, "ipAddressType", address.Type)
		put(d, "exposedPorts", address.Ports)
		put(d, "dnsNameLabel", strings.ToLower(address.DNSNameLabel))
	}
	if logs := p.Diagnostics; logs != nil {
		put(d, "diagnostics.logType", logs.LogAnalytics.LogType)
		put(d, "diagnostics.metadata", logs.LogAnalytics.Metadata)
	}
	for _, credential := range p.ImageRegistryCredentials {
		put(d, "registry."+credential.Server, "identity "+azure.IDKey(credential.Identity))
		if credential.Identity == "" {
			put(d, "registry."+credential.Server, "password")
		}
	}
	d.putVolumes(p.Volumes)
	for i, c := range p.Containers {
		if i == 0 {
			put(d, "containerName", c.Name)
			d.putContainer("", c.Properties)
		} else {
			d.putContainer("containers."+c.Name+".", c.Properties)
		}
	}
	for i, c := range p.InitContainers {
		put(d, indexed("initContainers", i)+".name", c.Name)
		d.putContainer(indexed("initContainers", i)+".", c.Properties)
	}
	return d
}

func (d description) putVolumes(volumes []azure.ContainerVolume) {
	for _, volume := range volumes {
		volume.Secret = nil
		if volume.AzureFile != nil {
			share := *volume.AzureFile
			share.StorageAccountKey, volume.AzureFile = "", &share
		}
		put(d, "volumes."+volume.Name, volume)
	}
}

func (d description) putContainer(prefix string, c azure.ContainerProperties) {
	host, rest, _ := strings.Cut(c.Image, "/")
	if put(d, prefix+"image", c.Image); rest != "" {
		d[prefix+"image"] = strings.ToLower(host) + "/" + rest
	}
	put(d, prefix+"cpu", c.Resources.Requests.CPU)
	put(d, prefix+"memory", c.Resources.Requests.MemoryInGB)
	put(d, prefix+"cpuLimit", c.Resources.Limits.CPU)
	put(d, prefix+"memoryLimit", c.Resources.Limits.MemoryInGB)
	put(d, prefix+"command", c.Command)
	put(d, prefix+"ports", c.Ports)
	put(d, prefix+"volumeMounts", c.VolumeMounts)
	put(d, prefix+"livenessProbe", c.LivenessProbe)
	put(d, prefix+"readinessProbe", c.ReadinessProbe)
	for _, variable := range c.EnvironmentVariables {
		key := prefix + "env." + variable.Name
		switch {
		case variable.Value == nil:
			d[key] = secureText
		case *variable.Value == "":
			d[key] = `""`
		case slices.Contains(caseless, variable.Name):
			d[key] = strings.ToLower(*variable.Value)
		default:
			d[key] = *variable.Value
		}
	}
}

func put[T any](d description, key string, v T) {
	encoded, _ := json.Marshal(v) // These are plain structs.
	text := string(encoded)
	if slices.Contains([]string{`""`, "0", "false", "null", "[]", "{}"}, text) {
		return
	}
	_ = json.Unmarshal(encoded, &text) // This takes the quotes off a string, and leaves anything else.
	d[key] = text
}

func (d description) lines() []string {
	return mapped(slices.Sorted(maps.Keys(d)), func(key string) string { return key + "=" + d[key] })
}

func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
