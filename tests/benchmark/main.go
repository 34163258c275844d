// Command benchmark estimates the cycles and counts the instructions, RAM and flash of Smelt's firmware on emulators. It
// prints them as Markdown, beside TensorFlow Lite Micro and the MLPerf Tiny records. docs/performance.md has the method.
//
// It measures the MLPerf Tiny models below SMELT_CORPUS, and generated irregular CNNs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/testing/testenv"
)

func main() {
	var s selection
	suiteList := flag.String("suites", "int8,int16,float,ram,flash,irregular,rvv", "the `suites` to measure")
	targetList := flag.String("targets", "", "the `targets` to measure; by default those of each suite")
	flag.StringVar(&s.optimize, "optimize", "speed", "what to favour: speed, ram or flash")
	flag.Uint64Var(&s.firstSeed, "seed", 0, "the seed of the first irregular model")
	flag.IntVar(&s.seeds, "seeds", recordedSeeds, "how many irregular models to generate")
	flag.StringVar(&s.keep, "keep", "", "a `folder` in which to leave the irregular and int16 models as test cases")
	verbose := flag.Bool("v", false, "print each irregular model, not only their summary")
	write := flag.Bool("write", false, "rewrite the recorded counts, and the tables and the chart of the docs")
	flag.Parse()
	s.suites, s.targets = split(*suiteList), split(*targetList)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, s, *verbose, *write)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "benchmark:", err)
		os.Exit(1)
	}
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func run(ctx context.Context, s selection, verbose, write bool) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("%q is no flag; -help lists them", flag.Arg(0))
	case !slices.Contains([]string{"speed", "ram", "flash"}, s.optimize):
		return fmt.Errorf("-optimize is %q; use speed, ram or flash", s.optimize)
	case s.seeds < 1:
		return errors.New("-seeds must be at least 1")
	case write && (s.optimize != "speed" || s.firstSeed != 0 || s.seeds != recordedSeeds):
		return errors.New("-write records the default settings; leave out -optimize, -seed and -seeds")
	}
	for _, name := range s.suites {
		if suiteNamed(name).name == "" {
			return fmt.Errorf("there is no suite %q; use int8, int16, float, ram, flash or irregular", name)
		}
	}
	counts, err := s.measure(ctx)
	if err != nil {
		return err
	}
	for _, t := range tables {
		t.meansOnly = t.meansOnly && (!verbose || t.suite != "irregular")
		if text := t.markdown(counts); text != "" {
			fmt.Println(text)
		}
	}
	if write {
		return record(testenv.Root(), counts)
	}
	return nil
}
