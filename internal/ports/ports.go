// Package ports describes a model's inputs and outputs, and the data that passes through them.
package ports

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Container says how the tensors of an input or output are wrapped. With neither flag, there is exactly one.
type Container struct {
	Sequence bool
	Optional bool
	// Absent marks an optional that holds nothing, as opposed to an empty sequence.
	Absent bool
	// Labels marks an output that the model declares as strings. Its tensor holds indices into a list of names.
	Labels bool
}

// Port is one input or output of a model.
type Port struct {
	Name string
	Container
	Slots []Slot
	// Retyped says that the slots need not have the type that the model declares, as in Deeploy's dialect.
	Retyped bool
	// Names are the class labels for which the elements of an output stand, if those are strings.
	Names []string
	Growth
	// IsState marks an input that is kept between runs, and the output that replaces it.
	IsState bool
	// Zero is set for a quantised state. Repeated, these bytes are its real zero.
	Zero []byte
	// Requantize is set for an output that is not kept as the model gives it. It turns the one into the other.
	Requantize func(*tensor.Tensor) (*tensor.Tensor, error)
}

// SlotName names one of the port's tensors.
func (p Port) SlotName(element int) string {
	if p.Sequence {
		return fmt.Sprintf("%s[%d]", p.Name, element)
	}
	return p.Name
}

// Variable is a state that is no port: a caller neither writes nor reads it.
type Variable struct {
	Name string
	// Initial is its value after a reset.
	Initial *tensor.Tensor
}

// Pattern returns bytes that give the initial value if they are repeated: one element, where all are alike.
func (v Variable) Pattern() []byte {
	data, size := v.Initial.Data, v.Initial.Type.Bytes(1)
	if len(data) > size && slices.Equal(data[size:], data[:len(data)-size]) {
		return data[:size]
	}
	return data
}

// Growth says how a port takes part in caches that grow from run to run, inside buffers of a fixed capacity.
type Growth struct {
	Role Role
	// Axis has that capacity, in a Cache or a Mask.
	Axis int
}

// Role is 0 for a port that does not grow.
type Role int

const (
	// Cache is a state of which only the first positions are filled.
	Cache Role = iota + 1
	// Mask is an input that is read as far as the caches are filled after the run.
	Mask
	// Counter is the state that counts those positions. The model does not have it; it is the last port.
	Counter
)

// Slot is one tensor of a port. The generated interface numbers the slots of all ports in order.
type Slot struct {
	Type tensor.Type
	// Shape is an upper bound if Dynamic is set; net_output_dim then gives the extents of each run.
	Shape   tensor.Shape
	Dynamic bool
	// Scale and ZeroPoint give the real value of a quantised element. Scale is 0 for other tensors.
	Scale     float32
	ZeroPoint int
}

// Data is the value of one port. Name is empty where a file gives none.
type Data struct {
	Name string
	Container
	Tensors []*tensor.Tensor
	// Names is set if the file holds strings, for which the elements stand.
	Names []string
}

// IsMissing reports whether a plain tensor has no value.
func (d Data) IsMissing() bool { return d.Tensors == nil && d.Container == Container{} }

// Relabel makes the elements indices into other names. One that those lack becomes -1.
func (d *Data) Relabel(names []string) {
	if d.Names == nil {
		return
	}
	places := map[string]int64{}
	for i, name := range slices.Backward(names) {
		places[name] = int64(i) + 1
	}
	for _, t := range d.Tensors {
		for i := range t.Size() {
			t.SetInt(i, places[d.Names[t.Int(i)]]-1)
		}
	}
	d.Names = nil
}

// Slots lists the slots of the ports, in the order of the generated interface.
func Slots(ports []Port) []Slot {
	var slots []Slot
	for _, port := range ports {
		slots = append(slots, port.Slots...)
	}
	return slots
}

// FirstSlot is the index, in the generated interface, at which the slots of one of the ports begin.
func FirstSlot(ports []Port, port int) (index int) {
	for _, earlier := range ports[:port] {
		index += len(earlier.Slots)
	}
	return index
}

// Tensors lists the tensors of the values, in the order of the generated interface.
func Tensors(values []Data) []*tensor.Tensor {
	var tensors []*tensor.Tensor
	for _, value := range values {
		tensors = append(tensors, value.Tensors...)
	}
	return tensors
}

// DistinctNames names values for an archive. One with no name is called arr_K, as by NumPy, and a repeated name gets
// a suffix.
func DistinctNames(values []Data) []string {
	owners := map[string]int{}
	for i := len(values) - 1; i >= 0; i-- {
		owners[values[i].Name] = i
	}
	names := make([]string, len(values))
	for i, value := range values {
		base := cmp.Or(value.Name, fmt.Sprint("arr_", i))
		name := base
		for suffix := i; ; suffix++ {
			if owner, taken := owners[name]; !taken || owner == i {
				break
			}
			name = fmt.Sprint(base, "_", suffix)
		}
		names[i], owners[name] = name, i
	}
	return names
}

// Describe words the form of a value of so many tensors. Two values have the same form if the words are the same.
func (c Container) Describe(tensors int) string {
	switch {
	case c.Absent:
		return "an empty optional"
	case c.Sequence:
		return fmt.Sprintf("a sequence of %d", tensors)
	}
	return "a tensor"
}

// Tensor is a slot under its port's name, as users see it. Element is its position in a sequence, or else -1.
type Tensor struct {
	Name      string
	Element   int
	Type      tensor.Type
	Shape     tensor.Shape
	Dynamic   bool
	Scale     float32
	ZeroPoint int
	IsState   bool
}

// Flatten describes each index of the generated interface.
func Flatten(ports []Port) (tensors []Tensor) {
	for _, port := range ports {
		for element, s := range port.Slots {
			if !port.Sequence {
				element = -1
			}
			tensors = append(tensors, Tensor{port.Name, element, s.Type, s.Shape, s.Dynamic, s.Scale, s.ZeroPoint, port.IsState})
		}
	}
	return tensors
}
