// Package schedule is the program that runs a model: buffers, and a tree of steps that read and write them.
//
// This package is no stable API.
package schedule

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// The memories that every platform has.
const (
	RAM   = "ram"
	Flash = "flash"
)

// Program is one run of a model.
type Program struct {
	// Peak is the scheduler's own estimate of the most bytes that are live at once, state aside.
	Peak int
	// Streams is set if any layers run a few rows at a time.
	Streams         bool
	Inputs, Outputs []Port
	Body            []Step
	// Setup is done once before the runs: it loads the weights that stay in an engine's memory.
	Setup []Step
	// Generators are the states of the layers that draw random numbers: one uint64 each.
	Generators []*Buffer
	// Tilings says how each layer is cut. It is empty for one core with no scratchpad.
	Tilings map[*layers.Layer]*Tiling
}

// Tiling is how one layer goes through the scratchpad and over the cores.
type Tiling struct {
	// Tile is the shape of the largest tile, and Tiles how many a run computes.
	Tile         tensor.Shape
	Tiles, Cores int
	// Overlapped says that copies go on while kernels compute.
	Overlapped bool
	// BytesIn and BytesOut are what a run copies to and from the scratchpad. Every branch counts as taken, and every
	// run-time length as its bound.
	BytesIn, BytesOut int
	// OuterTiles is how many larger tiles go through ram from or to a staged memory, and OuterBytes what they copy.
	OuterTiles, OuterBytes int
	// ConstantBytes is the size of the constants that are copied in.
	ConstantBytes int
	// Outside is the reason why the layer does not compute on the scratchpad, if there is one.
	Outside string
}

// Port is where an input or an output lies, in row-major order.
type Port struct {
	Ref
	Shape tensor.Shape
	// Lengths has, for each axis, nil or the int64 that holds its extent after a run.
	Lengths []*Ref
}

// Buffer is a range of bytes in a named memory.
type Buffer struct {
	// Name is a hint for the reader of the generated code.
	Name   string
	Memory string
	Bytes  int
	Align  int
	// Overread is how many bytes past the end may be read. They must exist, but may belong to any other buffer.
	Overread int
	// Data is set for a constant.
	Data *tensor.Tensor
	// Source is the constant of which a buffer in an engine's weight memory is the copy.
	Source *Buffer
	// State marks a buffer that keeps its contents between runs. A reset clears it.
	State bool
	// Offset is the buffer's place in its memory, once that is planned.
	Offset int
}

// Ref is the address of an element of a buffer.
type Ref struct {
	Buffer *Buffer
	Type   tensor.Type
	// Offset counts elements, and falls on a byte.
	Offset symbolic.Int
}

// Step is a node of the tree: a Call, Let, Define, For, When, Parallel, Copy, Wait, Move, If, While or Hook.
type Step interface {
	// parts returns what the step itself reads or writes, and the lists of steps inside it.
	parts() (refs []Ref, bodies [][]Step)
}

// Call runs a kernel on one box of a layer.
type Call struct {
	Layer  *layers.Layer
	Match  *targets.Match
	Kernel *targets.Kernel
	// Pointers and Ints are the arguments, in that order.
	Pointers []Pointer
	Ints     []Int
	// Results has one for each of the layer's outputs.
	Results []Result
	// Outside marks a call that does not compute on the target's scratchpad.
	Outside bool
	// Launch is set for a call that runs on a device.
	Launch *Launch
}

// Launch is how the threads of a device compute a call. Each runs Body, with its number from 0 to Count-1 in Var.
// A cooperative kernel has no Var.
type Launch struct {
	targets.Launch
	Var   string
	Count int
	Body  []Step
}

// Pointer is an argument that addresses a buffer.
type Pointer struct {
	Name string
	Ref
	Written bool
	// Scratch marks working memory, which has no element type.
	Scratch bool
}

// Int is an integer argument.
type Int struct {
	Name  string
	Value symbolic.Int
}

