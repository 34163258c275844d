// Package fileio reads the files that users name, within limits, and replaces files atomically.
package fileio

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxTextBytes bounds a manifest, a template, a list or a JSON file.
	MaxTextBytes = 32 << 20
	// MaxArchiveBytes bounds a file of many tensors, which is held in memory.
	MaxArchiveBytes = 16 << 30
)

// ErrTooLarge is wrapped by the error of a file past its limit.
var ErrTooLarge = errors.New("the file is too large")

// Read reads a regular file of at most so many bytes. Its errors do not name the path.
func Read(path string, limit int64) ([]byte, error) {
	if _, err := Size(path, limit); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	return data, WithoutPath(err)
}

// Size measures a regular file, and refuses any other: a pipe would block, and a device might never end.
func Size(path string, limit int64) (int64, error) {
	Keep(path)
	info, err := os.Stat(path)
	return checkSize(info, err, limit)
}

// ReadFS is Read for a file of a tree.
func ReadFS(tree fs.FS, name string, limit int64) ([]byte, error) {
	keepInTree(tree, name)
	info, err := fs.Stat(tree, name)
	if _, err := checkSize(info, err, limit); err != nil {
		return nil, err
	}
	data, err := fs.ReadFile(tree, name)
	return data, WithoutPath(err)
}

func checkSize(info fs.FileInfo, err error, limit int64) (int64, error) {
	switch {
	case err != nil:
		return 0, WithoutPath(err)
	case info.IsDir():
		return 0, errors.New("it is a folder; name a file")
	case !info.Mode().IsRegular():
		return 0, errors.New("it is not a regular file; save its content to one")
	case info.Size() > limit:
		return 0, tooLarge(limit)
	default:
		return info.Size(), nil
	}
}

func tooLarge(limit int64) error {
	if megabytes := (limit + 1) >> 20; megabytes < 1<<10 {
		return fmt.Errorf("%w: the limit is %d MB", ErrTooLarge, megabytes)
	}
	return fmt.Errorf("%w: the limit is %d GB", ErrTooLarge, (limit+1)>>30)
}

// WithoutPath returns the cause of an error of the file system.
func WithoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// ReadText reads text, which may come through a pipe, as UTF-8. A byte order mark may announce that or UTF-16.
// Every line ends in a line feed alone. Like those of package os, its errors name the path.
func ReadText(path string) ([]byte, error) { return ReadLongText(path, MaxTextBytes) }

// ReadLongText is ReadText with another limit.
func ReadLongText(path string, limit int64) ([]byte, error) {
	if _, err := Size(path, limit); errors.Is(err, ErrTooLarge) {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return readText(file, path, limit)
}

// ReadTextFS is ReadText for a file of a tree.
func ReadTextFS(tree fs.FS, name string) ([]byte, error) {
	keepInTree(tree, name)
	file, err := tree.Open(name)
	if err != nil {
		return nil, err
	}
	return readText(file, name, MaxTextBytes)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readText(file fs.File, path string, limit int64) ([]byte, error) {
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(text)) > limit {
		err = tooLarge(limit)
	}
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: WithoutPath(err)}
	}
	return []byte(lineEnds.Replace(string(text))), nil
}
