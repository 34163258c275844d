//go:build linux

package tests

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/internal/testing/tflitetest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// addWeights gives a graph a constant that is like no other.
func addWeights(g *onnx.Graph, shape ...int) (name string) {
	weights, random := tensor.New(tensor.Float32, shape), rand.New(rand.NewPCG(uint64(len(g.Initializers)), 0))
	for i := range weights.Size() {
		weights.SetFloat(i, random.NormFloat64()/100)
	}
	name = fmt.Sprint("w", len(g.Initializers))
	g.Initializers = append(g.Initializers, onnx.Initializer{Name: name, Tensor: weights})
	return name
}

// residual chains blocks that each add a function of their input to it. A block makes "t" of "x", both numbered.
func residual(count int, block func(g *onnx.Graph, i int) *onnx.Node) *onnx.Graph {
	g := onnxtest.Graph(fmt.Sprint("x0 -> x", count))
	for i := range count {
		g.Nodes = append(g.Nodes, block(g, i), onnxtest.Node(fmt.Sprintf("r%d = Relu t%[1]d", i)),
			onnxtest.Node(fmt.Sprintf("x%d = Add x%d r%[2]d", i+1, i)))
	}
	return g
}

func denseBlocks(count, width int) *onnx.Model {
	return onnxtest.Model(residual(count, func(g *onnx.Graph, i int) *onnx.Node {
		return onnxtest.Node(fmt.Sprintf("t%d = MatMul x%[1]d %s", i, addWeights(g, width, width)))
	}), 4, width)
}

func convolutions(count, rows int) *onnx.Model {
	return onnxtest.Model(residual(count, func(g *onnx.Graph, i int) *onnx.Node {
		weights := addWeights(g, 16, 16, 3, 3)
		return onnxtest.Node(fmt.Sprintf("t%d = Conv x%[1]d %s", i, weights), "auto_pad", "SAME_UPPER")
	}), 1, 16, rows, 32)
}

// branches has results that are all live at once.
func branches(count int) *onnx.Model {
	g, sum := onnxtest.Graph("x -> y"), "y = Sum"
	for i := range count {
		g.Nodes = append(g.Nodes, onnxtest.Node(fmt.Sprintf("t%d = MatMul x %s", i, addWeights(g, 16, 16))))
		sum += fmt.Sprint(" t", i)
	}
	g.Nodes = append(g.Nodes, onnxtest.Node(sum))
	return onnxtest.Model(g, 4, 16)
}

// integerConvolutions is a TFLite file of blocks that each join a convolution to its input with an operator.
func integerConvolutions(join string) inputsOf {
	type fields = tflitetest.Fields
	return func(_ *testing.B, count int) map[string][]byte {
		const channels = 4
		var tensors, codes, nodes []fields
		buffers, random := []fields{{}}, rand.NewChaCha8([32]byte{})
		declare := func(element tensor.Type, scale float32, data []byte, shape ...int) int {
			table := tflitetest.Tensor(fmt.Sprint("t", len(tensors)), element, shape, []float32{scale}, 0)
			if tensors = append(tensors, table); data != nil {
				table[2], buffers = len(buffers), append(buffers, fields{0: data})
			}
			return len(tensors) - 1
		}
		apply := func(name string, options fields, inputs ...int) int {
			y := declare(tensor.Int8, 0.1, nil, 1, 16, 16, channels)
			code, node := tflitetest.Operator(name, len(codes), options, inputs, []int{y})
			codes, nodes = append(codes, code), append(nodes, node)
			return y
		}
		x := declare(tensor.Int8, 0.1, nil, 1, 16, 16, channels)
		for range count {
			weights := make([]byte, channels*3*3*channels)
			_, _ = random.Read(weights)
			w := declare(tensor.Int8, 0.001, weights, channels, 3, 3, channels)
			bias := declare(tensor.Int32, 0.0001, make([]byte, 4*channels), channels)
			x = apply(join, fields{}, x, apply("CONV_2D", fields{1: 1, 2: 1}, x, w, bias))
		}
		graph := fields{0: tensors, 1: []int{0}, 2: []int{x}, 3: nodes}
		return map[string][]byte{"model": tflitetest.Encode(fields{0: 3, 1: codes, 2: []fields{graph}, 4: buffers})}
	}
}

