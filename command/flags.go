package command

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/templates/emit"
	"github.com/smelt/smelt/tensor"
)

// compileFlags are the flags of every command that compiles a model.
type compileFlags struct {
	target, name, optimize string
	dims, consts, memories []string
	states, types          []string
	cores                  int
	placement              placementFlags
	tuning                 tuningFlags
}

func (f *compileFlags) register(command *cobra.Command, defaultTarget string) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.target, "target", defaultTarget, "a `name` from 'smelt targets', or a folder with a target.yaml")
	flags.StringArrayVar(&f.dims, "dim", nil, "fix a symbolic dimension, as `NAME=N` (repeatable)")
	flags.StringArrayVar(&f.consts, "const", nil, "fix an input to an .npy or .pb file, as `INPUT=FILE` (repeatable)")
	flags.StringArrayVar(&f.types, "type", nil, "declare an input of a Deeploy model, as `INPUT=int8` (repeatable)")
	flags.StringArrayVar(&f.memories, "memory", nil, "set a capacity, as `LEVEL=SIZE`, such as ram=64K (repeatable)")
	flags.StringVar(&f.optimize, "optimize", "speed", "what to favour: `speed|ram`")
	flags.IntVar(&f.cores, "cores", 0, "use `N` cores (default: one of a CPU, and all of a manycore)")
	flags.StringArrayVar(&f.states, "state", nil,
		"keep an input in the arena and update it from an output, as `IN=OUT` or past.*=present.* (repeatable)")
	flags.StringVar(&f.name, "name", "net", "the `prefix` of the generated files and symbols")
	f.placement.register(command)
	f.tuning.register(command)
}

var identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

func (f *compileFlags) options(command *cobra.Command) (o deployer.Options, err error) {
	o = deployer.Options{Name: f.name, Optimize: f.optimize, Cores: f.cores, Placement: emit.Placement(f.placement)}
	if err := f.placement.check(); err != nil {
		return o, err
	}
	switch {
	case !identifier.MatchString(f.name):
		return o, usagef("--name %q must be a letter followed by letters, digits and underscores", f.name)
	case f.optimize != "speed" && f.optimize != "ram":
		return o, usagef("--optimize must be speed or ram, not %q", f.optimize)
	case f.cores < 1 && command.Flags().Changed("cores"):
		return o, usagef("--cores must be 1 or more, not %d", f.cores)
	}
	if o.Dims, err = assignments("--dim", "NAME=N", f.dims, strings.LastIndex, parseExtent); err != nil {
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
	files, err := assignments("--const", "INPUT=FILE", f.consts, strings.Index, verbatim)
	if err != nil {
		return o, err
	}
	if o.Target, err = lookup(f.target); err != nil {
		return o, err
	}
	keepTools(o.Target)
	if err := o.Target.CheckCores(f.cores); err != nil {
		return o, err
	}
	if o.Tune, err = f.tuning.tuner(command); err != nil {
		return o, err
	}
	o.Consts = map[string]*tensor.Tensor{}
	for _, assignment := range f.consts {
		name, _, _ := strings.Cut(assignment, "=")
		if o.Consts[name], err = tensorfile.ReadTensor(files[name]); err != nil {
			return o, err
		}
	}
	return o, nil
}

func lookup(name string) (*targets.Platform, error) {
	platform, err := builtin.Lookup(name)
	if errors.Is(err, builtin.ErrUnknown) {
		err = usageError{err}
	}
	return platform, err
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
