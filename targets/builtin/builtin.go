// Package builtin lists the platforms that come with Smelt. Nothing else names a concrete target.
package builtin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/cortexm"
	"github.com/smelt/smelt/targets/cuda"
	"github.com/smelt/smelt/targets/generic"
	"github.com/smelt/smelt/targets/mempool"
	"github.com/smelt/smelt/targets/ri5cy"
	"github.com/smelt/smelt/targets/riscv"
	"github.com/smelt/smelt/targets/sim"
	"github.com/smelt/smelt/targets/simd"
)

// ErrUnknown is wrapped by the error for a name that is neither a built-in platform nor a target's folder.
var ErrUnknown = errors.New("unknown target")

// fallback has a kernel for every primitive. A manifest that extends nothing extends it.
const fallback = "generic"

// loader is a targets.Family, or something that adapts what one loads.
type loader interface {
	Load(dir string, extend func(name string) (*targets.Platform, error)) (*targets.Platform, error)
}

var manifests = []struct {
	name   string
	family loader
	dir    string
}{
	{fallback, generic.Family, "."},
	{"cortex-m0", cortexm.Family, "cortex-m0"},
	{"cortex-m0plus", cortexm.Family, "cortex-m0plus"},
	{"cortex-m3", cortexm.Family, "cortex-m3"},
	{"cortex-m4", cortexm.Family, "cortex-m4"},
	{"cortex-m7", cortexm.Family, "cortex-m7"},
	{"cortex-m33", cortexm.Family, "cortex-m33"},
	{"cortex-m55", cortexm.Family, "cortex-m55"},
	{"cortex-m85", cortexm.Family, "cortex-m85"},
	{"rv32", riscv.Family, "rv32"},
	{"rv32-vector", simd.RVV, "rv32-vector"},
	{"vector-c", simd.Family, "vector-c"},
	{"x86-avx2", simd.Family, "x86-avx2"},
	{"x86-avx-vnni", simd.Family, "x86-avx-vnni"},
	{"x86-avx512", simd.Family, "x86-avx512"},
	{"aarch64", simd.Family, "aarch64"},
	{"armv7-neon", simd.Family, "armv7-neon"},
	{"wasm", simd.Family, "wasm"},
	{"minpool", mempool.Family, "minpool"},
	{"mempool", mempool.Family, "mempool"},
	{"mempool-ita", mempool.Family, "mempool-ita"},
	{"ri5cy", ri5cy.Family, "."},
	{"cuda", cuda.Family, "cuda"},
	{"cuda-sim", cuda.Family, "cuda-sim"},
	{"scratchpad-sim", sim.Family, "."},
}

var loaders = map[string]func() (*targets.Platform, error){}

// added names the platforms that Add was given.
var added []string

func init() {
	for _, m := range manifests {
		loaders[m.name] = sync.OnceValues(func() (*targets.Platform, error) {
			platform, err := m.family.Load(m.dir, func(name string) (*targets.Platform, error) {
				if m.name == fallback {
					return nil, nil
				}
				return extend(name)
			})
			if err != nil {
				return nil, err
			}
			for _, engine := range platform.Engines {
				if !engine.Simplified { // inherited ones are, and may be in use
					engine.Simplified = true
				}
			}
			return platform, nil
		})
	}
}

// Names lists the built-in platforms.
func Names() []string {
	var names []string
	for _, m := range manifests {
		names = append(names, m.name)
	}
	return append(names, added...)
}

// Lookup returns a built-in platform by its name, or loads the one in a folder that has a target.yaml.
// The name "host" gives the best one for this machine. Callers must not change a built-in platform.
func Lookup(nameOrFolder string) (*targets.Platform, error) { return lookup(nameOrFolder, "", nil) }

// lookup takes a relative folder from a base. The manifests that are being loaded wait for this one.
func lookup(name, base string, waiting []fs.FileInfo) (*targets.Platform, error) {
	if name == "host" {
		return Lookup(cmp.Or(simd.Best(), fallback))
	}
	if load := loaders[name]; load != nil {
		return load()
	}
	folder := name
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(base, folder)
	}
	if filepath.Base(folder) == targets.ManifestName {
		folder = filepath.Dir(folder)
	}
	manifest, err := os.Stat(filepath.Join(folder, targets.ManifestName))
	if err != nil || name == "" {
		return nil, fmt.Errorf("%w %q; %suse host, %s, or the path of a folder with a %s",
			ErrUnknown, name, targetSuggestion(name), strings.Join(Names(), ", "), targets.ManifestName)
	}
	if slices.ContainsFunc(waiting, func(other fs.FileInfo) bool { return os.SameFile(manifest, other) }) {
		return nil, fmt.Errorf("targets extend each other in a circle, through %q", name)
	}
	family := targets.Family{Files: os.DirFS(folder), Folder: folder, VectorKernels: simd.Kernels}
	return family.Load(".", func(parent string) (*targets.Platform, error) {
		platform, err := lookup(cmp.Or(parent, fallback), folder, append(waiting, manifest))
		if errors.Is(err, ErrUnknown) {
			err = errors.New(err.Error()) // The mistake is in a file, and not in the caller's name.
		}
		return platform, err
	})
}

// Add makes the platform at the root of a family one of the built-in ones. Call it before any other function.
func Add(family targets.Family) error {
	family.VectorKernels = simd.Kernels
	platform, err := family.Load(".", extend)
	if err != nil {
		return err
	}
	if loaders[platform.Name] != nil || platform.Name == "host" {
		return fmt.Errorf("there is a target %s already; give yours another name", platform.Name)
	}
	loaders[platform.Name] = func() (*targets.Platform, error) { return platform, nil }
	added = append(added, platform.Name)
	return nil
}

func extend(name string) (*targets.Platform, error) {
	name = cmp.Or(name, fallback)
	if !slices.Contains(Names(), name) {
		return nil, fmt.Errorf("%q is no built-in platform; use one of %s", name, strings.Join(Names(), ", "))
	}
	return loaders[name]()
}
