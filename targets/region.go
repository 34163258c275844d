package targets

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// Region is the op of a subgraph that one engine runs from one command stream. Its template sees it, and so does a Packer.
type Region struct {
	Engine *Engine
	// Body has the layers and the views between them. Its inputs and outputs are whole buffers, and never views.
	Body *layers.Graph
	// Layers are those of the body that compute, in the order in which they are to run.
	Layers  []*Member
	Inputs  []Tensor
	Outputs []Tensor
	// ScratchBytes is the room for the tensors between the layers.
	ScratchBytes int
	// Weights holds all constants, and Stream the commands.
	Weights []byte
	Stream  []byte
}

// Member is one layer of a region.
type Member struct {
	// Name is that of the binding that has accepted it.
	Name    string
	Kind    string
	Op      layers.Op
	Inputs  []Tensor
	Outputs []Tensor
	Packed  map[string]Tensor
	Layer   *layers.Layer
	Binding *Binding
}

// X is the first input.
func (m *Member) X() Tensor { return m.Inputs[0] }

// In is one input.
func (m *Member) In(i int) Tensor { return m.Inputs[i] }

// Y is the first output.
func (m *Member) Y() Tensor { return m.Outputs[0] }

// The bases of a region's addresses. Its inputs follow these, and then its outputs.
const (
	// NoBase is that of a constant input that lies in the weights only as it was packed.
	NoBase = iota - 1
	WeightsBase
	ScratchBase
	FirstInputBase
)

// Tensor is an operand within a region.
type Tensor struct {
	Type  tensor.Type
	Shape tensor.Shape
	// Strides count elements.
	Strides []int
	// Its first element lies Offset bytes after the address that Base numbers.
	Base   int
	Offset int
}

// Rank is the number of axes.
func (t Tensor) Rank() int { return len(t.Shape) }

// Extent is that of an axis, and 1 past the last.
func (t Tensor) Extent(axis int) int {
	if axis >= t.Rank() {
		return 1
	}
	return t.Shape[axis]
}

// Stride is that of an axis, and 0 for one that has a single position.
func (t Tensor) Stride(axis int) int {
	if t.Extent(axis) == 1 {
		return 0
	}
	return t.Strides[axis]
}

func (*Region) Kind() string { return "Region" }

func (r *Region) String() string {
	return fmt.Sprintf("engine=%s layers=%d", r.Engine.Name, len(r.Layers))
}

func (r *Region) Infer([]*layers.Value) (infos []layers.Info, _ error) {
	for _, v := range r.Body.Outputs {
		infos = append(infos, v.Info)
	}
	return infos, nil
}

// Eval computes the layers as they are defined, whatever their bindings declare.
func (r *Region) Eval(in, out []*tensor.Tensor) error {
	results, err := r.Body.Evaluate(in...)
	for i, result := range results {
		copy(out[i].Data, result.Data)
	}
	return err
}

// MACs is the sum of the layers'.
func (r *Region) MACs() (macs int) {
	for _, m := range r.Layers {
		macs += m.Layer.MACs()
	}
	return macs
}

// The names under which a region's kernel has its constants.
const (
	StreamName  = "stream"
	weightsName = "weights"
)

// Bases has the C pointer for each base, as the region's kernel knows it. It is NULL for what has no bytes.
func (r *Region) Bases() []string {
	bases := []string{WeightsBase: "NULL", ScratchBase: "NULL"}
	if len(r.Weights) > 0 {
		bases[WeightsBase] = weightsName
	}
	if r.ScratchBytes > 0 {
		bases[ScratchBase] = "scratch"
	}
	for i := range r.Inputs {
		bases = append(bases, OperandName("x", i))
	}
	for i := range r.Outputs {
		bases = append(bases, OperandName("y", i))
	}
	return bases
}

// match binds a region to the kernel that hands it to its engine.
func (r *Region) match() *Match {
	layouts := func(values []*layers.Value) (layouts []Layout) {
		for _, v := range values {
			layouts = append(layouts, Layout{v.Place.Order(), Dense})
		}
		return layouts
	}
	plan := &Plan{
		In: layouts(r.Body.Inputs), Out: layouts(r.Body.Outputs), Splits: make([]Split, r.Outputs[0].Rank()),
		OneCore: true, InRAM: true,
		Pack: func() ([]Packed, error) {
			packed := []Packed{{Name: StreamName, Data: byteTensor(r.Stream)}}
			if len(r.Weights) > 0 {
				packed = append(packed, Packed{Name: weightsName, Data: byteTensor(r.Weights)})
			}
			return packed, nil
		},
	}
	if r.ScratchBytes > 0 {
		plan.Scratch = func(tensor.Shape) int { return r.ScratchBytes }
	}
	return &Match{Engine: r.Engine, Binding: r.Engine.Regions.kernel, Plan: plan}
}

// admit refuses a layer that could not even be a region alone, and extends its binding's layout to its other inputs.
func (r *Regions) admit(l *layers.Layer, plan *Plan) error {
	if l.Outputs[0].IsConstant() {
		return errors.New("it reads only constants")
	}
	roots := map[*layers.Value]bool{}
	for i, v := range slices.Concat(l.Inputs, l.Outputs) {
		if i < len(l.Inputs) && plan.Packs(i) {
			continue
		} else if i < len(l.Inputs) && !v.IsConstant() {
			roots[v.Root()] = true
		}
		if i < len(l.Inputs) && len(plan.In[i].Order) == 0 && v.Rank() == l.Inputs[0].Rank() {
			plan.In[i] = plan.In[0]
		}
		if err := checkAddressable(v); err != nil {
			return err
		}
	}
	switch {
	case r.MaxInputs > 0 && len(roots) > r.MaxInputs:
		return fmt.Errorf("it has %d inputs, and max_inputs is %d", len(roots), r.MaxInputs)
	case r.MaxOutputs > 0 && len(l.Outputs) > r.MaxOutputs:
		return fmt.Errorf("it has %d outputs, and max_outputs is %d", len(l.Outputs), r.MaxOutputs)
	}
	return nil
}

// checkAddressable refuses a value that a fixed command could not describe.
func checkAddressable(v *layers.Value) error {
	if v.Type.Bits() < 8 || v.Shape.Size() == 0 {
		return fmt.Errorf("no address reaches the elements of %s", v.Describe())
	}
	for ; !v.IsDynamic(); v = v.Producer.Inputs[0] {
		if _, isView := layers.ProducedBy[layers.View](v); !isView {
			return nil
		}
	}
	return fmt.Errorf("the shape of %s depends on the data", v.Describe())
}

// WithoutRegions returns the platform that runs what the partitioner has left. It still binds a Region.
func (p *Platform) WithoutRegions() *Platform {
	host := *p
	host.Engines = slices.DeleteFunc(slices.Clone(p.Engines), func(e *Engine) bool { return e.Regions != nil })
	return &host
}

// HasRegions reports whether any engine takes whole subgraphs.
func (p *Platform) HasRegions() bool {
	return slices.ContainsFunc(p.Engines, func(e *Engine) bool { return e.Regions != nil })
}
