package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"slices"
	"testing"
	"testing/fstest"
)

func TestABuildContextLeavesOutWhatIsIgnored(t *testing.T) {
	folder := t.TempDir()
	files := fstest.MapFS{".dockerignore": {Data: []byte("\uFEFF*\r\n# all but these\r\n!/src/\r\n**/*.pem\r\n")}}
	for _, name := range []string{"Dockerfile", ".env", ".git/config", "src/main.go", "src/deep/key.pem"} {
		files[name] = &fstest.MapFile{}
	}
	if err := os.CopyFS(folder, files); err != nil {
		t.Fatal(err)
	}
	packed, err := packContext(folder, "./Dockerfile")
	if err != nil {
		t.Fatal(err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	archive := tar.NewReader(unzipped)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		names = append(names, header.Name)
	}
	if want := []string{"Dockerfile", "src", "src/deep", "src/main.go"}; !slices.Equal(names, want) {
		t.Errorf("packed %v, want %v", names, want)
	}
}
