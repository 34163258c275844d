package onnx

// Variable is a tensor that a model keeps from run to run, and that is none of its inputs and outputs. Only a model
// that is lowered from another format has any.
type Variable struct {
	// ValueInfo declares it, by the name under which the main graph reads it.
	ValueInfo
	// Initial names the constant that a reset gives it, and Next its value after a run.
	Initial, Next string
}

// CellClip names an attribute of Smelt's own, which bounds the cell state of an LSTM. ONNX leaves such names to tools.
const CellClip = "__cell_clip"

// ExposeVariables makes each variable an input and an output, which is how an ONNX file has a state. It returns them.
func (m *Model) ExposeVariables() []Variable {
	exposed := m.Variables
	for _, v := range exposed {
		m.Graph.Inputs = append(m.Graph.Inputs, v.ValueInfo)
		m.Graph.Outputs = append(m.Graph.Outputs, ValueInfo{Name: v.Next, Type: v.Type})
	}
	m.Variables = nil
	return exposed
}
