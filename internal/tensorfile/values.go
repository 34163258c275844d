package tensorfile

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// Values is a value for each of a model's inputs, or for each of its outputs, as read from files.
type Values struct {
	Data    []ports.Data
	Notices []string
	sources []string
	// Loose marks the values whose type is often only NumPy's default.
	Loose []bool
}

// ValuesOf returns the inputs of a run whose files are no longer known.
func ValuesOf(data []ports.Data) Values {
	return Values{
		Data: data, sources: slices.Repeat([]string{"the data"}, len(data)), Loose: slices.Repeat([]bool{true}, len(data)),
	}
}

// ReadInputs reads the inputs of a run. Each source is a folder of input_K.pb, an archive, an .npy or .pb file, or
// NAME=FILE. Inputs that consts fixes need no data.
func ReadInputs(sources []string, inputs []ports.Port, consts map[string]*tensor.Tensor) (Values, error) {
	var arrays []array
	for _, source := range sources {
		port, path, err := splitSource(source, inputs)
		if err != nil {
			return Values{}, err
		}
		keepExpected(path)
		if port == nil {
			more, err := readArrays(path, "input", inputs[min(len(arrays), len(inputs)):])
			if err != nil {
				return Values{}, err
			}
			arrays = append(arrays, more...)
			continue
		}
		if slices.ContainsFunc(arrays, func(a array) bool { return a.Name == port.Name }) {
			return Values{}, fmt.Errorf("%s: input %q is given twice", path, port.Name)
		}
		a, err := readArray(path, port.Container)
		if err != nil {
			return Values{}, err
		}
		a.Name = port.Name
		arrays = append(arrays, a)
	}
	return match(arrays, inputs, consts, "input", strings.Join(sources, ", "))
}

// splitSource recognises NAME=FILE by the model's own names, since both names and paths may hold an equals sign.
func splitSource(source string, inputs []ports.Port) (port *ports.Port, path string, err error) {
	path = source
	if _, err := os.Stat(source); err == nil {
		return nil, path, nil
	}
	for i, input := range inputs {
		if rest, ok := strings.CutPrefix(source, input.Name+"="); ok && len(rest) < len(path) {
			port, path = &inputs[i], rest
		}
	}
	if name, _, named := strings.Cut(source, "="); named && port == nil {
		return nil, "", fmt.Errorf("%s: there is no such file, and the model has no input %q; it has %s",
			source, name, listNames(inputs))
	}
	return port, path, nil
}

func listNames(list []ports.Port) string {
	if len(list) == 0 {
		return "none"
	}
	names := make([]string, len(list))
	for i, port := range list {
		names[i] = fmt.Sprintf("%q", port.Name)
	}
	return strings.Join(names, ", ")
}

// Tensors checks the values against a compiled model's inputs, and returns a tensor for each slot. NumPy's arrays
// are converted to the model's types if that keeps every value, or only rounds floats; the notices tell of rounding.
func (v Values) Tensors(inputs []ports.Port) (tensors []*tensor.Tensor, notices []string, err error) {
	for i, port := range inputs {
		if port.Role == ports.Counter {
			return append(tensors, v.filledPositions(inputs)), notices, nil
		}
		value := v.Data[i]
		given := value.Describe(len(value.Tensors))
		if form := port.Describe(len(port.Slots)); given != form {
			return nil, nil, fmt.Errorf("%s holds %s, but input %q takes %s", v.sources[i], given, port.Name, form)
		}
		for k, slot := range port.Slots {
			t := toCapacity(value.Tensors[k], port)
			converted, exact := AsBFloat16(t, slot.Type), true
			if v.Loose[i] || port.Retyped {
				converted, exact = convert(t, slot.Type)
			}
			rounded := !exact && t.Type.IsFloat() && slot.Type.IsFloat()
			if converted.Type != slot.Type || !exact && !rounded || !t.Shape.Equal(slot.Shape) {
				return nil, nil, fmt.Errorf("%s holds %s, but input %q takes %v%v%s", v.sources[i], t.Describe(),
					port.Name, slot.Type, slot.Shape, quantisationHint(t, slot))
			}
			if rounded {
				notices = append(notices, fmt.Sprintf("%s: input %q is rounded from %v to %v",
					v.sources[i], port.Name, t.Type, slot.Type))
			}
			tensors = append(tensors, converted)
		}
	}
	return tensors, notices, nil
}

func quantisationHint(t *tensor.Tensor, slot ports.Slot) string {
	if !t.Type.IsFloat() || slot.Scale == 0 {
		return ""
	}
	return fmt.Sprintf("; quantise it as round(x / %v) + %d", slot.Scale, slot.ZeroPoint)
}

// convert casts a tensor, and reports whether every value is kept.
func convert(t *tensor.Tensor, to tensor.Type) (converted *tensor.Tensor, exact bool) {
	if t.Type == to {
		return t, true
	}
	converted, exact = tensor.New(to, t.Shape), true
	for i := range t.Size() {
		converted.Set(i, t.At(i))
		exact = exact && converted.At(i).Distance(t.At(i)) == 0
	}
	return converted, exact
}

// AsBFloat16 undoes the habit of old ONNX test vectors, which hold the bits of bfloat16 as uint16.
func AsBFloat16(t *tensor.Tensor, wanted tensor.Type) *tensor.Tensor {
	if t.Type != tensor.Uint16 || wanted != tensor.BFloat16 {
		return t
	}
	return &tensor.Tensor{Type: wanted, Shape: t.Shape, Data: t.Data}
}

// Group gives the tensors of a run, one for each slot, to their ports.
func Group(outputs []ports.Port, tensors []*tensor.Tensor) []ports.Data {
	values := make([]ports.Data, len(outputs))
	for i, port := range outputs {
		values[i] = ports.Data{Name: port.Name, Container: port.Container, Tensors: tensors[:len(port.Slots)]}
		tensors = tensors[len(port.Slots):]
	}
	return filledParts(outputs, values)
}

// RandomInputs returns the same random tensor for each slot every time. Floats lie in [0, 1]. Quantised integers and
// those of up to 8 bits take any value; other integers are 0 or 1, since they are likely to be indices or masks.
func RandomInputs(inputs []ports.Port) []*tensor.Tensor {
	random := rand.New(rand.NewPCG(1, 2))
	var tensors []*tensor.Tensor
	for _, slot := range ports.Slots(inputs) {
		t := tensor.New(slot.Type, slot.Shape)
		anyValue := slot.Type.IsInteger() && (slot.Type.Bits() <= 8 || slot.Scale != 0)
		for i := range t.Size() {
			switch {
			case slot.Type.IsFloat():
				t.SetFloat(i, random.Float64())
			case anyValue:
				t.SetInt(i, random.Int64())
			default:
				t.SetInt(i, random.Int64N(2))
			}
		}
		tensors = append(tensors, t)
	}
	return tensors
}

// ReadValues reads the inputs or the expected outputs of a data set. Kind is "input" or "output".
func ReadValues(path, kind string, wanted []ports.Port, consts map[string]*tensor.Tensor) (Values, error) {
	arrays, err := readArrays(path, kind, wanted)
	if err != nil {
		return Values{}, err
	}
	return match(arrays, wanted, consts, kind, path)
}
