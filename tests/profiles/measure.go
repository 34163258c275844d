package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/quantize"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/probe"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

var corpora = []string{"exported", "workloads", "wild"}

const (
	calibrationFile = "calibration.npz"
	quantizedSuffix = "+quantize"
)

// subject is a model of a corpus, as it is given or quantised with the command's defaults.
type subject struct {
	tensorfile.CaseFolder
	name string
}

// subjects lists the models. The workloads are meant to be quantised; the wild ones are taken in both forms.
func subjects() (all []subject, _ error) {
	for _, corpus := range corpora {
		dir, err := testenv.FindCorpus(corpus)
		if err != nil {
			return nil, err
		}
		folders, _, err := tensorfile.FindCases(dir)
		if err != nil {
			return nil, err
		}
		for _, folder := range folders {
			name := corpus + "/" + filepath.Base(folder.Dir)
			if corpus != "workloads" {
				all = append(all, subject{folder, name})
			}
			if _, err := os.Stat(filepath.Join(folder.Dir, calibrationFile)); err == nil {
				all = append(all, subject{folder, name + quantizedSuffix})
			}
		}
	}
	return all, nil
}

// selection is what to profile.
type selection struct {
	models, targets *regexp.Regexp
	keep            string
}

func (s selection) profile(ctx context.Context, report func(profile)) error {
	all, err := subjects()
	if err != nil {
		return err
	}
	for _, m := range all {
		if !s.models.MatchString(m.name) {
			continue
		}
		model, err := m.load(ctx, s.keep)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		for _, target := range []string{targets.CortexM4, targets.CortexM55} {
			if !s.targets.MatchString(target) {
				continue
			}
			p, err := m.profile(ctx, model, target)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", m.name, target, err)
			}
			report(p)
		}
	}
	return nil
}

func (m subject) load(ctx context.Context, keep string) (*deployer.Model, error) {
	if !strings.HasSuffix(m.name, quantizedSuffix) {
		return deployer.Load(m.Model)
	}
	kept := filepath.Join(keep, filepath.Base(m.Dir)+".onnx")
	if _, err := os.Stat(kept); keep != "" && err == nil {
		return deployer.Load(kept)
	}
	model, err := onnx.ReadModel(m.Model)
	if err != nil {
		return nil, err
	}
	samples, _, err := quantize.ReadSamples(filepath.Join(m.Dir, calibrationFile), model, nil)
	if err != nil {
		return nil, err
	}
	result, err := quantize.Quantize(ctx, model, samples, quantize.Options{
		Activations: tensor.Int8, Ranges: quantize.LeastError, BiasCorrection: true, MinSNR: quantize.DefaultMinSNR,
	})
	if err != nil {
		return nil, err
	}
	file, err := onnx.EncodeModel(result.Model)
	if err == nil && keep != "" {
		err = fileio.WriteFile(kept, file)
	}
	if err != nil {
		return nil, err
	}
	return deployer.Decode(file, "")
}

func (m subject) profile(ctx context.Context, model *deployer.Model, targetName string) (profile, error) {
	p := profile{model: m.name, target: targetName}
	target, err := builtin.Lookup(targetName)
	if err != nil {
		return p, err
	} else if err := runner.Check(target); err != nil {
		return p, err
	}
	values, err := tensorfile.ReadValues(m.Sets[0].Inputs, "input", model.Inputs(), nil)
	if err != nil {
		return p, err
	}
	// The capacities are lifted, so that a model that is too large is told from one that is refused.
	const ample = 256 << 20
	d, err := model.Compile(deployer.Options{Target: target, Sample: values.Data})
	if err != nil {
		_, refusal := model.Compile(deployer.Options{
			Target: target, Sample: values.Data, Memory: map[string]int{"ram": ample, "flash": ample},
		})
		return p, refusal
	}
	inputs, _, err := values.Tensors(d.Inputs)
	if err != nil {
		return p, err
	}
	costs, err := probe.Subject{Deployment: d, Inputs: inputs, Options: runner.RunOptions{Repeat: 1}, Estimates: true}.Profile(ctx)
	if err != nil {
		return p, err
	} else if costs.EstimatedCycles == nil {
		return p, fmt.Errorf("cycles cannot be estimated; smelt run --target %s tells why", targetName)
	}
	portable := target.Engines[len(target.Engines)-1].Name
	for i, step := range d.Steps {
		p.steps = append(p.steps, timedStep{step, int(costs.EstimatedCycles[i]), step.Engine == portable})
	}
	return p, nil
}
