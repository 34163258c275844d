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

	"golang.org/x/sync/errgroup"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/targets/builtin"
)

// suite is a set of models that are averaged together.
type suite struct {
	name string
	// models are folders of the corpus, perhaps with ramSuffix, or made from them if they have int16Suffix.
	// The untidy suite has none.
	models  []string
	targets []string
	// floors has, for a target, the instructions a MAC that its multiply-adds alone take.
	floors map[string]float64
}

var integerFloors = map[string]float64{
	"cortex-m4": 1.0 / 2, "cortex-m7": 1.0 / 2, "cortex-m55": 1.0 / 16, "rv32": 2, "cortex-m0": 2,
}

// ramSuffix marks a model that is always compiled with --optimize ram.
const ramSuffix = "+ram"

var suites = []suite{
	{
		"int8", []string{"ad_int8", "kws_int8", "ic_int8", "vww_int8", "sww_int8"},
		[]string{"cortex-m4", "cortex-m55", "rv32", "cortex-m0"}, integerFloors,
	},
	{
		"float", []string{"ad_f32", "ic_f32", "vww_f32"},
		[]string{"cortex-m4", "cortex-m55"}, map[string]float64{"cortex-m4": 2, "cortex-m7": 2, "cortex-m55": 1.0 / 4},
	},
	{
		"int16", []string{"ad_int16", "ic_int16", "vww_int16"},
		[]string{"cortex-m4", "cortex-m55"}, map[string]float64{"cortex-m4": 0.5, "cortex-m7": 0.5, "cortex-m55": 1.0 / 8},
	},
	{
		"ram", []string{"ad_int8+ram", "kws_int8+ram", "ic_int8+ram", "vww_int8+ram", "sww_int8+ram"},
		[]string{"cortex-m4", "cortex-m55"}, integerFloors,
	},
	{"untidy", nil, []string{"cortex-m4", "cortex-m55"}, integerFloors},
}

func (s suite) has(c count) bool {
	return slices.Contains(s.models, c.model) || s.models == nil && strings.HasPrefix(c.model, untidyPrefix)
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
		if s.keep, err = os.MkdirTemp("", "smelt-untidy-"); err != nil {
			return nil, err
		}
		defer os.RemoveAll(s.keep)
	}
	var counts []count
	for _, suite := range suites {
		if !slices.Contains(s.suites, suite.name) {
			continue
		}
		dirs, err := s.folders(ctx, suite)
		if err != nil {
			return nil, err
		}
		targets := s.targets
		if len(targets) == 0 {
			targets = suite.targets
		}
		measured := make([]count, len(targets)*len(dirs))
		err = inParallel(ctx, len(measured), func(i int) (err error) {
			s, suffix := s, ""
			if suite.models != nil && strings.HasSuffix(suite.models[i%len(dirs)], ramSuffix) {
				s.optimize, suffix = "ram", ramSuffix
			}
			measured[i], err = s.measureCase(ctx, dirs[i%len(dirs)], targets[i/len(dirs)])
			measured[i].model += suffix
			return err
		})
		if counts = append(counts, measured...); err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// folders finds or writes the test cases of a suite.
func (s selection) folders(ctx context.Context, suite suite) ([]string, error) {
	dirs := make([]string, cmp.Or(len(suite.models), s.seeds))
	return dirs, inParallel(ctx, len(dirs), func(i int) (err error) {
		if suite.models == nil {
			dirs[i], err = writeUntidy(s.keep, s.firstSeed+uint64(i))
		} else if strings.HasSuffix(suite.models[i], int16Suffix) {
			dirs[i], err = writeInt16(ctx, s.keep, suite.models[i])
		} else {
			dirs[i], err = testenv.FindCorpus("mlperf-tiny", strings.TrimSuffix(suite.models[i], ramSuffix))
		}
		return err
	})
}

func (s selection) measureCase(ctx context.Context, dir, targetName string) (count, error) {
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
	outcome := found[0].Run(ctx, cases.Options{
		Compile: deployer.Options{Target: target, Optimize: s.optimize},
		Build:   runner.BuildOptions{KeepObjects: true},
		Observe: func(d *deployer.Deployment, image *runner.Image, result *runner.Result) error {
			if c.instructions > 0 { // the first data set counts
				return nil
			}
			for _, step := range d.Steps {
				c.macs += step.MACs
			}
			sizes, err := image.Sizes(ctx)
			c.instructions, c.flash = int(result.Instructions), sizes.FlashBytes
			c.ram = d.ArenaBytes + sizes.StaticBytes + result.StackBytes
			return err
		},
	})
	if outcome.Err != nil {
		return c, fmt.Errorf("%s on %s: %w", c.model, targetName, outcome.Err)
	}
	return c, nil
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
