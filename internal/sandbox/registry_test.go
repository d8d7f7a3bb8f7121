package sandbox_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"net/url"
	"testing"

	"github.com/azvend/azvend/internal/sandbox"
)

// manifestOf asks for an image as a client with an Entra ID token does.
func (s *scene) manifestOf(repository, tag string) sceneReply {
	s.t.Helper()
	const host = "contoso.azurecr.io"
	post := func(path string, form url.Values) sceneReply {
		form.Set("service", host)
		return s.send(http.MethodPost, "https://"+host+path, form.Encode()).is(http.StatusOK)
	}
	refresh := post("/oauth2/exchange", url.Values{"grant_type": {"access_token"}, "access_token": {s.Token(s.client, "https://containerregistry.azure.net")}})
	access := post("/oauth2/token", url.Values{"grant_type": {"refresh_token"}, "refresh_token": {refresh.at("refresh_token")}, "scope": {"repository:" + repository + ":pull"}})
	return s.send(http.MethodGet, "https://"+host+"/v2/"+repository+"/manifests/"+tag, "", "Authorization", "Bearer "+access.at("access_token"))
}

func TestReadingARegistryNeedsAPullRole(t *testing.T) {
	inScene(t, sandbox.Options{}, func(s *scene) {
		s.send(http.MethodGet, "https://contoso.azurecr.io/v2/ci/github-runner/tags/list", "").is(http.StatusUnauthorized)
		s.client = s.clientID
		s.manifestOf("ci/github-runner", "2").is(http.StatusOK)
		s.manifestOf("ci/github-runner", "3").is(http.StatusNotFound, "MANIFEST_UNKNOWN")
		s.AddImage("contoso.azurecr.io/ci/github-runner:3")
		s.manifestOf("ci/github-runner", "3").is(http.StatusOK)
		s.client = sceneStranger
		s.manifestOf("ci/github-runner", "2").is(http.StatusUnauthorized)
	})
}

func TestImportImage(t *testing.T) {
	inScene(t, sandbox.Options{}, func(s *scene) {
		const body = `{"source": {"registryUri": "mcr.microsoft.com", "sourceImage": "hello-world:1"}, "targetTags": ["hello:1"]}`
		s.arm(http.MethodPost, sceneRegistry+"/importImage", body).is(http.StatusAccepted)
		s.manifestOf("hello", "1").is(http.StatusOK)
		s.arm(http.MethodPost, sceneRegistry+"/importImage", body).is(http.StatusConflict)
		s.arm(http.MethodPost, sceneRegistry+"/importImage", `{"source": {"resourceId": "`+sceneRegistry+`", "sourceImage": "none:1"}, "targetTags": ["a:1"]}`).is(http.StatusBadRequest)
	})
}

func TestABuildNeedsItsDockerfileAndTarget(t *testing.T) {
	inScene(t, sandbox.Options{}, func(s *scene) {
		const dockerfile = "FROM scratch AS agent\n"
		var buildContext bytes.Buffer
		zipped := gzip.NewWriter(&buildContext)
		files := tar.NewWriter(zipped)
		s.must(files.WriteHeader(&tar.Header{Name: "./Dockerfile", Size: int64(len(dockerfile))}))
		_, err := files.Write([]byte(dockerfile))
		s.must(errors.Join(err, files.Close(), zipped.Close()))

		upload := s.arm(http.MethodPost, sceneRegistry+"/listBuildSourceUploadUrl", "")
		s.send(http.MethodPut, upload.at("uploadUrl"), buildContext.String()).is(http.StatusBadRequest)
		s.send(http.MethodPut, upload.at("uploadUrl"), buildContext.String(), "x-ms-blob-type", "BlockBlob").is(http.StatusCreated)
		build := func(file, target, status, log string) {
			run := s.arm(http.MethodPost, sceneRegistry+"/scheduleRun", `{"type": "DockerBuildRequest", "platform": {"os": "Linux"}, "imageNames": ["built:1"],
				"dockerFilePath": "`+file+`", "target": "`+target+`", "sourceLocation": "`+upload.at("relativePath")+`"}`).at("id")
			s.arm(http.MethodGet, run, "").has("properties.status", status)
			s.send(http.MethodGet, s.arm(http.MethodPost, run+"/listLogSasUrl", "").at("logLink"), "").is(http.StatusOK, log)
		}
		build("Containerfile", "", "Failed", "no such file")
		build("Dockerfile", "runner", "Failed", "build target runner")
		s.manifestOf("built", "1").is(http.StatusNotFound)
		build("Dockerfile", "agent", "Succeeded", "was successful")
		s.manifestOf("built", "1").is(http.StatusOK)
	})
}
