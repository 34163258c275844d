package deployer

import (
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tflite"
)

// Read reads an ONNX or a TFLite model, which it tells apart by their content. Errors do not repeat the path.
func Read(path string) (*onnx.Model, error) {
	data, err := onnx.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if tflite.Is(data) {
		return tflite.Decode(data)
	}
	return onnx.DecodeFile(data, path)
}

func decode(data []byte, dir string) (*onnx.Model, error) {
	if tflite.Is(data) {
		return tflite.Decode(data)
	}
	return onnx.DecodeModel(data, dir)
}
