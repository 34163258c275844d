// Package cases runs and judges test cases, and keeps their baselines. This package is no stable API.
//
// A case is a folder with model.onnx and test_data_set_N/{input,output}_K.pb, or with network.onnx, inputs.npz and
// outputs.npz, which may be .safetensors instead. The model may be model.tflite, and the data a runs.npz of consecutive
// runs. It may have a data.json with tolerances and dimensions.
package cases

import "github.com/smelt/smelt/internal/tensorfile"

// Case is one model with its test vectors.
type Case struct{ tensorfile.CaseFolder }

// Find lists the cases in and below the folders, as tensorfile.FindCases does.
func Find(dirs ...string) (found []Case, notices []string, err error) {
	folders, notices, err := tensorfile.FindCases(dirs...)
	for _, folder := range folders {
		found = append(found, Case{folder})
	}
	return found, notices, err
}
