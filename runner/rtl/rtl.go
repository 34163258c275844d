// Package rtl builds a simulator of the RI5CY core with Verilator, from the RTL in an installed Python package and the
// test bench in the folder ri5cy, and keeps it in the user's cache.
//
// This package is no stable API.
package rtl

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/smelt/smelt/internal/fileio"
)

// Placeholder stands for the simulator in a target's command.
const Placeholder = "{ri5cy}"

//go:embed ri5cy
var bench embed.FS

// Execute runs a command in a folder, and returns what it printed.
type Execute func(ctx context.Context, dir string, command []string) (string, error)

// verilate takes the core as it is synthesised, without the lint that it fails. Nothing in it depends on x or on time.
var verilate = strings.Fields(`--cc -O3 --x-assign fast --x-initial fast --noassert --no-timing -DSYNTHESIS
	-Wno-fatal -Wno-lint -Wno-style -Wno-BLKANDNBLK -Wno-UNOPTFLAT --top-module bench --Mdir . -I.
	fpnew_pkg.sv apu_core_package.sv riscv_defines.sv riscv_register_file.sv bench.sv`)

var compile = strings.Fields("-std=c++17 -O2 -w -pthread -I. all.cpp")

// Simulator returns the path of the program. It builds that unless the cache has one from the same sources and
// Verilator. Of several processes that need it at once, one builds and the others wait.
func (s *Sources) Simulator(ctx context.Context, execute Execute) (string, error) {
	folder, err := cacheFolder()
	if err != nil {
		return "", err
	}
	program := filepath.Join(folder, "ri5cy-"+s.digest()+".exe")
	if isProgram(program) {
		return program, nil
	}
	lock := flock.New(program + ".lock") // The system frees it if its holder dies.
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	defer func() { _ = lock.Unlock() }() // It has been closed either way.
	if !isProgram(program) {
		err = s.build(ctx, execute, program)
	}
	return program, err
}

func isProgram(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Size() > 0
}

// cacheFolder ignores SMELT_CACHE=off, since a build takes longer than most runs.
func cacheFolder() (string, error) {
	cache, _, err := fileio.CacheFolder()
	if err == nil {
		cache, err = filepath.Abs(filepath.Join(cache, "simulators"))
	}
	if err == nil {
		err = os.MkdirAll(cache, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("there is no folder to keep the RTL simulator in; name one in SMELT_CACHE: %w", err)
	}
	return cache, nil
}

func (s *Sources) digest() string {
	digest := sha256.New()
	digest.Write(fmt.Append(nil, s.version, verilate, compile))
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		digest.Write(fmt.Appendf(nil, "%s %d\n%s", name, len(s.files[name]), s.files[name]))
	}
	return fmt.Sprintf("%.12x", digest.Sum(nil))
}

// build works in a folder beside the program, which gets its name only when it is whole. Verilator's own makefile
// would refuse a path with a space.
func (s *Sources) build(ctx context.Context, execute Execute, program string) (err error) {
	const limit = 20 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	dir := program + ".build"
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	for name, content := range s.files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o666); err != nil {
			return err
		}
	}
	run := func(command ...string) error {
		output, err := execute(ctx, dir, command)
		if err != nil {
			return fmt.Errorf("cannot build the RTL simulator: %s failed (%w)\n%s", command[0], err, lastLines(output))
		}
		return nil
	}
	if err := run(slices.Concat([]string{s.verilator}, verilate)...); err != nil {
		return err
	}
	// As one file they compile in half the time.
	sources, err := fs.Glob(os.DirFS(dir), "*.cpp")
	var all []byte
	for _, name := range append(sources, "verilated.cpp", "verilated_threads.cpp", "verilated_dpi.cpp") {
		all = fmt.Appendf(all, "#include %q\n", name)
	}
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "all.cpp"), all, 0o666)); err != nil {
		return err
	}
	include := path.Join(s.root, "include")
	arguments := []string{"-I" + include, "-I" + include + "/vltstd", "-o", "simulator.exe"}
	if err := run(slices.Concat([]string{s.compiler}, compile, arguments)...); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, "simulator.exe"), program)
}

func lastLines(output string) string {
	const most = 20
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return strings.Join(lines[max(len(lines)-most, 0):], "\n")
}
