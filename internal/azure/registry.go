package azure

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerregistry/armcontainerregistry"
)

// RegistryType is the resource type of an Azure container registry.
const RegistryType = "Microsoft.ContainerRegistry/registries"

// Registry is what pulling from a registry depends on.
type Registry struct {
	LoginServer        string
	RoleAssignmentMode string
}

// Registry reads a registry. The typed module's API version is too old to show the role assignment mode.
func (c *Client) Registry(ctx context.Context, id string) (Registry, error) {
	found, err := Get[enveloped[Registry]](ctx, c, id, "2025-11-01")
	return found.Properties, err
}

func (c *Client) registries(registry ID) (*armcontainerregistry.RegistriesClient, error) {
	return armcontainerregistry.NewRegistriesClient(registry.Subscription, c.Credential(), c.ARMOptions())
}

// ImportImage copies an image into a registry, unless the target's tag has appeared meanwhile.
func (c *Client) ImportImage(ctx context.Context, registry ID, source, target Image, login RegistryLogin) error {
	registries, err := c.registries(registry)
	if err != nil {
		return err
	}
	from := &armcontainerregistry.ImportSource{RegistryURI: &source.Host, SourceImage: new(source.Path())}
	if from.Credentials, err = c.sourceCredentials(ctx, source, login); err != nil {
		return err
	}
	poller, err := registries.BeginImportImage(ctx, registry.ResourceGroup, registry.Name, armcontainerregistry.ImportImageParameters{
		Source: from, TargetTags: []*string{new(target.Path())}, Mode: new(armcontainerregistry.ImportModeNoForce),
	}, nil)
	if err == nil {
		_, err = Await(ctx, Wait{For: "the image to be imported"}, poller)
	}
	if HasCode(err, "Conflict") {
		if found, _ := c.HasImage(ctx, target, RegistryLogin{}); found {
			return nil
		}
	}
	return err
}

// sourceCredentials gives the login for an import's source. For an Azure registry that the caller may pull from, that is
// the caller's token: a source named by its host is otherwise read anonymously.
// https://github.com/Azure/azure-cli/issues/15089
func (c *Client) sourceCredentials(ctx context.Context, source Image, login RegistryLogin) (*armcontainerregistry.ImportSourceCredentials, error) {
	if login.Password != "" {
		return &armcontainerregistry.ImportSourceCredentials{Username: &login.Username, Password: &login.Password}, nil
	}
	if !c.cloud.IsRegistry(source.Host) {
		return nil, nil
	}
	// A registry that does not show the caller the image may be another tenant's, and allow anonymous pulls.
	if found, _ := c.HasImage(ctx, source, login); !found {
		return nil, nil
	}
	token, err := c.Token(ctx, c.cloud.ARMAudience())
	return &armcontainerregistry.ImportSourceCredentials{Password: &token}, err
}

// ImageBuild is a Docker build in ACR Tasks. Its context is either Archive, a .tar.gz, or the Git URL in Remote.
type ImageBuild struct {
	Image             Image
	Archive           []byte
	Remote            string
	Dockerfile, Stage string
	OS                string
	Arguments         map[string]string
	// AsCaller pushes with the caller's rights, since a registry with repository permissions gives a build none.
	// https://github.com/Azure/azure-cli-extensions/issues/9724
	AsCaller bool
}

// BuildRun is how a build ended.
type BuildRun struct {
	ID, Status, Error string
}

// BuildImage runs a build to its end, which need not be success.
func (c *Client) BuildImage(ctx context.Context, registry ID, build ImageBuild) (BuildRun, error) {
	registries, err := c.registries(registry)
	if err != nil {
		return BuildRun{}, err
	}
	contextLocation := build.Remote
	if contextLocation == "" {
		if contextLocation, err = c.uploadContext(ctx, registries, registry, build.Archive); err != nil {
			return BuildRun{}, err
		}
	}
	request, version := build.request(contextLocation)
	poller, err := Begin[Tracked](ctx, c, http.MethodPost, registry.String()+"/scheduleRun", version, request)
	if err != nil {
		return BuildRun{}, err
	}
	scheduled, err := Await(ctx, Wait{For: "the build to be queued"}, poller)
	if err != nil {
		return BuildRun{}, err
	}
	return c.awaitRun(ctx, registry, scheduled.Name)
}

const tasksVersion = "2019-06-01-preview"

// buildRequest replaces the typed module's model, whose API version cannot name an identity to push with.
type buildRequest struct {
	Type           string   `json:"type"`
	SourceLocation string   `json:"sourceLocation"`
	DockerFilePath string   `json:"dockerFilePath"`
	Target         string   `json:"target,omitempty"`
	ImageNames     []string `json:"imageNames"`
	IsPushEnabled  bool     `json:"isPushEnabled"`
	Platform       struct {
		OS           string `json:"os"`
		Architecture string `json:"architecture"`
	} `json:"platform"`
	Arguments   []armcontainerregistry.Argument `json:"arguments,omitempty"`
	Credentials struct {
		SourceRegistry struct {
			Identity string `json:"identity"`
		} `json:"sourceRegistry"`
	} `json:"credentials,omitzero"`
}

func (b ImageBuild) request(contextLocation string) (_ buildRequest, apiVersion string) {
	request := buildRequest{
		Type: "DockerBuildRequest", SourceLocation: contextLocation, DockerFilePath: b.Dockerfile, Target: b.Stage,
		ImageNames: []string{b.Image.Path()}, IsPushEnabled: true,
	}
	request.Platform.OS, request.Platform.Architecture = b.OS, "amd64"
	for _, name := range slices.Sorted(maps.Keys(b.Arguments)) {
		request.Arguments = append(request.Arguments, armcontainerregistry.Argument{Name: &name, Value: new(b.Arguments[name])})
	}
	if !b.AsCaller {
		return request, tasksVersion
	}
	request.Credentials.SourceRegistry.Identity = "[caller]"
	return request, "2025-03-01-preview"
}

func (c *Client) uploadContext(ctx context.Context, registries *armcontainerregistry.RegistriesClient, registry ID, archive []byte) (string, error) {
	slot, err := registries.GetBuildSourceUploadURL(ctx, registry.ResourceGroup, registry.Name, nil)
	if err != nil {
		return "", err
	}
	// The query is a SAS signature that allows writing, so it is a secret.
	if address, err := url.Parse(*slot.UploadURL); err == nil {
		c.Secret(address.RawQuery)
	}
	_, err = c.fetch(ctx, http.MethodPut, *slot.UploadURL, http.Header{"X-Ms-Blob-Type": {"BlockBlob"}}, bytes.NewReader(archive), nil)
	return *slot.RelativePath, err
}

func (c *Client) awaitRun(ctx context.Context, registry ID, id string) (BuildRun, error) {
	run := BuildRun{ID: id}
	wait := Wait{For: "the image to be built", Limit: 2 * time.Hour, Every: time.Second}
	err := Poll(JustWritten(ctx), wait, func(ctx context.Context) (bool, error) {
		found, err := Get[enveloped[struct{ Status, RunErrorMessage string }]](ctx, c, registry.String()+"/runs/"+id, tasksVersion)
		run.Status, run.Error = found.Properties.Status, found.Properties.RunErrorMessage
		return slices.Contains([]string{"Succeeded", "Failed", "Canceled", "Error", "Timeout"}, run.Status), err
	})
	return run, err
}
