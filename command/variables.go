package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
)

// exposeVariables turns a model's variables into the states of an ONNX file, which start at zero. c may be nil.
func exposeVariables(model *onnx.Model, c *calibration) (notice string, err error) {
	if c == nil {
		c = &calibration{}
	}
	parsed, err := parser.Parse(model, parser.Options{Dims: c.dims, Consts: c.Consts})
	if err != nil {
		return "", err
	}
	for _, v := range parsed.Variables {
		if slices.ContainsFunc(v.Initial.Floats(), func(element float64) bool { return element != 0 }) {
			return "", fmt.Errorf("variable %q does not start at zero, as the state of an ONNX model does; compile the model "+
				"as it is, or quantise it with TFLite's converter", v.Name)
		}
	}
	if c.States == nil {
		c.States = map[string]string{}
	}
	notice = "ONNX has no variables, so each becomes an input and an output; compile the result with"
	for _, v := range model.ExposeVariables() {
		c.States[v.Name] = v.Next
		notice += " --state '" + strings.ReplaceAll(v.Name+"="+v.Next, "'", `'\''`) + "'"
	}
	return notice, nil
}
