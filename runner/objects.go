package runner

import (
	"bytes"
	"context"
	_ "embed"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// leanHeaders is the folder of an <immintrin.h> that GCC reads several times as fast as its own.
const leanHeaders = "lean.include"

//go:embed immintrin.h
var leanIntrinsics []byte

// Objects returns the paths of the model's object files, without the board's.
func (im *Image) Objects(ctx context.Context) ([]string, error) {
	if err := im.withShortcuts(ctx, func() error { return im.compileObjects(ctx) }); err != nil {
		return nil, err
	}
	paths := make([]string, len(im.objects))
	for i, object := range im.objects {
		paths[i] = im.path(object)
	}
	return paths, nil
}

// compileObjects compiles the model's sources at once, and fills the gaps with other jobs.
func (im *Image) compileObjects(ctx context.Context, others ...func() error) error {
	var jobs errgroup.Group
	jobs.SetLimit(runtime.GOMAXPROCS(0) + 1) // The short jobs must not wait until the long ones have ended.
	objects := im.objects
	if objects == nil {
		for _, source := range im.sources {
			objects = append(objects, source+".o")
			jobs.Go(func() error {
				files := []string{"-c", source, "-o", source + ".o"}
				return im.cc(ctx, im.includes, im.modelFlags(), im.sourceFlags(source), files)
			})
		}
	}
	for _, job := range others {
		jobs.Go(job)
	}
	err := jobs.Wait()
	if err == nil {
		im.objects = objects
	}
	return err
}

// withShortcuts runs a step of the build with whatever saves the compiler time. If that fails, the step runs on the
// sources as users get them, so that those decide, and are the ones that an error names.
func (im *Image) withShortcuts(ctx context.Context, step func() error) error {
	if im.sources == nil {
		if err := im.prepareShortcuts(); err != nil {
			return err
		}
	}
	err := step()
	plain := im.includes == nil && slices.Equal(im.sources, im.project.ModelSources)
	if err == nil || ctx.Err() != nil || plain {
		return err
	}
	im.sources, im.includes, im.linkFlags, im.objects = im.project.ModelSources, nil, nil, nil
	return step()
}

func (im *Image) prepareShortcuts() error {
	im.sources = im.project.ModelSources
	files := map[string][]byte{}
	if im.options.Quick {
		pieces, err := im.deployment.Pieces(runtime.GOMAXPROCS(0))
		if err != nil {
			return err
		}
		isReplaced := func(source string) bool { return slices.Contains(pieces.Replaced, source) }
		im.sources = slices.Concat(pieces.Sources, slices.DeleteFunc(slices.Clone(im.sources), isReplaced))
		maps.Copy(files, pieces.Files)
		if len(pieces.Sources) > 0 && runtime.GOOS == "linux" {
			im.linkFlags = []string{"-Wl,--build-id=none"} // which would hash all the weights
		}
	}
	if bytes.Contains(im.project.Files[im.deployment.Name+".c"], []byte("<immintrin.h>")) {
		im.includes, files[leanHeaders+"/immintrin.h"] = []string{"-isystem", leanHeaders}, leanIntrinsics
	}
	return im.write(files)
}

func (im *Image) write(files map[string][]byte) error {
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(im.path(name)), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(im.path(name), content, 0o666); err != nil {
			return err
		}
	}
	return nil
}
