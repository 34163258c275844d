package command

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/settings"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// compileFlags are the flags of every command that compiles a model.
type compileFlags struct {
	given                  settings.Settings
	target                 string
	dims, consts, memories []string
	states, types, prefill []string
	tuning                 tuningFlags
}

func (f *compileFlags) register(command *cobra.Command, defaultTarget string) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.target, "target", defaultTarget, "a `name` from 'smelt targets', or a folder with a target.yaml")
	flags.StringVar(&f.given.Board, "board", "",
		"take the target, RAM and flash of a `chip` from 'smelt targets --boards'")
	flags.BoolVar(&f.given.NoFPU, "no-fpu", false, "use no FPU or Helium instruction, as for -mfloat-abi=soft")
	flags.BoolVar(&f.given.StrictAlign, "strict-align", false, "make no unaligned access, as for -mno-unaligned-access")
	flags.StringArrayVar(&f.dims, "dim", nil, "fix a symbolic dimension, as `NAME=N` (repeatable)")
	flags.StringArrayVar(&f.consts, "const", nil, "fix an input to an .npy or .pb file, as `INPUT=FILE` (repeatable)")
	flags.StringArrayVar(&f.types, "type", nil, "declare an input of a Deeploy model, as `INPUT=int8` (repeatable)")
	flags.StringArrayVar(&f.memories, "memory", nil, "set a capacity, as `LEVEL=SIZE`, such as ram=64K (repeatable)")
	flags.StringVar(&f.given.Optimize, "optimize", "speed", "what to favour: `speed|ram|flash`")
	flags.StringVar(&f.given.Math, "math", "float32",
		"the precision of the operands of float products on a CPU: `float32|bfloat16|int8`")
	flags.IntVar(&f.given.Cores, "cores", 0, "use `N` cores (default: one of a CPU, and all of a manycore)")
	flags.StringArrayVar(&f.states, "state", nil,
		"keep an input in the arena and update it from an output, as `IN=OUT` or past.*=present.* (repeatable)")
	flags.StringArrayVar(&f.prefill, "prefill", nil,
		"add NAME_prefill_run, which feeds the states a chunk of a prompt, as `DIM=N`, such as sequence_length=64")
	flags.StringVar(&f.given.Name, "name", "net", "the `prefix` of the generated files and symbols")
	flags.BoolVar(&f.given.ExternalWeights, "external-weights", false,
		"keep the weights in one checksummed blob, outside the code")
	flags.StringVar(&f.given.WeightsSection, "weights-section", "", "put the weights in this linker `section`")
	flags.StringVar(&f.given.ArenaSection, "arena-section", "",
		"define the arena, as NAME_arena, in this linker `section`")
	flags.StringVar(&f.given.CodeSection, "code-section", "", "put the kernels in this linker `section`")
	f.tuning.register(command)
}

// options serves the commands that go on to build or examine the model.
func (f *compileFlags) options(command *cobra.Command) (deployer.Options, error) {
	s, err := f.settings(command)
	if err != nil {
		return deployer.Options{}, err
	}
	o, err := s.Resolve(command.Context())
	if tune := o.Tune; tune != nil {
		o.Tune = func(model *deployer.Model, options deployer.Options) (*deployer.Deployment, error) {
			if err := f.tuning.checkCache(); err != nil {
				return nil, err
			}
			return tune(model, options)
		}
	}
	return o, err
}

func (f *compileFlags) settings(command *cobra.Command) (o settings.Settings, err error) {
	o = f.given
	if err := o.Check(); err != nil {
		return o, usageError{err}
	}
	if o.Cores == 0 && command.Flags().Changed("cores") {
		return o, usagef("--cores must be 1 or more, not 0")
	}
	if o.Dims, err = assignments("--dim", "NAME=N", f.dims, strings.LastIndex, parseExtent); err != nil {
		return o, err
	}
	if o.Prefill, err = assignments("--prefill", "DIM=N", f.prefill, strings.LastIndex, parseExtent); err != nil {
		return o, err
	}
	if o.Types, err = assignments("--type", "INPUT=TYPE", f.types, strings.LastIndex, tensor.ParseType); err != nil {
		return o, err
	}
	if o.Memory, err = assignments("--memory", "LEVEL=SIZE", f.memories, strings.Index, parseCapacity); err != nil {
		return o, err
	}
	if o.States, err = assignments("--state", "IN=OUT", f.states, strings.Index, verbatim); err != nil {
		return o, err
	}
	if o.Board != "" {
		board, err := builtin.LookupBoard(o.Board)
		if err != nil {
			return o, usageError{err}
		} else if !command.Flags().Changed("target") {
			f.target = board.Target
		}
	}
	if o.Target, err = lookup(f.target); err != nil {
		return o, err
	}
	keepTools(o.Target)
	if err := o.Target.CheckCores(o.Cores); err != nil {
		return o, err
	}
	if o.Autotune, o.TuningCache, err = f.tuning.settings(); err != nil {
		return o, err
	}
	o.Consts, err = readConsts(f.consts)
	return o, err
}

// assignments parses the values of a repeated flag of the form KEY=VALUE. find chooses among several equals signs.
func assignments[V any](
	flag, form string, texts []string, find func(s, sign string) int, parse func(string) (V, error),
) (map[string]V, error) {
	values := map[string]V{}
	for _, text := range texts {
		sign := find(text, "=")
		if sign < 1 || sign == len(text)-1 {
			return nil, usagef("%s %q must have the form %s", flag, text, form)
		}
		key := text[:sign]
		if _, twice := values[key]; twice {
			return nil, usagef("%s gives %q twice", flag, key)
		}
		value, err := parse(text[sign+1:])
		if err != nil {
			return nil, usagef("%s %s: %w", flag, text, err)
		}
		values[key] = value
	}
	return values, nil
}

func verbatim(text string) (string, error) { return text, nil }

func parseExtent(text string) (int, error) {
	extent, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number from 0 to %d", text, tensor.MaxElements)
	}
	return int(extent), nil
}

func parseCapacity(text string) (int, error) {
	size, err := targets.ParseSize(text)
	if err == nil && size == 0 {
		err = errors.New("a capacity must be more than 0")
	}
	return int(size), err
}

// timeout is a duration that may also be given as a bare number of seconds.
type timeout time.Duration

func (t *timeout) register(command *cobra.Command) {
	*t = timeout(runner.DefaultTimeout)
	command.Flags().Var(t, "timeout", "how long the firmware may run, such as 30s or 10m")
}

func (t *timeout) String() string { return time.Duration(*t).String() }
func (t *timeout) Type() string   { return "duration" }

func (t *timeout) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return errors.New("write a time of more than 0, such as 30s or 10m")
	}
	*t = timeout(duration)
	return nil
}
