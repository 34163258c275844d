package evaluate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/dataset"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/tensor"
)

// Subject is a model that has been compiled for its data.
type Subject struct {
	Path       string
	Deployment *deployer.Deployment
	Data       *dataset.Set
	// states names the output that replaces each input. last is the run before those that are under way.
	states map[string]string
	last   *runner.Result
	image  *runner.Image
}

// Prepare finds the samples for a model, and compiles it for the shapes of the first.
func Prepare(model *deployer.Model, o deployer.Options, data string, reading dataset.Options) (*Subject, error) {
	s := &Subject{Path: model.Path()}
	states, err := ports.ExpandStates(model.Inputs(), o.States)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	s.states, reading.Dims, reading.Fixed = states, o.Dims, map[string]*tensor.Tensor{}
	for name := range states {
		reading.Fixed[name] = &tensor.Tensor{}
	}
	maps.Copy(reading.Fixed, o.Consts)
	reading.Consecutive = len(states) > 0 || len(model.File().Variables) > 0
	if s.Data, err = dataset.Open(data, model.File(), reading); err != nil {
		return nil, err
	}
	if o.Dims, err = s.Data.Dims(); err != nil {
		return nil, err
	}
	maps.Copy(o.Dims, reading.Dims)
	if s.Deployment, err = model.Compile(o); err != nil {
		return nil, err
	}
	s.Data.Quantize(s.Deployment.Inputs)
	_, err = s.inputs(0, true)
	return s, err
}

// hasVariables tells of a state that no output shows, and which so cannot outlive one start of the firmware.
func (s *Subject) hasVariables() bool { return len(s.Deployment.Parsed.Variables) > 0 }

func (s *Subject) hasState() bool { return s.hasVariables() || len(s.states) > 0 }

// resume gives the inputs of a first run the states that the last run left.
func (s *Subject) resume(inputs []*tensor.Tensor) {
	d := s.Deployment
	for i, in := range d.Inputs {
		place := slices.IndexFunc(d.Outputs, func(out ports.Port) bool {
			return in.Role == ports.Counter && out.Role == ports.Counter || in.IsState && out.Name == s.states[in.Name]
		})
		if place >= 0 {
			inputs[ports.FirstSlot(d.Inputs, i)] = s.last.Outputs[ports.FirstSlot(d.Outputs, place)]
		}
	}
}

// results lists the outputs that are no state, by their places among the ports.
func (s *Subject) results() (places []int) {
	for i, port := range s.Deployment.Outputs {
		if !port.IsState && port.Role != ports.Counter && len(port.Slots) == 1 {
			places = append(places, i)
		}
	}
	return places
}

// inputs returns a tensor for each slot. Only the first run after a reset is given the states.
func (s *Subject) inputs(i int, isFirst bool) (tensors []*tensor.Tensor, err error) {
	sample, err := s.Data.Load(i)
	if err != nil {
		return nil, err
	}
	data := sample.Inputs
	for i := range data {
		if s.Deployment.Inputs[i].IsState {
			data[i].Tensors = nil
		}
	}
	if tensors, _, err = tensorfile.ValuesOf(data).RunTensors(s.Deployment.Inputs, isFirst); err != nil {
		return nil, fmt.Errorf("%s: %w; all samples must have one shape", sample.Origin, err)
	}
	return tensors, nil
}

// bytesPerRun counts the inputs and the outputs.
func (s *Subject) bytesPerRun() (bytes int) {
	for _, slot := range ports.Slots(slices.Concat(s.Deployment.Inputs, s.Deployment.Outputs)) {
		bytes += slot.Type.Bytes(slot.Shape.Size())
	}
	return bytes
}

// span is the samples from first up to end.
type span struct{ first, end int }

// run starts the image once, and returns the result of each sample.
func (s *Subject) run(ctx context.Context, part span, options runner.RunOptions) ([]*runner.Result, error) {
	var all [][]*tensor.Tensor
	for i := part.first; i < part.end && ctx.Err() == nil; i++ {
		inputs, err := s.inputs(i, i == part.first)
		if err != nil {
			return nil, err
		}
		all = append(all, inputs)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if s.hasState() && !s.Data.Begins(part.first) {
		s.resume(all[0])
	}
	start := func(count int) (*runner.Result, error) {
		options.Later = all[1:count]
		return s.image.Run(ctx, all[0], options)
	}
	result, err := start(len(all))
	if err == nil {
		return append([]*runner.Result{result}, result.Later...), nil
	}
	if _, isStatus := errors.AsType[*runner.StatusError](err); !isStatus && len(all) > 1 {
		return nil, fmt.Errorf("%s: on the %d samples from %s: %w", s.Path, len(all), s.Data.Origin(part.first), err)
	}
	// An error code ends the runs, so the shortest start that fails ends with the sample at fault.
	good, bad := 0, len(all)
	for bad-good > 1 && ctx.Err() == nil {
		if _, failure := start((good + bad) / 2); failure != nil {
			bad = (good + bad) / 2
		} else {
			good = (good + bad) / 2
		}
	}
	return nil, fmt.Errorf("%s: on %s: %w", s.Path, s.Data.Origin(part.first+bad-1), err)
}

// output returns an output of a run as the real numbers that it stands for.
func (s *Subject) output(result *runner.Result, place int) []float64 {
	slot := s.Deployment.Outputs[place].Slots[0]
	values := result.Outputs[ports.FirstSlot(s.Deployment.Outputs, place)].Floats()
	for i := 0; slot.Scale != 0 && i < len(values); i++ {
		values[i] = float64(float32(values[i]-float64(slot.ZeroPoint)) * slot.Scale)
	}
	return values
}
