package deployer

import "github.com/smelt/smelt/onnx"

// File is the model as it was read.
func (m *Model) File() *onnx.Model { return m.file }