// Let reads an integer from memory into a variable for its body.
type Let struct {
	Var  string
	From Ref
	Body []Step
}

// Define names integers for its body. With none, it only makes one step of several.
type Define struct {
	Ints []Int
	Body []Step
}

// For runs its body with Var from 0 to Count-1.
type For struct {
	Var   string
	Count symbolic.Int
	Body  []Step
	// Carried are the buffers that hold data from one iteration to the next, where nothing outside the loop shows it.
	Carried []Ref
}

// When runs its body if Test is not negative.
type When struct {
	Test symbolic.Int
	Body []Step
}

// Parallel runs its body once for each Var from 0 to Count-1, in any order or at once, and ends when all have.
type Parallel struct {
	Var   string
	Count int
	Body  []Step
}

// Copy starts to move Rows runs of Bytes bytes, which lie FromPitch and ToPitch bytes apart, into the scratchpad or out
// of it. No count is 0. Until a Wait, To may not be touched, nor From written.
type Copy struct {
	From, To           Ref
	Rows, Bytes        symbolic.Int
	FromPitch, ToPitch int
	// Outer marks a copy between a staged memory and ram, in place of the scratchpad.
	Inbound, Outer bool
	// Overlapped says that kernels may run before the Wait.
	Overlapped bool
}

// Wait ends when all copies have that are as Outer as it is. It is Overlapped if they are.
type Wait struct{ Overlapped, Outer bool }

// Move has the core copy bytes whose old and new places may overlap in any way. So if this is the last use of the one
// buffer and the first of the other, the two need not be live at once. One into an engine's weight memory loads it.
type Move struct {
	From, To Ref
	Bytes    int
}

// If runs one of two bodies, as a bool in memory says.
type If struct {
	Condition  Ref
	Then, Else []Step
	// Rounds, if set, says that this is the body of a For of so many, whose condition stays false once it is.
	Rounds int
}

// While runs its body for as long as a bool in memory is true.
type While struct {
	Condition Ref
	Body      []Step
}

func (s *Call) parts() ([]Ref, [][]Step) {
	refs := make([]Ref, len(s.Pointers))
	for i, pointer := range s.Pointers {
		refs[i] = pointer.Ref
	}
	if s.Launch != nil {
		// One thread may read a length while another already writes.
		Walk(s.Launch.Body, func(step Step) {
			inner, _ := step.parts()
			refs = append(refs, inner...)
		})
	}
	return refs, nil
}

func (s *Let) parts() ([]Ref, [][]Step)      { return []Ref{s.From}, [][]Step{s.Body} }
func (s *For) parts() ([]Ref, [][]Step)      { return s.Carried, [][]Step{s.Body} }
func (s *When) parts() ([]Ref, [][]Step)     { return nil, [][]Step{s.Body} }
func (s *Move) parts() ([]Ref, [][]Step)     { return []Ref{s.From}, nil }
func (s *Parallel) parts() ([]Ref, [][]Step) { return nil, [][]Step{s.Body} }
func (s *Copy) parts() ([]Ref, [][]Step)     { return []Ref{s.From, s.To}, nil }
func (*Wait) parts() ([]Ref, [][]Step)       { return nil, nil }
func (s *Define) parts() ([]Ref, [][]Step)   { return nil, [][]Step{s.Body} }
func (s *If) parts() ([]Ref, [][]Step)       { return []Ref{s.Condition}, [][]Step{s.Then, s.Else} }
func (s *While) parts() ([]Ref, [][]Step)    { return []Ref{s.Condition}, [][]Step{s.Body} }

// Parts returns what a step itself reads or writes, and the lists of steps inside it, whose elements may be replaced.
func Parts(s Step) (refs []Ref, bodies [][]Step) { return s.parts() }

// Walk calls visit for each step, before the steps inside it.
func Walk(steps []Step, visit func(Step)) {
	for _, step := range steps {
		visit(step)
		_, bodies := step.parts()
		for _, body := range bodies {
			Walk(body, visit)
		}
	}
}
