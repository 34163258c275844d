package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/targets"
)

const imageName = "image.elf"

var (
	strictFlags   = []string{"-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"}
	sanitizeFlags = []string{"-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all", "-g1"}
)

// BuildOptions change how the model's sources are compiled.
type BuildOptions struct {
	// Flags follow the target's own.
	Flags []string
	// Sanitize adds AddressSanitizer and UndefinedBehaviorSanitizer, on targets that run on this machine.
	Sanitize bool
	// Strict compiles as ISO C99, with warnings as errors.
	Strict bool
	// KeepObjects saves a second compilation where Objects or Sizes will be called.
	KeepObjects bool
	// Quick is for one build that has the machine to itself: a large model's kernels are compiled on all processors.
	// Each part repeats a few helpers, which Sizes counts.
	Quick bool
	// Cache, if set, keeps images and their sizes.
	Cache *Cache
}

// Image is a built firmware, in a scratch folder that Close removes.
type Image struct {
	// Cached tells that no compiler was run.
	Cached bool

	deployment *deployer.Deployment
	project    *deployer.Project
	options    BuildOptions
	dir        string
	// compiler is the target's compiler and flags.
	compiler []string
	// sources are the model's, or pieces that stand for them. The flags in includes and linkFlags only save time.
	sources, includes, linkFlags []string
	// objects are the model's, once Objects has made them.
	objects []string
	// key is nil unless the image may be cached.
	key []byte
}

// Build compiles a deployment and links it with its board.
func Build(ctx context.Context, d *deployer.Deployment, options BuildOptions) (*Image, error) {
	if options.Sanitize && !d.Target.Sanitizes() {
		return nil, fmt.Errorf("target %s does not run on this machine's processor, so it has no sanitizers", d.Target.Name)
	}
	image, err := newImage(d, options)
	if err != nil {
		return nil, err
	}
	if err := image.obtain(ctx); err != nil {
		return nil, errors.Join(err, image.Close())
	}
	return image, nil
}

// newImage writes the sources into a new folder.
func newImage(d *deployer.Deployment, options BuildOptions) (*Image, error) {
	image := &Image{deployment: d, options: options}
	var err error
	if image.compiler, err = findCompiler(d.Target); err != nil {
		return nil, err
	}
	if err := checkFit(d); err != nil {
		return nil, err
	}
	if image.project, err = deployer.NewProject(d); err != nil {
		return nil, err
	}
	scratch, err := filepath.Abs(os.TempDir())
	if err == nil {
		image.dir, err = os.MkdirTemp(scratch, "smelt-")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make a folder to build in; set TMPDIR to a writable one: %w", err)
	}
	openImages.Store(image, nil)
	if err := image.write(image.project.Files); err != nil {
		return nil, errors.Join(err, image.Close())
	}
	return image, nil
}

// Close removes the image's files.
func (im *Image) Close() error {
	defer openImages.Delete(im)
	return os.RemoveAll(im.dir)
}

var openImages sync.Map

// RemoveImages closes all images. It is for a program that must exit without waiting for their owners.
func RemoveImages() {
	for image := range openImages.Range {
		_ = image.(*Image).Close() // There is no one left to tell.
	}
}

func (im *Image) compile(ctx context.Context) error {
	return im.withShortcuts(ctx, func() error {
		var board []string
		compileBoard := func() (err error) {
			board, err = im.boardInputs(ctx)
			return err
		}
		model := slices.Concat(im.includes, im.sources)
		if im.options.KeepObjects || im.options.Quick || len(im.deployment.Target.Toolchain.SourceFlags) > 0 {
			if err := im.compileObjects(ctx, compileBoard); err != nil {
				return err
			}
			model = im.objects
		} else if err := compileBoard(); err != nil {
			return err
		}
		return im.link(ctx, imageName, slices.Concat(im.linkFlags, im.boardFlags(), model, board))
	})
}

func (im *Image) link(ctx context.Context, output string, inputs []string) error {
	tools := im.deployment.Target.Toolchain
	folders, err := borrow(im.deployment.Target)
	if err != nil {
		return err
	}
	flags := slices.Concat(im.modelFlags(), tools.LinkFlags, folders.libraries)
	if script := im.project.LinkerScript; script != "" {
		flags = append(flags, "-T", script)
	}
	return im.cc(ctx, flags, inputs, tools.Libraries, []string{"-o", output})
}

func (im *Image) modelFlags() []string {
	var flags []string
	if im.options.Strict {
		if flags = slices.Clone(im.deployment.Target.Toolchain.StrictFlags); flags == nil {
			flags = slices.Clone(strictFlags)
		}
	}
	if im.options.Sanitize {
		flags = append(flags, sanitizeFlags...)
	}
	return append(flags, im.options.Flags...)
}

func (im *Image) sourceFlags(source string) []string {
	if target := im.deployment.Target; filepath.Ext(source) == target.Device.Suffix {
		return target.Toolchain.SourceFlags
	}
	return nil
}

var overflow = regexp.MustCompile("region [`']([^']+)' overflowed by ([0-9]+) byte")

// cc calls the compiler in the image's folder. All paths are relative, so no user's path can upset an option.
func (im *Image) cc(ctx context.Context, arguments ...[]string) error {
	output, err := execute(ctx, im.dir, nil, slices.Concat(im.compiler, slices.Concat(arguments...)))
	if err == nil || ctx.Err() != nil {
		return err
	}
	target := im.deployment.Target
	if match := overflow.FindStringSubmatch(output); match != nil {
		excess, _ := strconv.Atoi(match[2])
		return tooLarge(target, match[1], capacity(target, match[1])+excess)
	}
	return fmt.Errorf("%s failed to build the image for %s (%w)%s", filepath.Base(im.compiler[0]), target.Name, err,
		quote(output))
}

func (im *Image) path(name string) string {
	return filepath.Join(im.dir, filepath.FromSlash(name))
}

// ErrTooLarge is wrapped by the error of an image that does not fit a memory of its board.
var ErrTooLarge = errors.New("the image is too large")

// checkFit refuses what plainly cannot fit, before minutes go into compiling it.
func checkFit(d *deployer.Deployment) error {
	if limit := capacity(d.Target, "ram"); limit > 0 && d.ArenaBytes > limit {
		return tooLarge(d.Target, "ram", d.ArenaBytes+d.TestStackBytes())
	}
	if limit := capacity(d.Target, "flash"); limit > 0 && d.ConstantBytes > limit {
		return tooLarge(d.Target, "flash", d.ConstantBytes)
	}
	return nil
}

func capacity(target *targets.Platform, memory string) int {
	for _, m := range target.Memories {
		if strings.EqualFold(m.Name, memory) {
			return int(m.Size)
		}
	}
	return 0
}

func tooLarge(target *targets.Platform, memory string, needed int) error {
	return fmt.Errorf("%w for the board of %s: it needs at least %d bytes of %s, and there are %d; "+
		"choose a target with more, or a smaller model", ErrTooLarge, target.Name, needed, memory,
		capacity(target, memory))
}
