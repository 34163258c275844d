package main

import (
	"errors"
	"regexp"
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
)

const (
	mostPortable = 15
	howToRecord  = "if that is intended, run: go run ./tests/profiles -write"
)

func recordedRows(t *testing.T) []row {
	p, err := readPage(testenv.Root())
	if err != nil {
		t.Fatal(err)
	}
	return p.rows
}

func TestProfilesHold(t *testing.T) {
	for _, corpus := range corpora {
		testenv.Corpus(t, corpus)
	}
	s := selection{models: regexp.MustCompile("logmel|detector|dory"), targets: regexp.MustCompile("")}
	if testenv.Full() {
		s.models = s.targets
	}
	recorded := recordedRows(t)
	err := s.profile(t.Context(), func(p profile) {
		now := p.row()
		i := slices.IndexFunc(recorded, now.isOf)
		if i < 0 {
			t.Errorf("%s on %s is not in %s; %s", now.model, now.target, pageFile, howToRecord)
			return
		}
		if before := recorded[i]; now.worst > max(mostPortable, before.worst+1) || (now.cycles == 0) != (before.cycles == 0) ||
			10*now.cycles > 11*before.cycles {
			t.Errorf("the profile was\n%vand is now\n%s%s", before, p.details(), howToRecord)
		}
	})
	if _, missing := errors.AsType[*runner.MissingError](err); missing {
		testenv.Missing(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func TestRowsAddUpEachKernelAndReadBack(t *testing.T) {
	step := func(engine, kernel string, cycles int) timedStep {
		return timedStep{deployer.Step{Engine: engine, Kernel: kernel}, cycles, engine == "generic"}
	}
	p := profile{"a/b", "core", []timedStep{
		step("generic", "pad", 1500), step("dsp", "conv", 6500), step("generic", "reduce", 1000), step("generic", "reduce", 1000),
	}}
	for want, r := range map[string]row{
		"| a/b | core | 10,000 | 35.0% | reduce | 20.0% |\n": p.row(),
		"| a/b | core | does not fit | | | |\n":              profile{model: "a/b", target: "core"}.row(),
	} {
		if read, err := parseRow(want); r.String() != want || err != nil || read.String() != want {
			t.Errorf("got %q, which reads back as %q (%v); want %q", r, read, err, want)
		}
	}
}
