package runner

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// compilerVariables are the settings of the environment that change what a compiler makes.
var compilerVariables = []string{"CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX"}

// outsideFlag and outsideInclude find the use of files that lie outside the image's folder and the toolchain.
var (
	outsideFlag    = regexp.MustCompile(`[/\\]`)
	outsideInclude = regexp.MustCompile(`^(lude|bin|)\s*["<](/|\.\./\.\.|[A-Za-z]:)`)
)

// includesOutside looks only after include, incbin and INCLUDE, since a pattern is slow to search megabytes.
func includesOutside(source []byte) bool {
	for _, word := range []string{"inc", "INCLUDE"} {
		for _, rest := range bytes.Split(source, []byte(word))[1:] {
			if outsideInclude.Match(rest) {
				return true
			}
		}
	}
	return false
}

// identities holds a once-only function for each compiler command.
var identities sync.Map

// identify tells one compiler from another of the same name. The macros that it defines show its version, that of its
// C library, and the processor that an option such as -march=native finds.
func identify(compiler []string) (string, error) {
	once, _ := identities.LoadOrStore(strings.Join(compiler, "\x00"), sync.OnceValues(func() (string, error) {
		info, err := os.Stat(compiler[0])
		if err != nil {
			return "", err
		}
		arguments := []string{"-E", "-dM", "-include", "string.h", "-x", "c", "-"}
		macros, err := execute(context.Background(), "", nil, slices.Concat(compiler, arguments))
		lines := strings.Split(macros, "\n")
		slices.Sort(lines)
		return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), lines), err
	}))
	return once.(func() (string, error))()
}

// digest covers all that goes into the image. It is nil if that cannot be known, or there is no cache.
func (im *Image) digest() []byte {
	tools := im.deployment.Target.Toolchain
	if im.options.Cache == nil || len(tools.Probe) > 0 {
		return nil
	}
	// Borrowed folders belong to the toolchain, and the identity has the version of their library.
	folders, _ := borrow(im.deployment.Target) // The compiler was found, so this has succeeded.
	own := im.compiler[1 : len(im.compiler)-len(folders.headers)]
	flags := slices.Concat(own, im.modelFlags(), im.boardFlags(), tools.SourceFlags, tools.LinkFlags,
		tools.Libraries)
	identity, err := identify(im.compiler)
	isSet := func(variable string) bool { return os.Getenv(variable) != "" }
	if err != nil || slices.ContainsFunc(flags, outsideFlag.MatchString) || slices.ContainsFunc(compilerVariables, isSet) {
		return nil
	}
	sum := sha256.New()
	sum.Write(fmt.Appendf(nil, "%q %q %q %q", im.compiler[0], identity, flags, folders))
	if im.options.Quick {
		sum.Write(fmt.Appendf(nil, " in %d pieces", runtime.GOMAXPROCS(0)))
	}
	for _, name := range im.project.Paths() {
		content := im.project.Files[name]
		if !strings.HasSuffix(name, ".bin") && includesOutside(content) {
			return nil
		}
		sum.Write(fmt.Appendf(nil, "%q %d\n", name, len(content)))
		sum.Write(content)
	}
	return sum.Sum(nil)
}

// cached returns the product of that name from the cache, or else makes it and keeps it there.
func (im *Image) cached(product string, produce func() ([]byte, error)) (content []byte, hit bool, err error) {
	key := CacheKey(sha256.Sum256(append([]byte(product), im.key...)))
	if content, hit = im.options.Cache.Get(key); hit {
		return content, true, nil
	}
	if content, err = produce(); err == nil {
		im.options.Cache.Put(key, content)
	}
	return content, false, err
}

// obtain builds the image, or copies it from the cache.
func (im *Image) obtain(ctx context.Context) error {
	if im.key = im.digest(); im.key == nil {
		return im.compile(ctx)
	}
	content, hit, err := im.cached("image 1", func() ([]byte, error) {
		if err := im.compile(ctx); err != nil {
			return nil, err
		}
		return os.ReadFile(im.path(imageName))
	})
	if im.Cached = hit; hit {
		return writeProgram(im.path(imageName), content)
	}
	return err
}

// starting is held for reading while a process starts. A child that is forked while a program is open for writing
// inherits that descriptor for a moment, in which the program cannot be run.
var starting sync.RWMutex

func writeProgram(path string, content []byte) error {
	starting.Lock()
	defer starting.Unlock()
	return os.WriteFile(path, content, 0o777)
}

// Sizes measures the model. On bare metal it links the model alone; elsewhere libraries are shared, and do not count.
func (im *Image) Sizes(ctx context.Context) (sizes Sizes, err error) {
	if im.key == nil {
		return im.measure(ctx)
	}
	content, _, err := im.cached("sizes 1", func() ([]byte, error) {
		measured, err := im.measure(ctx)
		if err != nil {
			return nil, err
		}
		return json.Marshal(measured)
	})
	if err == nil {
		err = json.Unmarshal(content, &sizes)
	}
	return sizes, err
}
