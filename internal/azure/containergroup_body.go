package azure

// ContainerGroup is a group as it is sent and read. A read withholds secrets, and a list lacks the instance views.
type ContainerGroup struct {
	ID         string                   `json:"id,omitempty"`
	Location   string                   `json:"location"`
	ManagedBy  string                   `json:"managedBy,omitempty"`
	Tags       map[string]string        `json:"tags,omitempty"`
	Zones      []string                 `json:"zones,omitempty"`
	Identity   *ContainerIdentity       `json:"identity,omitempty"`
	Properties ContainerGroupProperties `json:"properties"`
}

// ContainerIdentity holds a group's identities. Azure fills in the values of the map.
type ContainerIdentity struct {
	Type                   string                      `json:"type"`
	UserAssignedIdentities map[string]AttachedIdentity `json:"userAssignedIdentities,omitempty"`
}

// AttachedIdentity is a user-assigned identity of a group.
type AttachedIdentity struct {
	PrincipalID string `json:"principalId,omitempty"`
	ClientID    string `json:"clientId,omitempty"`
}

// ContainerGroupProperties is what a group runs, and its status.
type ContainerGroupProperties struct {
	OSType                   string                `json:"osType"`
	RestartPolicy            string                `json:"restartPolicy"`
	Priority                 string                `json:"priority,omitempty"`
	Containers               []GroupContainer      `json:"containers"`
	InitContainers           []GroupContainer      `json:"initContainers,omitempty"`
	ImageRegistryCredentials []RegistryCredential  `json:"imageRegistryCredentials,omitempty"`
	SubnetIDs                []SubResource         `json:"subnetIds,omitempty"`
	IPAddress                *ContainerAddress     `json:"ipAddress,omitempty"`
	DNSConfig                *ContainerDNS         `json:"dnsConfig,omitempty"`
	Volumes                  []ContainerVolume     `json:"volumes,omitempty"`
	Diagnostics              *ContainerDiagnostics `json:"diagnostics,omitempty"`

	ProvisioningState string        `json:"provisioningState,omitempty"`
	InstanceView      ContainerView `json:"instanceView,omitzero"`
}

// SubResource points at another resource.
type SubResource struct {
	ID string `json:"id"`
}

// GroupContainer is one container of a group.
type GroupContainer struct {
	Name       string              `json:"name"`
	Properties ContainerProperties `json:"properties"`
}

// ContainerProperties is what a container runs. An init container has no resources, ports or probes.
type ContainerProperties struct {
	Image                string              `json:"image"`
	Command              []string            `json:"command,omitempty"`
	Ports                []ContainerPort     `json:"ports,omitempty"`
	EnvironmentVariables []ContainerVariable `json:"environmentVariables,omitempty"`
	VolumeMounts         []ContainerMount    `json:"volumeMounts,omitempty"`
	Resources            ContainerResources  `json:"resources,omitzero"`
	LivenessProbe        *ContainerProbe     `json:"livenessProbe,omitempty"`
	ReadinessProbe       *ContainerProbe     `json:"readinessProbe,omitempty"`

	InstanceView ContainerView `json:"instanceView,omitzero"`
}

// ContainerResources is what a container is promised, and the most that it may use.
type ContainerResources struct {
	Requests ContainerSize `json:"requests"`
	Limits   ContainerSize `json:"limits,omitzero"`
}

// ContainerSize is cores and gigabytes.
type ContainerSize struct {
	CPU        float64 `json:"cpu,omitempty"`
	MemoryInGB float64 `json:"memoryInGB,omitempty"`
}

// ContainerPort is a port that a container or a group opens.
type ContainerPort struct {
	Port     int    `json:"port"`
	Protocol string `json:"protocol,omitempty"`
}

// ContainerVariable is an environment variable. A secure one is read back with neither value.
type ContainerVariable struct {
	Name        string  `json:"name"`
	Value       *string `json:"value,omitempty"`
	SecureValue *string `json:"secureValue,omitempty"`
}

