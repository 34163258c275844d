package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets/builtin"
)

const howToRecord = "if that is intended, run: go run ./tests/benchmark -write"

// grown lists the figures of a count that are more than 1% above the recorded ones.
func grown(now, before count) []string {
	var faults []string
	for _, figure := range []struct {
		name        string
		now, before int
	}{
		{"instructions", now.instructions, before.instructions},
		{"estimated cycles", now.cycles, before.cycles},
		{"estimated cycles with 64-bit flash", now.dualBankCycles, before.dualBankCycles},
		{"RAM", now.ram, before.ram},
		{"flash", now.flash, before.flash},
	} {
		if 100*figure.now > 101*figure.before {
			faults = append(faults, fmt.Sprintf("%s grew from %d to %d", figure.name, figure.before, figure.now))
		}
	}
	return faults
}

func TestGrown(t *testing.T) {
	got := grown(count{instructions: 1011, ram: 1010, flash: 5}, count{instructions: 1000, ram: 1000, flash: 1000})
	if want := "[instructions grew from 1000 to 1011]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCountsHold(t *testing.T) {
	for _, suite := range suites {
		t.Run(suite.name, func(t *testing.T) {
			s := selection{suites: []string{suite.name}, optimize: "speed", seeds: 5}
			if testenv.Full() {
				s.seeds = recordedSeeds
			} else if suite.name == "int16" || suite.name == "flash" {
				t.Skip("its models are slow to make or to run, and are left to the long run")
			}
			if suite.models != nil {
				testenv.Corpus(t, "mlperf-tiny")
			}
			counts, err := s.measure(t.Context())
			if _, missing := errors.AsType[*runner.MissingError](err); missing {
				testenv.Missing(t, err)
			} else if err != nil {
				t.Fatal(err)
			}
			for _, c := range counts {
				before, _ := c.among(recorded)
				if faults := grown(c, before); len(faults) > 0 {
					t.Errorf("%s on %s: %s; %s", c.model, c.target, strings.Join(faults, ", "), howToRecord)
				}
			}
		})
	}
}

func TestDocsShowRecordedCounts(t *testing.T) {
	files, err := documents(testenv.Root(), recorded)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join(testenv.Root(), name)); err != nil || string(got) != want {
			t.Errorf("%s does not show the recorded counts (%v); %s", name, err, howToRecord)
		}
	}
}

func TestTablesCompareLikeWithLike(t *testing.T) {
	other, _ := count{model: "kws_int8", target: "cortex-m4"}.among(peer)
	ours := other
	ours.cycles, ours.dualBankCycles, ours.ram = siliconRecords["kws_int8"].cycles/2, other.dualBankCycles/3, other.ram/2
	small := ours
	small.model, small.cycles, small.ram = "kws_int8+ram", ours.cycles*11/10, other.ram/4
	var got string
	for _, table := range tables {
		got += table.markdown([]count{ours, small})
	}
	for _, want := range []string{
		"| cortex-m4 | kws_int8 | 2,591,233 | 21.6 | 5,182,466 | STMicroelectronics, v1.2 | 2.00 |\n",
		"| cortex-m4, 64-bit flash | kws_int8 | 3,067,366 | 1.15 | 9,202,098 | 3.00 |\n",
		"| cortex-m4 | 1 | 3.47 | 0.50 | 1.00 |\n",
		"| cortex-m4 | kws_int8 | 5,906 | 0.25 | 2,850,356 | 1.10 |\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got\n%s\nwhich lacks\n%s", got, want)
		}
	}
}

// BenchmarkGenerate times all of compiling vww_int8, from its file to the text of the sources.
func BenchmarkGenerate(b *testing.B) {
	path := testenv.Corpus(b, "mlperf-tiny", "vww_int8", "model.onnx")
	target, err := builtin.Lookup("cortex-m4")
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		model, err := deployer.Load(path)
		if err == nil {
			_, err = model.Compile(deployer.Options{Target: target})
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
