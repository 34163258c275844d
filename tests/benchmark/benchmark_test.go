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
			} else if suite.name == "int16" {
				t.Skip("its models are quantised first, which is left to the long run")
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

func TestTable(t *testing.T) {
	other, _ := count{model: "ad_int8", target: "rv32"}.among(peer)
	ours := count{"ad_int8", "rv32", 100_000, other.instructions / 4, other.ram / 2, other.flash}
	want := "| rv32 | ad_int8 | 620,302 | 6.20 | 2.00 | 4.00 | 1,396 | 0.50 | 305,343 | 1.00 |\n"
	if got := suites[0].table([]count{ours}, false); !strings.Contains(got, want) {
		t.Errorf("got\n%s\nwhich lacks\n%s", got, want)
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
