// Package kerneltest runs the random layers of package trials as Go tests.
package kerneltest

import (
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling"
)

// Suite is a test of one or more kernels.
type Suite struct {
	Target   string
	Generate Generator
	// Cases is how many layers go into one image. The long run builds several images.
	Cases int
	// Kernels must each be chosen for some case, as "engine/binding".
	Kernels []string
	// Engine, if set, must get every case.
	Engine string
	// ShareBuffers plans memory as for a real model, and lets layers work in place. It needs Whole.
	ShareBuffers bool
	// Whole is for a list of cases: each runs once, on all of its output and not on a random box.
	Whole bool
	// Exact allows floats no error, though any NaN serves.
	Exact bool
	// Configure, if set, changes the options of each image, and Observe sees what they gave.
	Configure func(*Gen, *deployer.Options)
	Observe   func(*deployer.Deployment)
	// Flags are for the C compiler. If they name a sanitizer, it replaces the usual ones.
	Flags []string
}

// WithScratchpad returns a target that has a scratchpad called L1, and cores that share even the least work.
func WithScratchpad(target *targets.Platform, bytes, cores int, double bool) *targets.Platform {
	changed := *target
	changed.Cores, changed.DefaultCores, changed.LeastWork = cores, 0, 0
	changed.Memories = slices.DeleteFunc(slices.Clone(target.Memories), func(m targets.Memory) bool {
		return m.Role == targets.Scratchpad
	})
	if bytes > 0 {
		changed.Memories = append(changed.Memories, targets.Memory{
			Name: "L1", Role: targets.Scratchpad, Size: targets.Size(bytes), DoubleBuffer: double,
		})
	}
	return &changed
}

// Installed returns a target, or ends the test if this machine lacks its tools.
func Installed(t *testing.T, name string) *targets.Platform {
	t.Helper()
	target, err := builtin.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	if err := runner.Check(target); err != nil {
		testenv.Missing(t, err)
	}
	return target
}

// Run builds the layers into firmware, under strict flags and, for this machine in CI, the sanitizers. Each kernel
// computes a random box in random tiles. It must match the Go evaluation inside the box and write nothing outside it.
func (s Suite) Run(t *testing.T) {
	t.Helper()
	target := Installed(t, s.Target)
	rounds := 1
	if testenv.Full() && !s.Whole {
		rounds = 10
	}
	used := map[string]bool{}
	for round := range rounds {
		seed := rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(t.Name()))), uint64(round))
		g := &Gen{Builder: &layers.Builder{}, Rand: rand.New(seed)}
		if err := layers.Try(func() { s.round(t, target, g, used) }); err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
	}
	if testenv.Full() && s.Target == "generic" && s.Configure == nil {
		s.tiled().Run(t)
		s.onDevice().Run(t)
	}
	for _, kernel := range s.Kernels {
		if !used[kernel] {
			t.Errorf("no case ran on %s", kernel)
		}
	}
}

// tiled returns the same cases for three cores and a small scratchpad.
func (s Suite) tiled() Suite {
	s.Target, s.Kernels, s.Engine, s.Whole, s.ShareBuffers = "scratchpad-sim", nil, "", true, true
	s.Configure = func(_ *Gen, o *deployer.Options) { o.Target = WithScratchpad(o.Target, 2560, 3, true) }
	s.Flags = []string{"-DSMELT_SIM_ORDER=-1"}
	return s
}

// onDevice returns the same cases for the threads of a simulated GPU.
func (s Suite) onDevice() Suite {
	s.Target, s.Kernels, s.Engine, s.Whole, s.ShareBuffers = "cuda-sim", nil, "", true, true
	return s
}

func (s Suite) round(t *testing.T, target *targets.Platform, g *Gen, used map[string]bool) {
	batch := trials.NewBatch()
	for range s.Cases {
		batch.Add(s.Generate, g.Rand).Exact = s.Exact
	}
	cut := batch.Cut
	if s.Whole {
		cut = trials.Uncut
	}
	if s.ShareBuffers {
		cut = nil
	}
	options := deployer.Options{Target: target, Tiling: tiling.Options{Cut: cut}, KeepBuffers: !s.ShareBuffers}
	if s.Configure != nil {
		s.Configure(g, &options)
	}
	d, err := deployer.Deploy(batch.Model(), options)
	g.Check(err)
	if s.Observe != nil {
		s.Observe(d)
	}
	for _, step := range d.Steps {
		used[step.Engine+"/"+step.Kernel] = true
		if len(step.Nodes) == 0 || s.Engine == "" {
			continue
		}
		if trial := batch.Named(step.Nodes[0]); step.Kind == trial.Layer.Op.Kind() && step.Engine != s.Engine {
			t.Errorf("%v ran on %s/%s", trial, step.Engine, step.Kernel)
		}
	}
	sanitize := target.Sanitizes() && testenv.Thorough() &&
		!slices.ContainsFunc(s.Flags, func(flag string) bool { return strings.HasPrefix(flag, "-fsanitize=") })
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{Strict: true, Sanitize: sanitize, Flags: s.Flags})
	g.Check(err)
	defer func() { g.Check(image.Close()) }()
	differences, err := batch.Check(func(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
		result, err := image.Run(t.Context(), inputs, runner.RunOptions{})
		g.Check(err)
		if target.BareMetal() && len(s.Flags) == 0 && result.StackBytes > d.Bounds.Stack {
			t.Errorf("the run took %d bytes of stack, but its bound is %d", result.StackBytes, d.Bounds.Stack)
		}
		return result.Outputs, nil
	})
	g.Check(err)

	for i, difference := range differences {
		if err := errors.Join(difference, batch.Trials[i].CheckFootprint()); err != nil {
			t.Errorf("case %d: %v: %v", i, batch.Trials[i], err)
		}
	}
}
