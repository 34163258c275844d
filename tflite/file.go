package tflite

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// file is a decoded model. All its indices of tensors are in range.
type file struct {
	*source
	codes     []code
	buffers   [][]byte
	subgraphs []*subgraph
	// isCompressed says that TFLite Micro's tool has replaced weights by indices into tables.
	isCompressed bool
}

// code names a built-in or a custom operator.
type code struct {
	name     string
	isCustom bool
}

type subgraph struct {
	tensors         []*declaration
	inputs, outputs []*declaration
	operators       []*operator
}

type operator struct {
	code
	// inputs has nil for one that is left out.
	inputs, outputs []*declaration
	options         table
	customOptions   []byte
}

// declaration is a tensor as the file describes it.
type declaration struct {
	name     string
	typeCode int
	shape    tensor.Shape
	// signature has -1 for each extent that the converter left open, of which the shape has only an example.
	signature  []int
	isVariable bool
	grid       grid
	data       []byte
	sparsity   table
	// unsupported says what keeps the tensor from being used, if anything does.
	unsupported string
}

func decodeFile(data []byte) *file {
	f := &file{source: &source{data, baseAllowance + allowancePerByte*len(data)}}
	root := f.tableAt(f.follow(0))
	f.codes = tables(root, modelOperatorCodes, decodeCode)
	f.buffers = tables(root, modelBuffers, decodeBuffer)
	f.isCompressed = slices.Contains(tables(root, modelMetadata, func(t table) string { return t.string(metadataName) }),
		"COMPRESSION_METADATA")
	if f.subgraphs = tables(root, modelSubgraphs, f.decodeSubgraph); len(f.subgraphs) == 0 {
		damaged("it has no subgraph")
	}
	if version := root.intOr(modelVersion, schemaVersion); version > schemaVersion {
		failf("the TFLite file has schema version %d, but only %d is supported", version, schemaVersion)
	}
	return f
}

func decodeCode(t table) code {
	name := builtinName(max(t.byte(codeOldBuiltin), t.int(codeBuiltin)))
	if name == "CUSTOM" {
		return code{cmp.Or(t.string(codeCustom), name), true}
	}
	return code{name: name}
}

// decodeBuffer also finds data that is appended to the FlatBuffer. An offset of 1 is a placeholder.
func decodeBuffer(t table) []byte {
	if offset := t.long(bufferOffset); offset > 1 {
		return t.span(offset, t.long(bufferSize))
	}
	return t.bytes(bufferData)
}

func at[T any](list []T, index int, what string) T {
	if index < 0 || index >= len(list) {
		damaged("it refers to %s %d, but has %d", what, index, len(list))
	}
	return list[index]
}

func (f *file) decodeSubgraph(t table) *subgraph {
	g := &subgraph{tensors: tables(t, subgraphTensors, f.decodeTensor)}
	for i, d := range g.tensors {
		d.name = cmp.Or(d.name, fmt.Sprint("tensor_", i))
	}
	list := func(t table, indices field, mayOmit bool) (found []*declaration) {
		for _, index := range t.ints(indices) {
			if index == -1 && mayOmit {
				found = append(found, nil)
			} else {
				found = append(found, at(g.tensors, index, "tensor"))
			}
		}
		return found
	}
	g.inputs, g.outputs = list(t, subgraphInputs, false), list(t, subgraphOutputs, false)
	g.operators = tables(t, subgraphOperators, func(t table) *operator {
		options := operatorOptions
		if !t.has(options) {
			options = operatorOptions2
		}
		return &operator{
			code:   at(f.codes, t.int(operatorCode), "operator code"),
			inputs: list(t, operatorInputs, true), outputs: list(t, operatorOutputs, false),
			options: t.table(options), customOptions: t.bytes(operatorCustomOptions),
		}
	})
	return g
}

func (f *file) decodeTensor(t table) *declaration {
	q := t.table(tensorQuantization)
	d := &declaration{
		name: t.string(tensorName), typeCode: t.byte(tensorType), shape: t.ints(tensorShape),
		signature: t.ints(tensorSignature), isVariable: t.bool(tensorIsVariable),
		grid:     grid{q.floats(quantizationScale), q.longs(quantizationZeroPoint), q.int(quantizationAxis)},
		sparsity: t.table(tensorSparsity),
	}
	if buffer := t.int(tensorBuffer); buffer != 0 || len(f.buffers) > 0 {
		d.data = at(f.buffers, buffer, "buffer")
	}
	if slices.Contains(d.shape, -1) {
		d.signature = slices.Clone(d.shape)
	}
	for axis, extent := range d.shape {
		if extent == -1 {
			d.shape[axis] = 1
		}
	}
	switch {
	case ElementTypes[d.typeCode] == 0:
		d.unsupported = "holds " + cmp.Or(otherTypes[d.typeCode], fmt.Sprint("elements of type ", d.typeCode))
	case q.byte(quantizationDetailsType) != 0:
		d.unsupported = "has blockwise or custom quantisation"
	case t.int(tensorExternalBuffer) != 0:
		d.unsupported = "has its data in another file"
	}
	return d
}
