package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
)

// suite is a set of models that are averaged together.
type suite struct {
	name string
	// models are folders of the corpus, or made from them if they have int16Suffix. The irregular suite has none.
	models, targets []string
	// optimize, if set, is always given, and ends the names of the suite's counts.
	optimize string
}

// rvvTarget has a suite to itself, since its beats are no cycles to set beside those of other cores.
const rvvTarget = "rv32-vector"

var (
	int8Models = []string{"ad_int8", "kws_int8", "ic_int8", "vww_int8", "sww_int8"}
	timedCores = []string{"cortex-m4", "cortex-m55"}

	suites = []suite{
		{"int8", int8Models, []string{"cortex-m4", "cortex-m55", "rv32", "cortex-m0"}, ""},
		{"float", []string{"ad_f32", "ic_f32", "vww_f32"}, timedCores, ""},
		{"int16", []string{"ad_int16", "ic_int16", "vww_int16"}, timedCores, ""},
		{"rvv", int8Models, []string{rvvTarget}, ""},
		{"ram", int8Models, timedCores, "ram"},
		{"flash", int8Models, []string{"cortex-m4"}, "flash"},
		{"irregular", nil, timedCores, ""},
	}
)

// suiteNamed returns the zero suite for an unknown name.
func suiteNamed(name string) suite {
	if i := slices.IndexFunc(suites, func(s suite) bool { return s.name == name }); i >= 0 {
		return suites[i]
	}
	return suite{}
}

func (s suite) suffix() string {
	if s.optimize == "" {
		return ""
	}
	return "+" + s.optimize
}

func (s suite) has(c count) bool {
	if (c.target == rvvTarget) != slices.Contains(s.targets, rvvTarget) {
		return false
	}
	model, ok := strings.CutSuffix(c.model, s.suffix())
	return ok && slices.Contains(s.models, model) || s.models == nil && strings.HasPrefix(model, irregularPrefix)
}

// selection is what to measure. With no targets, each suite is measured on its own.
type selection struct {
	suites, targets []string
	optimize        string
	firstSeed       uint64
	seeds           int
	keep            string
}

// measure runs each model on each target. A wrong output is an error.
func (s selection) measure(ctx context.Context) ([]count, error) {
	if s.keep == "" {
		var err error
		if s.keep, err = os.MkdirTemp("", "smelt-benchmark-"); err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(s.keep) }()
	}
	var jobs []func() (count, error)
	for _, name := range s.suites {
		suite, targets := suiteNamed(name), s.targets
		if len(targets) == 0 {
			targets = suite.targets
		}
		folders := make([]func() (string, error), cmp.Or(len(suite.models), s.seeds))
		for i := range folders {
			folders[i] = sync.OnceValues(func() (string, error) { return s.folder(ctx, suite, i) })
		}
		for _, target := range targets {
			for _, folder := range folders {
				jobs = append(jobs, func() (count, error) {
					dir, err := folder()
					if err != nil {
						return count{}, err
					}
					c, err := measureCase(ctx, dir, target, cmp.Or(suite.optimize, s.optimize))
					c.model += suite.suffix()
					return c, err
				})
			}
		}
	}
	counts := make([]count, len(jobs))
	return counts, inParallel(ctx, len(jobs), func(i int) (err error) {
		counts[i], err = jobs[i]()
		return err
	})
}

// folder finds or writes a test case of a suite.
func (s selection) folder(ctx context.Context, suite suite, i int) (string, error) {
	switch {
	case suite.models == nil:
		return writeIrregular(s.keep, s.firstSeed+uint64(i))
	case strings.HasSuffix(suite.models[i], int16Suffix):
		return writeInt16(ctx, s.keep, suite.models[i])
	}
	return testenv.FindCorpus("mlperf-tiny", suite.models[i])
}

func measureCase(ctx context.Context, dir, targetName, optimize string) (count, error) {
	c := count{model: filepath.Base(dir), target: targetName}
	target, err := builtin.Lookup(targetName)
	if err != nil {
		return c, err
	} else if !target.BareMetal() {
		return c, fmt.Errorf("target %s counts no instructions; choose one that runs on an emulator", targetName)
	}
	found, _, err := cases.Find(dir)
	if err != nil {
		return c, err
	} else if len(found) != 1 {
		return c, fmt.Errorf("%s is not one test case", dir)
	}
	first := found[0]
	first.Sets = first.Sets[:1]
	outcome := first.Run(ctx, cases.Options{
		Compile: deployer.Options{Target: target, Optimize: optimize},
		Build:   runner.BuildOptions{KeepObjects: true},
		Observe: func(d *deployer.Deployment, image *runner.Image, result *runner.Result) error {
			d.Parsed.Graph.Walk(func(l *layers.Layer) { c.macs += l.MACs() })
			sizes, err := image.Sizes(ctx)
			c.instructions, c.flash = int(result.Instructions), sizes.FlashBytes
			c.ram = d.ArenaBytes + sizes.StaticBytes + result.StackBytes
			if err != nil || !runner.EstimatesCycles(target) {
				return err
			}
			return c.estimate(ctx, d, image, first.Sets[0])
		},
	})
	if outcome.Err != nil {
		return c, fmt.Errorf("%s on %s: %w", c.model, targetName, outcome.Err)
	}
	return c, nil
}

// estimate times the target's own flash and, if that has wait states, one of half its width, in a single run.
func (c *count) estimate(ctx context.Context, d *deployer.Deployment, image *runner.Image, set tensorfile.DataSet) error {
	values, err := tensorfile.ReadValues(set.Inputs, "input", d.Inputs, nil)
	if err != nil {
		return err
	}
	inputs, _, err := values.Tensors(d.Inputs)
	if err != nil {
		return err
	}
	timings := []targets.FlashTiming{d.Target.Timing.Flash}
	if dual := timings[0]; dual.WaitStates > 0 {
		dual.Line /= 2
		timings = append(timings, dual)
	}
	estimates, err := image.Estimate(ctx, inputs, runner.EstimateOptions{Timings: timings})
	if err != nil {
		return err
	}
	if c.cycles = int(estimates[0].Cycles); len(estimates) > 1 {
		c.dualBankCycles = int(estimates[1].Cycles)
	}
	return nil
}

// inParallel calls do with 0 to n-1, on all processors, until one call fails.
func inParallel(ctx context.Context, n int, do func(i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range n {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(i)
		})
	}
	return group.Wait()
}
