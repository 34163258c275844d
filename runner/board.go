package runner

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/smelt/smelt/deployer"
)

// boardObjects holds the compiled board files that are the same for every model, by a digest of all that went into
// them. For a small model they would be half of the build.
var boardObjects sync.Map

func (im *Image) boardFlags() []string {
	var flags []string
	for _, define := range im.deployment.Target.Board.Defines {
		flags = append(flags, "-D"+define)
	}
	return flags
}

// boardInputs returns the board's part of the link: an object for each plain source, and the rendered sources.
func (im *Image) boardInputs(ctx context.Context) ([]string, error) {
	var inputs []string
	common := im.boardDigest()
	for _, source := range im.project.BoardSources {
		if slices.Contains(im.project.Rendered, source) {
			inputs = append(inputs, source)
			continue
		}
		if err := im.boardObject(ctx, source, common+source); err != nil {
			return nil, err
		}
		inputs = append(inputs, source+".o")
	}
	return inputs, nil
}

func (im *Image) boardObject(ctx context.Context, source, key string) error {
	object := source + ".o"
	if content, found := boardObjects.Load(key); found {
		return os.WriteFile(im.path(object), content.([]byte), 0o666)
	}
	if err := im.cc(ctx, im.boardFlags(), []string{"-c", source, "-o", object}); err != nil {
		return err
	}
	content, err := os.ReadFile(im.path(object))
	if err == nil {
		boardObjects.Store(key, content)
	}
	return err
}

// boardDigest covers the command and every file that the board's plain sources can include.
func (im *Image) boardDigest() string {
	digest := sha256.New()
	add := func(name string, content []byte) {
		digest.Write(fmt.Appendf(nil, "%s %d\n%s", name, len(content), content))
	}
	add(strings.Join(slices.Concat(im.compiler, im.boardFlags()), "\x00"), nil)
	header := im.deployment.Name + ".h"
	for _, name := range im.project.Paths() {
		content := im.project.Files[name]
		if path.Dir(name) != deployer.BoardDir ||
			slices.Contains(im.project.Rendered, name) && slices.Contains(im.project.BoardSources, name) {
			continue
		}
		add(name, content)
		if bytes.Contains(content, []byte(header)) {
			add(header, im.project.Files[header])
		}
	}
	return string(digest.Sum(nil))
}
