package onnx

import (
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// mapsProto is a SequenceProto that holds maps. Their keys are not read.
type mapsProto struct {
	Name  *string     `protobuf:"bytes,1,opt"`
	Holds int32       `protobuf:"varint,2,opt"`
	Maps  []*mapProto `protobuf:"bytes,6,rep"`
}

type mapProto struct {
	Values *sequenceProto `protobuf:"bytes,5,opt"`
}

func (m *mapsProto) Reset()       { *m = mapsProto{} }
func (*mapsProto) String() string { return "sequence" }
func (*mapsProto) ProtoMessage()  {}

// decodeScoreMaps reads what a ZipMap gives, a map from labels to floats for each sample, as a matrix with a row for
// each map. It reports whether the data is that.
func decodeScoreMaps(data []byte) (ports.Data, bool) {
	const holdsMap = 4
	var m mapsProto
	if unmarshal(data, &m) != nil || m.Holds != holdsMap || len(m.Maps) == 0 {
		return ports.Data{}, false
	}
	scores := &tensor.Tensor{Type: tensor.Float32, Shape: tensor.Shape{len(m.Maps), len(orZero(m.Maps[0].Values).Tensors)}}
	for _, row := range m.Maps {
		values, err := convertAll(orZero(row.Values).Tensors, new(decoder).tensor)
		if err != nil || len(values) != scores.Shape[1] {
			return ports.Data{}, false
		}
		for _, v := range values {
			if v.Size() != 1 {
				return ports.Data{}, false
			}
			scores.Data = append(scores.Data, tensor.FromScalar(v.At(0).Cast(scores.Type)).Data...)
		}
	}
	return ports.Data{Name: orZero(m.Name), Tensors: []*tensor.Tensor{scores}}, true
}
