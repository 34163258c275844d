package command

import (
	"cmp"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
)

type testFlags struct {
	compileFlags
	targets                                  targetList
	filter, shard, junit, expected, baseline string
	cache                                    cacheFlag
	sanitize, update, allowSkips             bool
	jobs                                     int
	threshold, noise                         float64
	timeout                                  timeout
}

func (f *testFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.filter, "filter", "", "run only the cases whose names match this `regexp`")
	flags.StringVar(&f.shard, "shard", "", "run only the Ith of N parts, as `I/N`, counted from 1")
	flags.IntVarP(&f.jobs, "jobs", "j", 0, "run `N` cases at once (default: one for each processor)")
	flags.BoolVar(&f.allowSkips, "allow-skips", false, "do not fail where a --target lacks its tools or its hardware")
	flags.StringVar(&f.junit, "junit", "", "write a JUnit XML report to this `file`")
	flags.StringVar(&f.expected, "expected-failures", "", "a `file` that lists the cases that must fail")
	flags.StringVar(&f.baseline, "baseline", "", "fail where instructions, cycles, RAM or flash have grown since this `file`")
	flags.Float64Var(&f.threshold, "threshold", 1, "the growth that --baseline allows, in `percent`")
	flags.Float64Var(&f.noise, "noise", 0, "the further growth allowed in measured cycles and times, in `percent` "+
		"(default: the target's)")
	flags.BoolVar(&f.update, "update-baseline", false, "record the costs in the --baseline file")
	f.cache.register(command)
	flags.BoolVar(&f.sanitize, "sanitize", false,
		"build with AddressSanitizer and UBSan, as ISO C99 with warnings as errors")
	f.timeout.register(command)
	f.compileFlags.register(command, "host")
	target := flags.Lookup("target")
	target.Value, target.Usage = &f.targets, target.Usage+" (repeatable, or with commas)"
}

// targetList is the value of a --target that may be given several times.
type targetList []string

func (t *targetList) String() string { return strings.Join(*t, ",") }
func (t *targetList) Type() string   { return "names" }

func (t *targetList) Set(text string) error {
	if _, err := os.Stat(text); err == nil {
		*t = append(*t, text)
	} else {
		*t = append(*t, strings.Split(text, ",")...)
	}
	return nil
}

func (f *testFlags) check(command *cobra.Command) error {
	switch changed := command.Flags().Changed; {
	case changed("jobs") && f.jobs < 1:
		return usagef("--jobs must be 1 or more, not %d", f.jobs)
	case f.baseline == "" && (f.update || changed("threshold") || changed("noise") || changed("baseline")):
		return usagef("give the file of recorded costs, as --baseline FILE")
	case f.threshold < 0 || math.IsNaN(f.threshold) || math.IsInf(f.threshold, 0):
		return usagef("--threshold must be a percentage of 0 or more, not %v", f.threshold)
	case !(f.noise >= 0 && f.noise <= 100):
		return usagef("--noise must be a percentage from 0 to 100, not %v", f.noise)
	case f.baseline != "" && f.sanitize:
		return usagef("--sanitize changes the costs, so it cannot go with --baseline")
	}
	f.jobs = cmp.Or(f.jobs, runtime.GOMAXPROCS(0))
	return nil
}

// destinations lists the files that are written. The baseline has been read, unless the run is yet to be planned.
func (f *testFlags) destinations(planned bool) []destination {
	tuning := f.tuning.destination()
	tuning.updated = planned
	all := []destination{{flag: "--junit", path: f.junit}, tuning}
	if f.update {
		return append(all, destination{flag: "--baseline", path: f.baseline, updated: planned})
	}
	return all
}

// selection parses the flags that choose among the cases.
func (f *testFlags) selection(command *cobra.Command) (*regexp.Regexp, cases.Shard, error) {
	var shard cases.Shard
	filter, err := regexp.Compile(f.filter)
	if err != nil {
		return nil, shard, usagef("--filter: %w", err)
	}
	if command.Flags().Changed("shard") {
		index, count, _ := strings.Cut(f.shard, "/")
		shard.Index, _ = strconv.Atoi(index)
		if shard.Count, err = strconv.Atoi(count); err != nil || shard.Index < 1 || shard.Index > shard.Count {
			return nil, shard, usagef("--shard must be I/N with I from 1 to N, such as 2/4, not %q", f.shard)
		}
	}
	return filter, shard, nil
}

// optionsByTarget returns the options of each target, whose names differ.
func (f *testFlags) optionsByTarget(command *cobra.Command) ([]cases.Options, error) {
	if len(f.targets) == 0 {
		f.targets = targetList{f.target}
	}
	var all []cases.Options
	for i, target := range f.targets {
		if slices.Contains(f.targets[:i], target) {
			continue
		}
		f.target = target
		compile, err := f.options(command)
		if err != nil {
			return nil, err
		}
		name := compile.Target.Name
		if slices.ContainsFunc(all, func(o cases.Options) bool { return o.Compile.Target.Name == name }) {
			return nil, usagef("two of the targets are called %s; leave one out, or give it another name", name)
		} else if f.sanitize && !compile.Target.Sanitizes() {
			return nil, usagef("--sanitize needs a target that runs on this machine, not %s", name)
		}
		measure, noise := f.baseline != "", compile.Target.Board.Noise
		if command.Flags().Changed("noise") {
			noise = f.noise
		}
		all = append(all, cases.Options{
			Compile: compile, Measure: measure, Noise: noise,
			Build: runner.BuildOptions{Sanitize: f.sanitize, Strict: f.sanitize, KeepObjects: measure},
			Run:   runner.RunOptions{Timeout: time.Duration(f.timeout)},
		})
	}
	return all, nil
}