// forest has full trees of depth 6.
func forest(count int) *onnx.Model {
	const features, decisions = 30, 63
	var trees, nodes, tested, yes, no, leafTrees, leaves []int64
	var thresholds, scores []float32
	var modes []string
	random := rand.New(rand.NewPCG(1, 2))
	for tree := range int64(count) {
		for node := range int64(2*decisions + 1) {
			trees, nodes = append(trees, tree), append(nodes, node)
			tested, thresholds = append(tested, random.Int64N(features)), append(thresholds, random.Float32())
			if node < decisions {
				modes, yes, no = append(modes, "BRANCH_LEQ"), append(yes, 2*node+1), append(no, 2*node+2)
				continue
			}
			modes, yes, no = append(modes, "LEAF"), append(yes, 0), append(no, 0)
			leafTrees, leaves, scores = append(leafTrees, tree), append(leaves, node), append(scores, random.Float32())
		}
	}
	m := onnxtest.Model(onnxtest.Graph("x -> y", onnxtest.Node("y = ai.onnx.ml.TreeEnsembleRegressor x", "n_targets", 1,
		"nodes_treeids", trees, "nodes_nodeids", nodes, "nodes_featureids", tested, "nodes_modes", modes,
		"nodes_values", thresholds, "nodes_truenodeids", yes, "nodes_falsenodeids", no, "target_treeids", leafTrees,
		"target_nodeids", leaves, "target_ids", make([]int64, len(leaves)), "target_weights", scores)), 1, features)
	m.Opsets["ai.onnx.ml"] = 3
	return m
}

// means gives the mean of each position on the second axis, as the scores of as many classes.
func means(shape ...int) *onnx.Model {
	return onnxtest.Model(onnxtest.Graph("x -> y", onnxtest.Ints("shape", 1, shape[1], -1), onnxtest.Ints("axes", 2),
		onnxtest.Node("rows = Reshape x shape"), onnxtest.Node("y = ReduceMean rows axes")), shape...)
}

// rowsFor gives a model a CSV file of labelled samples.
func rowsFor(b *testing.B, m *onnx.Model, count int) map[string][]byte {
	columns, random := 1, rand.New(rand.NewPCG(1, 2))
	for _, dim := range m.Graph.Inputs[0].Type.Dims {
		columns *= dim.Value
	}
	text := append(bytes.Repeat([]byte("x,"), columns), "label\n"...)
	for range count {
		for range columns {
			text = fmt.Appendf(text, "%.3f,", random.Float64())
		}
		text = append(text, "0\n"...)
	}
	return map[string][]byte{"model": onnxtest.Encode(b, m), "data/rows.csv": text}
}

func images(b *testing.B, count, side int) map[string][]byte {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, image.NewYCbCr(image.Rect(0, 0, side, side), image.YCbCrSubsampleRatio420), nil); err != nil {
		b.Fatal(err)
	}
	files := map[string][]byte{"model": onnxtest.Encode(b, means(1, 3, 32, 32))}
	for i := range count {
		files[fmt.Sprintf("data/%d/%d.jpg", i%3, i)] = file.Bytes()
	}
	return files
}

// recording is silence in 16 bits at 16 kHz.
func recording(b *testing.B, seconds int) map[string][]byte {
	const hertz = 16000
	size := uint32(2 * hertz * seconds)
	file := binary.LittleEndian.AppendUint32([]byte("RIFF"), size+36)
	file = append(file, "WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00\x80\x3e\x00\x00\x00\x7d\x00\x00\x02\x00\x10\x00data"...)
	file = append(binary.LittleEndian.AppendUint32(file, size), make([]byte, size)...)
	return map[string][]byte{"model": onnxtest.Encode(b, means(1, 1, hertz)), "data/0/silence.wav": file}
}
