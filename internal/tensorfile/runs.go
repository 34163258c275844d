package tensorfile

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// Run is the data of one of some consecutive runs. A port for which the file has no array has no tensors.
type Run struct{ Inputs, Outputs Values }

// ReadRuns reads an archive of input_K and output_K, or of the ports' names. The first axis counts the runs after one
// reset.
func ReadRuns(path string, inputs, outputs []ports.Port, consts map[string]*tensor.Tensor) ([]Run, error) {
	arrays, err := readArchive(path)
	if err != nil {
		return nil, FileError(path, err)
	}
	if len(arrays) == 0 || len(arrays[0].Tensors[0].Shape) == 0 || arrays[0].Tensors[0].Shape[0] == 0 {
		return nil, fmt.Errorf("%s has no runs; the first axis of input_K and output_K counts them", path)
	}
	const mostRuns = 1 << 20
	count := arrays[0].Tensors[0].Shape[0]
	if count*(len(inputs)+len(outputs)) > mostRuns {
		return nil, fmt.Errorf("%s has too many runs: the limit is %d, times inputs and outputs; split it", path, mostRuns)
	}
	runs := make([]Run, count)
	for i := range runs {
		runs[i] = Run{emptyValues(inputs, path), emptyValues(outputs, path)}
	}
	// Keras calls a first input input_1, so numbers count only if all arrays have one that fits.
	isNumbered := !slices.ContainsFunc(arrays, func(a ports.Data) bool {
		return placeOf(a.Name, "input_", inputs, true) == none && placeOf(a.Name, "output_", outputs, true) == none
	})
	for _, a := range arrays {
		input, output := placeOf(a.Name, "input_", inputs, isNumbered), placeOf(a.Name, "output_", outputs, isNumbered)
		all := a.Tensors[0]
		if input == none && output == none {
			return nil, fmt.Errorf("%s has an array %q; number all as input_K and output_K, or name all as the model's "+
				"inputs, %s, and its outputs, %s", path, a.Name, listNames(inputs), listNames(outputs))
		}
		if len(all.Shape) == 0 || all.Shape[0] != count {
			return nil, fmt.Errorf("%s: %s is %v, but its first axis must count %d runs, as that of %s does",
				path, a.Name, all, count, arrays[0].Name)
		}
		for i, run := range runs {
			row := tensor.Contiguous(all.Shape[1:])
			row.Offset = i * row.Shape.Size()
			if input != none {
				run.Inputs.Data[input].Tensors = []*tensor.Tensor{all.Select(row)}
			} else {
				run.Outputs.Data[output].Tensors = []*tensor.Tensor{all.Select(row)}
			}
		}
	}
	for i, port := range inputs {
		for k := 0; consts[port.Name] != nil && k < count; k++ {
			runs[k].Inputs.Data[i].Tensors = []*tensor.Tensor{consts[port.Name]}
		}
	}
	return runs, nil
}

func placeOf(name, prefix string, among []ports.Port, isNumbered bool) int {
	if !isNumbered {
		return slices.IndexFunc(among, func(p ports.Port) bool { return p.Name == name })
	}
	if number, _ := numberOf(name, prefix, ""); number < len(among) {
		return number
	}
	return none
}

func emptyValues(of []ports.Port, source string) Values {
	v := ValuesOf(make([]ports.Data, len(of)))
	for i, port := range of {
		v.Data[i].Name, v.sources[i] = port.Name, source
	}
	return v
}

// RunTensors is Tensors for a Run. The first run starts a state that has no data at its zero, and the others have nil
// for each state, since they keep it.
func (v Values) RunTensors(inputs []ports.Port, isFirst bool) ([]*tensor.Tensor, []string, error) {
	v.Data = slices.Clone(v.Data)
	for i, given := range v.Data {
		if port := inputs[i]; port.IsState && (given.Tensors == nil || !isFirst) {
			v.Data[i].Tensors = []*tensor.Tensor{afterReset(port)}
		} else if given.Tensors == nil {
			return nil, nil, fmt.Errorf("%s has no input_%d, for %q; only an input of --state or --const may be left out",
				v.sources[i], i, port.Name)
		}
	}
	tensors, notices, err := v.Tensors(inputs)
	for i, port := range inputs {
		if err == nil && !isFirst && (port.IsState || port.Role == ports.Counter) {
			tensors[len(ports.Slots(inputs[:i]))] = nil
		}
	}
	return tensors, notices, err
}

func afterReset(port ports.Port) *tensor.Tensor {
	slot := port.Slots[0]
	if port.Role == ports.Cache {
		return tensor.New(slot.Type, slot.Shape.With(port.Axis, 0))
	}
	t := tensor.New(slot.Type, slot.Shape)
	for done := 0; len(port.Zero) > 0 && done < len(t.Data); {
		done += copy(t.Data[done:], port.Zero)
	}
	return t
}
