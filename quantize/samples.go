package quantize

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/smelt/smelt/internal/dataset"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// Sample is the inputs of one run.
type Sample struct {
	// Origin names it in errors.
	Origin string
	Inputs []ports.Data
	// Continues says that it is the frame after the sample before, and so gets the state that that one left.
	Continues bool
}

// Given is what the user says of the inputs. Those that are constants or states need no data.
type Given struct {
	Dims   map[string]int
	Consts map[string]*tensor.Tensor
	States map[string]string
	// Reading says how images, WAV files and CSV files become inputs.
	Reading dataset.Options
	// HasSensor says that the scaling is also for an input that is to take a sensor's values.
	HasSensor bool
}

// ReadSamples reads calibration data, and notes its CSV columns or its sample rate in the model's metadata. States are
// zeros. Given may be nil.
func ReadSamples(path string, m *onnx.Model, given *Given) (samples []Sample, notices []string, err error) {
	given = cmp.Or(given, &Given{})
	if err := dataset.CheckDims(m, given.Dims); err != nil {
		return nil, nil, err
	}
	o, inputs := given.Reading, parser.Inputs(m)
	o.Dims, o.Consecutive = given.Dims, len(given.States) > 0
	if o.Fixed, err = given.fixed(m); err != nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(inputs, func(p ports.Port) bool { return o.Fixed[p.Name] == nil }) {
		return nil, nil, errors.New("the model has no inputs to calibrate, but for constants and states; use --weights")
	}
	set, err := dataset.Open(path, m, o)
	if err != nil {
		return nil, nil, err
	}
	for i := range set.Len() {
		s, err := set.Load(i)
		if err != nil {
			return nil, nil, err
		}
		samples = append(samples, Sample{Origin: s.Origin, Inputs: s.Inputs, Continues: !set.Begins(i)})
	}
	if !given.HasSensor {
		err = set.CheckScaled()
	}
	return samples, set.Notices, cmp.Or(err, set.Record(m))
}

// fixed returns the constants, and zeros for the states.
func (g *Given) fixed(m *onnx.Model) (map[string]*tensor.Tensor, error) {
	fixed := map[string]*tensor.Tensor{}
	for _, name := range slices.Sorted(maps.Keys(g.States)) {
		i := slices.IndexFunc(m.Graph.Inputs, func(v onnx.ValueInfo) bool {
			return v.Name == name && v.Type != nil && v.Type.HasShape
		})
		if i < 0 || g.Consts[name] != nil {
			return nil, fmt.Errorf("--state %s=%s: the model has no input %q with a shape and no --const; smelt inspect "+
				"lists its inputs", name, g.States[name], name)
		}
		state, err := dataset.Declare(m.Graph.Inputs[i], g.Dims)
		if err == nil {
			fixed[name], err = state.Zeros()
		}
		if err != nil {
			return nil, fmt.Errorf("--state %s=%s: %w", name, g.States[name], err)
		}
	}
	maps.Copy(fixed, g.Consts)
	return fixed, nil
}
