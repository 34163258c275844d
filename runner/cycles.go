package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/runner/internal/cycles"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Estimate is the cycles of a run and, if asked for, those of each account.
type Estimate = cycles.Estimate

// EstimateOptions steer an estimate of cycles.
type EstimateOptions struct {
	RunOptions
	// Timings are those of the flash for which to estimate. The default is the target's.
	Timings []targets.FlashTiming
	// Accounts may name an array of the firmware, with AccountCount elements. When one of the Untimed functions touches
	// an element, that is charged the cycles since the last time.
	Accounts     string
	AccountCount int
	Untimed      []string
}

// EstimatesCycles reports whether a target has a model of its core, and runs on the emulator that the model needs.
func EstimatesCycles(target *targets.Platform) bool {
	emulator := "qemu-system-arm"
	if target.Timing.Core == targets.RVV {
		emulator = "qemu-system-riscv32"
	}
	return target.Timing.IsModelled() && target.CountsExactly() && len(target.Run.Command) > 0 &&
		target.Run.Serial.Port == "" && strings.HasPrefix(filepath.Base(target.Run.Command[0]), emulator)
}

// EstimateRun gives a result its estimated cycles, if the target has any. Where the means are missing, it returns a notice
// instead. It fails only if ctx ends.
func (im *Image) EstimateRun(ctx context.Context, inputs []*tensor.Tensor, options RunOptions, result *Result,
) (notices []string, err error) {
	const mostInstructions = 2_000_000_000 // minutes of the plugin's time
	if !EstimatesCycles(im.deployment.Target) {
		return nil, nil
	} else if result.Instructions > mostInstructions {
		return []string{"cycles are not estimated: the run has over two billion instructions"}, nil
	}
	estimates, err := im.Estimate(ctx, inputs, EstimateOptions{RunOptions: options})
	if err != nil {
		return []string{"cycles are not estimated: " + err.Error()}, context.Cause(ctx)
	}
	result.EstimatedCycles = estimates[0].Cycles
	return nil, nil
}

// Estimate runs the image under a model of the core. It returns an estimate for each timing of the flash.
func (im *Image) Estimate(ctx context.Context, inputs []*tensor.Tensor, options EstimateOptions) ([]Estimate, error) {
	job, err := im.timingJob(options)
	if err != nil {
		return nil, err
	}
	simulate := func() ([]byte, error) { return im.simulate(ctx, job, inputs, options.RunOptions) }
	var totals []byte
	if im.key == nil {
		totals, err = simulate()
	} else {
		digest := sha256.New()
		digest.Write(fmt.Appendf(slices.Clone(cycles.Plugin), "%v %q", job, im.deployment.Target.Run.Command))
		for _, input := range inputs {
			digest.Write(input.Data)
		}
		totals, _, err = im.cached(fmt.Sprintf("cycles %d %x", cycles.Version, digest.Sum(nil)), simulate)
	}
	if err != nil {
		return nil, err
	}
	return job.Decode(totals)
}

func (im *Image) timingJob(options EstimateOptions) (cycles.Job, error) {
	target := im.deployment.Target
	job := cycles.Job{Core: target.Timing.Core, Timings: options.Timings}
	if !EstimatesCycles(target) {
		return job, fmt.Errorf("target %s has no model of its cycles", target.Name)
	}
	if job.Core == targets.RVV {
		job.RegisterBits = max(target.Vector.RegisterBits, leastRegisterBits)
	}
	if job.Timings == nil {
		job.Timings = []targets.FlashTiming{target.Timing.Flash}
	}
	if i := slices.IndexFunc(target.Memories, func(m targets.Memory) bool { return m.Name == "flash" }); i >= 0 {
		job.Flash = target.Memories[i]
	}
	symbols := symbolsOf(im.path(imageName))
	find := func(name string) (elf.Symbol, error) {
		if i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name }); i >= 0 {
			return symbols[i], nil
		}
		return elf.Symbol{}, fmt.Errorf("the image has no symbol %s", name)
	}
	function, err := find(im.deployment.Name + "_run")
	if job.Start = uint32(function.Value) &^ 1; err != nil || options.Accounts == "" {
		return job, err
	}
	array, err := find(options.Accounts)
	job.Accounts = cycles.Accounts{
		Address: uint32(array.Value), ElementBytes: uint32(int(array.Size) / options.AccountCount),
		Count: uint32(options.AccountCount), Untimed: options.Untimed,
	}
	return job, err
}

