package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

// largestContext is the most that is packed, since it is held in memory.
const largestContext = 200 << 20

// packContext gives a folder as a .tar.gz, without .git and what its .dockerignore names.
func packContext(folder, dockerfile string) ([]byte, error) {
	files, dockerfile := os.DirFS(folder), path.Clean(dockerfile)
	if _, err := fs.Stat(files, dockerfile); err != nil {
		return nil, fmt.Errorf("there is no %s in %s", dockerfile, folder)
	}
	ignored, err := readIgnored(files)
	if err != nil {
		return nil, fmt.Errorf(".dockerignore: %w", err)
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive, size := tar.NewWriter(zipper), int64(0)
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case name == ".":
			return nil
		}
		if skip, err := ignored.MatchesOrParentMatches(name); err != nil || skip && name != dockerfile {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if size += info.Size(); size > largestContext {
			return fmt.Errorf("%s holds more than %d MiB", folder, largestContext>>20)
		}
		return pack(archive, files, name, info)
	})
	err = errors.Join(err, archive.Close(), zipper.Close())
	return packed.Bytes(), err
}

// pack keeps a link as a link, so that nothing outside the folder is sent.
func pack(archive *tar.Writer, files fs.FS, name string, info fs.FileInfo) (err error) {
	var target string
	var content []byte
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, err = fs.ReadLink(files, name)
	case info.Mode().IsRegular():
		content, err = fs.ReadFile(files, name)
	case !info.IsDir():
		return nil
	}
	if err != nil {
		return err
	}
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name = name
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = archive.Write(content)
	return err
}

// https://docs.docker.com/build/concepts/context/#dockerignore-files
func readIgnored(files fs.FS) (*patternmatcher.PatternMatcher, error) {
	text, err := fs.ReadFile(files, ".dockerignore")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	patterns, err := ignorefile.ReadAll(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	return patternmatcher.New(patterns)
}
