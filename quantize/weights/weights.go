// Package weights stores the weights of a float model in fewer bits, with no calibration. Each becomes a narrow
// initializer and a Cast or a DequantizeLinear, whose output takes its name. Activations stay as they are.
//
// This package is no stable API.
package weights

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/quantize/internal/opset"
	"github.com/smelt/smelt/quantize/internal/rounding"
	"github.com/smelt/smelt/tensor"
)

// Format is a way to store weights.
type Format struct {
	Name string
	Type tensor.Type
	// opset is the first that can say it.
	opset int
	// scale chooses the scale of weights that share one. It is nil for floats.
	scale func(weights []float32) float32
	// least and greatest bound the integers.
	least, greatest float32
	// block is the usual number of weights with one scale, or 0 for a row.
	block int
	// sensitive, if set, is the format of the weights that suffer the most from this one.
	sensitive *Format
}

var int8Format = Format{Name: "int8", Type: tensor.Int8, opset: 13, scale: byteScale, least: -127, greatest: 127}

// Formats lists all formats, from the widest to the narrowest.
var Formats = []Format{
	{Name: "float16", Type: tensor.Float16},
	{Name: "bfloat16", Type: tensor.BFloat16, opset: 13},
	int8Format,
	{Name: "int4", Type: tensor.Int4, opset: 21, scale: nibbleScale, least: -8, greatest: 7, block: 32, sensitive: &int8Format},
	{Name: "ternary", Type: tensor.Int2, opset: 25, scale: meanMagnitude, least: -1, greatest: 1},
}

// The opsets with which DequantizeLinear got scales of 16 bits, and blocks.
const (
	narrowScalesOpset = 19
	blocksOpset       = 21
)

// Options say how to shrink a model.
type Options struct {
	Format Format
	// Block, if set, is how many integers share a scale.
	Block int
	// Uniform gives even the sensitive weights the format.
	Uniform bool
	// KeepFloat names the nodes whose weights stay as they are, as onnx.SelectNodes reads it.
	KeepFloat []string
	// Carriers, if set, gives for the named weights what rounds each row for the least error of its output, or nil.
	Carriers func(name string) []*rounding.Carrier
}

// Tensor describes weights that have been shrunk.
type Tensor struct {
	Name                 string
	OriginalBytes, Bytes int
	// Signal and Noise are the sums of the squares of the weights and of their errors.
	Signal, Noise float64
}

// Result tells what Shrink did.
type Result struct {
	Tensors []Tensor
	Notices []string
}

// Shrink changes a model in place. If it fails, the model is of no further use.
func Shrink(ctx context.Context, m *onnx.Model, o Options) (*Result, error) {
	kept, err := onnx.SelectNodes(m.Graph, o.KeepFloat)
	if err != nil {
		return nil, fmt.Errorf("--keep-float: %w", err)
	}
	var result Result
	widened := 0
	names, needed := onnx.NamesOf(m), o.Format.opset
	for _, w := range find(m, kept) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if w.data.Type.Bits() <= o.Format.Type.Bits() {
			continue
		}
		own := o
		if w.sensitive && !o.Uniform && o.Format.sensitive != nil {
			own.Format, own.Block, widened = *o.Format.sensitive, 0, widened+1
		}
		stored, err := own.store(w)
		if err != nil {
			result.Notices = append(result.Notices, fmt.Sprintf("%q stays %v: %v", w.name, w.data.Type, err))
		}
		if err != nil || stored.Bytes >= stored.OriginalBytes {
			continue
		}
		if stored.block > 0 {
			needed = max(needed, blocksOpset)
		} else if w.data.Type != tensor.Float32 && stored.scales != nil {
			needed = max(needed, narrowScalesOpset)
		}
		w.replace(stored, names)
		result.Tensors = append(result.Tensors, stored.Tensor)
	}
	if len(result.Tensors) == 0 {
		return nil, errors.New("it has no float weights that " + o.Format.Name + " would make smaller: those are the " +
			"constants of MatMul, Gemm, convolutions, recurrent layers and embeddings; give the float model")
	}
	if widened > 0 {
		result.Notices = append(result.Notices, fmt.Sprintf("%d of the tensors are %s, being tied embeddings or the "+
			"projections of attention's values; --uniform makes them %s too", widened, o.Format.sensitive.Name, o.Format.Name))
	}
	return &result, opset.Raise(m, needed)
}

// stored is weights in a format.
type stored struct {
	Tensor
	elements *tensor.Tensor
	// scales, axis and block are as DequantizeLinear takes them. Floats have no scales.
	scales      *tensor.Tensor
	axis, block int
}

func (o Options) store(w *weight) (*stored, error) {
	s := &stored{
		Tensor:   Tensor{Name: w.name, OriginalBytes: len(w.data.Data)},
		elements: tensor.New(o.Format.Type, w.data.Shape),
	}
	if o.Format.scale == nil {
		return s, s.narrow(w.data)
	}
	if s.quantize(w, o.Format, cmp.Or(o.Block, o.Format.block)); math.IsNaN(s.Noise) || math.IsInf(s.Noise, 0) {
		return nil, errors.New("it has an infinity or a NaN")
	}
	if o.Carriers != nil {
		s.carryErrors(w, o.Format, o.Carriers(w.name))
	}
	return s, nil
}

func (s *stored) narrow(data *tensor.Tensor) error {
	for i := range data.Size() {
		v := data.Float(i)
		s.elements.SetFloat(i, v)
		switch rounded := s.elements.Float(i); {
		case math.IsInf(v, 0) || math.IsNaN(v):
		case math.IsInf(rounded, 0):
			return fmt.Errorf("%g is too large for %v", v, s.elements.Type)
		default:
			s.Signal, s.Noise = s.Signal+v*v, s.Noise+(v-rounded)*(v-rounded)
		}
	}
	s.Bytes = len(s.elements.Data)
	return nil
}

// replace makes the weight the output of a node that widens what is stored.
func (w *weight) replace(s *stored, names onnx.Names) {
	g := w.graph
	g.Initializers = slices.DeleteFunc(g.Initializers, func(i onnx.Initializer) bool { return i.Name == w.name })
	g.Inputs = slices.DeleteFunc(g.Inputs, func(v onnx.ValueInfo) bool { return v.Name == w.name })
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *onnx.Node) bool { return n == w.node })
	node := &onnx.Node{Name: names.Fresh(w.name + "_unpack"), OpType: "Cast", Outputs: []string{w.name}}
	add := func(suffix string, data *tensor.Tensor) {
		name := names.Fresh(w.name + "_" + suffix)
		g.Initializers = append(g.Initializers, onnx.Initializer{Name: name, Tensor: data})
		node.Inputs = append(node.Inputs, name)
	}
	if add(s.elements.Type.String(), s.elements); s.scales == nil {
		node.Set(onnx.IntAttribute("to", int64(w.data.Type)))
	} else {
		node.OpType = "DequantizeLinear"
		add("scale", s.scales)
		node.Set(onnx.IntAttribute("axis", int64(s.axis)))
	}
	if s.block > 0 {
		node.Set(onnx.IntAttribute("block_size", int64(s.block)))
	}
	g.Nodes = slices.Insert(g.Nodes, 0, node)
}