// simulate returns the totals that the plugin writes.
func (im *Image) simulate(ctx context.Context, job cycles.Job, inputs []*tensor.Tensor, options RunOptions) ([]byte, error) {
	command, dir, err := im.prepareRun(inputs, 1)
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // Close reports what cannot be removed.
	plugin, err := im.plugin(ctx, command[0], dir)
	if err != nil {
		return nil, err
	}
	encoded, err := im.encode(ctx, job)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(writeProgram(filepath.Join(dir, pluginFile), plugin),
		os.WriteFile(filepath.Join(dir, cycles.JobFile), encoded, 0o666)); err != nil {
		return nil, err
	}
	ctx, cancel := im.limit(ctx, options)
	defer cancel()
	console, err := execute(ctx, dir, nil, slices.Insert(command, 1, "-plugin", "./"+pluginFile))
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, fmt.Errorf("%s failed with the plugin that times it (%w)%s", filepath.Base(command[0]), err, quote(console))
	}
	return fileio.Read(filepath.Join(dir, cycles.TotalsFile), fileio.MaxTextBytes)
}

// leastRegisterBits is the shortest vector register of an application processor with RVV.
const leastRegisterBits = 128

func (im *Image) encode(ctx context.Context, job cycles.Job) ([]byte, error) {
	if job.Core == targets.RVV {
		return job.EncodeRISCV(im.path(imageName))
	}
	listing, err := im.disassemble(ctx, job.Core)
	if err != nil {
		return nil, err
	}
	return job.Encode(listing)
}

func (im *Image) disassemble(ctx context.Context, core string) (string, error) {
	name, err := execute(ctx, "", nil, []string{im.compiler[0], "-print-prog-name=objdump"})
	objdump := locate(strings.TrimSpace(name))
	if err != nil || objdump == "" {
		return "", fmt.Errorf("%s has no objdump", filepath.Base(im.compiler[0]))
	}
	command := []string{objdump, "-d", imageName}
	if core == targets.CortexM55 {
		command = append(command, "-marmv8.1-m.main")
	}
	var listing strings.Builder
	if err := executeInto(ctx, &listing, 0, im.dir, nil, command); err != nil {
		return "", fmt.Errorf("%s failed (%w)%s", objdump, err, quote(listing.String()))
	}
	return listing.String(), nil
}

const pluginFile = "cycles.so"

var (
	// plugins has the built plugin for each emulator.
	plugins      sync.Map
	majorVersion = regexp.MustCompile(`version (\d+)`)
)

// plugin returns the plugin for an emulator. It is built in dir, unless this process or the cache has it.
func (im *Image) plugin(ctx context.Context, emulator, dir string) ([]byte, error) {
	if content, ok := plugins.Load(emulator); ok {
		return content.([]byte), nil
	}
	compiler := locate("cc")
	if compiler == "" {
		return nil, errors.New("that needs cc, a C compiler for this machine, which is not installed")
	}
	banner, err := execute(ctx, "", nil, []string{emulator, "--version"})
	if err != nil {
		return nil, err
	}
	version := 1
	if match := majorVersion.FindStringSubmatch(banner); match != nil {
		if major, _ := strconv.Atoi(match[1]); major >= 9 { // it refuses the first version of the interface
			version = 2
		}
	}
	command := []string{compiler, "-O2", "-shared", "-fPIC", fmt.Sprint("-DPLUGIN_VERSION=", version), "cycles.c", "-o", pluginFile}
	identity, err := identify(command[:1])
	if err != nil {
		return nil, fmt.Errorf("cc does not work: %w", err)
	}
	key := CacheKey(sha256.Sum256(fmt.Appendf(nil, "%q %q %s", identity, command, cycles.Plugin)))
	content, ok := im.options.Cache.Get(key)
	if !ok {
		if err := os.WriteFile(filepath.Join(dir, "cycles.c"), cycles.Plugin, 0o666); err != nil {
			return nil, err
		}
		if output, err := execute(ctx, dir, nil, command); err != nil {
			return nil, fmt.Errorf("cc failed to build the emulator's plugin (%w)%s", err, quote(output))
		}
		if content, err = os.ReadFile(filepath.Join(dir, pluginFile)); err != nil {
			return nil, err
		}
		im.options.Cache.Put(key, content)
	}
	plugins.Store(emulator, content)
	return content, nil
}
