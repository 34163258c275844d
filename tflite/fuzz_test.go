package tflite_test

import (
	"encoding/binary"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/fuzztest"
	"github.com/smelt/smelt/tflite"
)

// FuzzCompile takes a sample through to C, with its tables edited and then its bytes. It must compile or be refused.
// Bytes alone seldom get past the decoder.
func FuzzCompile(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 4))
	for i := range samples() {
		edits := binary.LittleEndian.AppendUint64(nil, r.Uint64())
		f.Add(uint16(i), uint8(i), uint8(i), edits, []byte{})
		f.Add(uint16(i), uint8(i+1), uint8(0), []byte{}, edits[:3])
	}
	f.Fuzz(func(t *testing.T, sample uint16, form, target uint8, edits, patches []byte) {
		err := compileDamaged(fuzztest.Pick(samples(), int(sample)), form, target, edits, patches)
		if err != nil && fuzztest.Fault.MatchString(err.Error()) {
			t.Error(err)
		}
	})
}

func compileDamaged(s sample, form, target uint8, edits, patches []byte) error {
	const editBytes, patchBytes = 4, 3
	g := newModel(fuzztest.Pick(s.forms, int(form)))
	s.build(g)
	for edit := range fuzztest.Edits(edits, editBytes) {
		g.edit(int(edit[0]), int(edit[1]), int(edit[2]), int(edit[3]))
	}
	data := g.bytes()
	for patch := range fuzztest.Edits(patches, patchBytes) {
		data[int(binary.LittleEndian.Uint16(patch))%len(data)] = patch[2]
	}
	loaded, err := deployer.Decode(data, "")
	if err == nil {
		name := fuzztest.Pick([]string{"generic", "cortex-m4", "cortex-m55", "x86-avx2", "scratchpad-sim"}, int(target))
		_, err = loaded.Compile(deployer.Options{Target: platform(name)})
	}
	return err
}

var (
	oddInts = []int{
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 31, 32, 127, 128, 255, -1, -2, -3, -4, -5, -128, math.MaxInt32, math.MinInt32,
	}
	oddFloats = []float64{0, 1, -1, 0.5, 1.0 / 256, 1e-10, 1e10, 1e-45, math.MaxFloat32, math.Inf(1), math.NaN()}
)

// edit changes one thing in a model. The other arguments choose the table, the place in it, and the value.
func (m *model) edit(kind, which, where, how int) {
	const tensorType, tensorBuffer, quantization, options = 1, 2, 4, 4
	g := fuzztest.Pick(m.graphs, kind/8)
	if len(g.nodes) == 0 || len(g.tensors) == 0 {
		return
	}
	tensor, node := fuzztest.Pick(g.tensors, which), fuzztest.Pick(g.nodes, which)
	switch kind % 8 {
	case 0:
		editTable(tensor, where, how)
	case 1:
		editTable(node, where, how)
	case 2: // An option that is absent becomes an int, whose low end also serves as a byte.
		table, number := fields{where % 8: 0}, where%8
		given, _ := node[options].(fields)
		maps.Copy(table, given)
		table[number], node[options] = edited(table[number], where/8, how), table
	case 3:
		name := fuzztest.Pick(tflite.Lowered(), how)
		node[0], m.codes = len(m.codes), append(m.codes, fields{3: slices.Index(tflite.Builtins, name)})
	case 4:
		tensor[tensorType] = byte(fuzztest.Pick(slices.Sorted(maps.Keys(tflite.ElementTypes)), how))
		if other := fuzztest.Pick(g.tensors, where)[quantization]; other != nil {
			tensor[quantization] = other
		}
	case 5: // Constants hold axes, shapes and paddings.
		number, _ := tensor[tensorBuffer].(int)
		if data, _ := fuzztest.Pick(m.buffers, max(number, 0))[0].([]byte); len(data) >= 4 {
			binary.LittleEndian.PutUint32(data[where%(len(data)/4)*4:], uint32(fuzztest.Pick(oddInts, how)))
		}
	case 6: // An extent changes wherever it occurs, so that the shapes still agree.
		for _, t := range g.tensors {
			if shape, ok := t[0].([]int); ok {
				shape = slices.Clone(shape)
				for axis := range shape {
					if shape[axis] == 1+where%8 {
						shape[axis] = fuzztest.Pick(oddInts, how)
					}
				}
				t[0] = shape
			}
		}
	case 7: // An input becomes a constant, and a constant an input.
		number := which % len(g.tensors)
		if at := slices.Index(g.inputs, number); at >= 0 {
			g.inputs = slices.Delete(g.inputs, at, at+1)
			tensor[tensorBuffer] = len(m.buffers)
			m.buffers = append(m.buffers, fields{0: slices.Repeat([]byte{byte(how), 0, 0, byte(where)}, 1024)})
		} else {
			g.inputs = append(g.inputs, number)
		}
	}
}

func editTable(table fields, where, how int) {
	if len(table) == 0 {
		return
	}
	number := fuzztest.Pick(slices.Sorted(maps.Keys(table)), where)
	if how == math.MaxUint8 {
		delete(table, number)
	} else {
		table[number] = edited(table[number], where/len(table), how)
	}
}

func edited(value any, where, how int) any {
	switch v := value.(type) {
	case bool:
		return !v
	case byte:
		return byte(fuzztest.Pick(oddInts, how))
	case int:
		return fuzztest.Pick(oddInts, how)
	case float64:
		return fuzztest.Pick(oddFloats, how)
	case string:
		return fuzztest.Pick([]string{"", "t0_0", "t0_1", "a */ \"b\"\n\xff"}, how)
	case []byte:
		return editedList(v, where, how, byte(how))
	case []int:
		return editedList(v, where, how, fuzztest.Pick(oddInts, how))
	case []int64:
		return editedList(v, where, how, int64(fuzztest.Pick(oddInts, how)))
	case []float32:
		return editedList(v, where, how, float32(fuzztest.Pick(oddFloats, how)))
	case []fields:
		if len(v) > 0 {
			editTable(fuzztest.Pick(v, where), where/len(v), how)
		}
	case fields:
		editTable(v, where, how)
	}
	return value
}

// editedList inserts, removes or, most often, replaces an element.
func editedList[T any](list []T, where, how int, element T) []T {
	list, at := slices.Clone(list), where%max(len(list), 1)
	switch {
	case len(list) == 0 || how >= 200:
		return slices.Insert(list, at, element)
	case how >= 150:
		return slices.Delete(list, at, at+1)
	}
	list[at] = element
	return list
}