// ContainerMount puts a volume into a container.
type ContainerMount struct {
	Name      string `json:"name"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly,omitempty"`
}

// ContainerProbe is a check of a container's health.
type ContainerProbe struct {
	Exec                *ProbeCommand `json:"exec,omitempty"`
	HTTPGet             *ProbeRequest `json:"httpGet,omitempty"`
	InitialDelaySeconds int           `json:"initialDelaySeconds,omitempty"`
	PeriodSeconds       int           `json:"periodSeconds"`
	FailureThreshold    int           `json:"failureThreshold"`
	SuccessThreshold    int           `json:"successThreshold"`
	TimeoutSeconds      int           `json:"timeoutSeconds"`
}

// ProbeCommand is a probe that runs a program.
type ProbeCommand struct {
	Command []string `json:"command"`
}

// ProbeRequest is a probe that sends a GET.
type ProbeRequest struct {
	Path   string `json:"path"`
	Port   int    `json:"port"`
	Scheme string `json:"scheme"`
}

// RegistryCredential signs in to a registry with either an identity or a user name and password.
type RegistryCredential struct {
	Server   string `json:"server"`
	Identity string `json:"identity,omitempty"`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
}

// ContainerAddress is a group's address. Azure fills in IP and FQDN.
type ContainerAddress struct {
	Type         string          `json:"type"`
	Ports        []ContainerPort `json:"ports"`
	DNSNameLabel string          `json:"dnsNameLabel,omitempty"`
	IP           string          `json:"ip,omitempty"`
	FQDN         string          `json:"fqdn,omitempty"`
}

// ContainerDNS is a group's resolver. SearchDomains and Options are separated by spaces.
type ContainerDNS struct {
	NameServers   []string `json:"nameServers"`
	SearchDomains string   `json:"searchDomains,omitempty"`
	Options       string   `json:"options,omitempty"`
}

// ContainerVolume is a volume of one of four kinds. Secret maps file names to base64.
type ContainerVolume struct {
	Name      string            `json:"name"`
	EmptyDir  *struct{}         `json:"emptyDir,omitempty"`
	Secret    map[string]string `json:"secret,omitempty"`
	AzureFile *FileShareVolume  `json:"azureFile,omitempty"`
	GitRepo   *GitVolume        `json:"gitRepo,omitempty"`
}

// FileShareVolume is an Azure Files share.
type FileShareVolume struct {
	ShareName          string `json:"shareName"`
	StorageAccountName string `json:"storageAccountName"`
	StorageAccountKey  string `json:"storageAccountKey,omitempty"`
	ReadOnly           bool   `json:"readOnly,omitempty"`
}

// GitVolume is a clone of a repository.
type GitVolume struct {
	Repository string `json:"repository"`
	Directory  string `json:"directory,omitempty"`
	Revision   string `json:"revision,omitempty"`
}

// ContainerDiagnostics says where a group's logs go.
type ContainerDiagnostics struct {
	LogAnalytics LogDestination `json:"logAnalytics"`
}

// LogDestination is a Log Analytics workspace. WorkspaceID is its customer ID.
type LogDestination struct {
	WorkspaceID         string            `json:"workspaceId"`
	WorkspaceKey        string            `json:"workspaceKey"`
	WorkspaceResourceID string            `json:"workspaceResourceId,omitempty"`
	LogType             string            `json:"logType,omitempty"`
	Metadata            map[string]string `json:"metadata,omitempty"`
}

// ContainerView is the status of a group or a container. State is a group's; the other states are a container's.
type ContainerView struct {
	State         string
	RestartCount  int
	CurrentState  ContainerState
	PreviousState ContainerState
	Events        []ContainerEvent
}

// ContainerState is one stretch of a container's life.
type ContainerState struct {
	State, DetailStatus, StartTime string
	ExitCode                       *int
}

// ContainerEvent is something that happened to a container. Events come in no order.
type ContainerEvent struct {
	Name, Message, LastTimestamp string
	Count                        int
}
