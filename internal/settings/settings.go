// Package settings checks what a user asks of a compilation, by flags or through the root package, and hands it to the
// deployer.
package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/runner/autotune"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates/emit"
	"github.com/smelt/smelt/tensor"
)

// Settings is smelt.Options, which documents the fields and converts to it, so that the compiler keeps the two alike.
type Settings struct {
	Target                       *targets.Platform
	Name                         string
	Dims, Prefill, Memory        map[string]int
	Consts                       map[string]*tensor.Tensor
	Types                        map[string]tensor.Type
	States                       map[string]string
	Optimize                     string
	Math                         string
	Cores                        int
	ExternalWeights              bool
	WeightsSection, ArenaSection string
	CodeSection                  string
	Board                        string
	NoFPU, StrictAlign           bool
	NoBoard                      bool
	Package                      string
	Autotune                     bool
	TuningCache                  string
}

var identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

// Check finds what is wrong for any model and target. Name and Optimize have no defaults here.
func (s Settings) Check() error {
	const sectionForm = "must have only letters, digits, dots and underscores"
	switch {
	case !targets.IsSectionName(s.WeightsSection):
		return fmt.Errorf("--weights-section %q %s", s.WeightsSection, sectionForm)
	case !targets.IsSectionName(s.ArenaSection):
		return fmt.Errorf("--arena-section %q %s", s.ArenaSection, sectionForm)
	case !targets.IsSectionName(s.CodeSection):
		return fmt.Errorf("--code-section %q %s", s.CodeSection, sectionForm)
	case s.CodeSection != "" && (s.CodeSection == s.WeightsSection || s.CodeSection == s.ArenaSection):
		return fmt.Errorf("--code-section %s also holds data; give the code a section of its own", s.CodeSection)
	case s.Package != "" && !slices.Contains(deployer.Packages(), s.Package):
		return fmt.Errorf("--package must be one of %s, not %q", strings.Join(deployer.Packages(), ", "), s.Package)
	case s.ExternalWeights && s.WeightsSection != "":
		return errors.New("external weights lie in no section; leave out --weights-section or --external-weights")
	case !identifier.MatchString(s.Name):
		return fmt.Errorf("--name %q must be a letter followed by letters, digits and underscores", s.Name)
	case s.Optimize != "speed" && s.Optimize != "ram" && s.Optimize != "flash":
		return fmt.Errorf("--optimize must be speed, ram or flash, not %q", s.Optimize)
	case !slices.Contains([]string{"", "float32", "bfloat16", "int8"}, s.Math):
		return fmt.Errorf("--math must be float32, bfloat16 or int8, not %q", s.Math)
	case s.Cores < 0:
		return fmt.Errorf("--cores must be 1 or more, not %d", s.Cores)
	}
	return s.checkMaps()
}

func (s Settings) checkMaps() error {
	for name, extent := range s.Dims {
		if extent < 0 || extent > tensor.MaxElements {
			return fmt.Errorf("--dim %s=%d must be from 0 to %d", name, extent, tensor.MaxElements)
		}
	}
	for name, extent := range s.Prefill {
		if extent < 1 || extent > tensor.MaxElements {
			return fmt.Errorf("--prefill %s=%d must be from 1 to %d", name, extent, tensor.MaxElements)
		}
	}
	for name, capacity := range s.Memory {
		if capacity <= 0 {
			return fmt.Errorf("--memory %s=%d: a capacity must be more than 0", name, capacity)
		}
	}
	for name, value := range s.Consts {
		if value == nil {
			return fmt.Errorf("--const %s has no value", name)
		}
	}
	return nil
}

// Resolve fills in the defaults, and checks. Tuning ends with the context.
func (s Settings) Resolve(ctx context.Context) (o deployer.Options, err error) {
	s.Name, s.Optimize = cmp.Or(s.Name, "net"), cmp.Or(s.Optimize, "speed")
	if err := s.settleTarget(); err != nil {
		return o, err
	}
	if s.CodeSection != "" && s.Target.HasDevice() {
		return o, fmt.Errorf("target %s runs its kernels on a device; leave out --code-section", s.Target.Name)
	}
	o = deployer.Options{
		Target: s.Target, Name: s.Name, Dims: s.Dims, Memory: s.Memory, Consts: s.Consts, Types: s.Types,
		Prefill: s.Prefill, States: s.States, Optimize: s.Optimize, Cores: s.Cores, Board: s.Board,
		Placement: emit.Placement{
			ExternalWeights: s.ExternalWeights, WeightsSection: s.WeightsSection, ArenaSection: s.ArenaSection,
			CodeSection: s.CodeSection,
		},
	}
	if s.Autotune {
		o.Tune = func(model *deployer.Model, options deployer.Options) (*deployer.Deployment, error) {
			return autotune.Compile(ctx, model, options, s.TuningCache)
		}
	}
	return o, cmp.Or(s.Check(), s.Target.CheckCores(s.Cores))
}
