// Package tflite reads TensorFlow Lite (LiteRT) models. It lowers each operator to ONNX nodes in memory, quantised
// ones between DequantizeLinear and QuantizeLinear, so that nothing after it knows of the format.
//
// This package is no stable API.
package tflite

import (
	"errors"
	"fmt"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/smelt/smelt/onnx"
)

// Domain is that of the operators that have no lowering. A target may define them.
const Domain = "tflite"

const identifier = "TFL3"

// Is reports whether data begins as a TFLite file does.
func Is(data []byte) bool {
	return len(data) >= flatbuffers.SizeUOffsetT+len(identifier) && flatbuffers.BufferHasIdentifier(data, identifier)
}

// Decode reads a model. Its constants may share memory with the data.
func Decode(data []byte) (model *onnx.Model, err error) {
	if !Is(data) {
		return nil, errors.New("the file is not a TFLite model")
	}
	var f *file
	if err := try(func() { f = decodeFile(data) }); err != nil {
		return nil, err
	}
	if err := f.refuseCompiled(); err != nil {
		return nil, err
	}
	if err := try(func() { model = lower(f) }); err != nil {
		return nil, f.withMissingOperators(err)
	}
	return model, nil
}

// refusal unwinds to try, so that a lowering reads like its formula.
type refusal struct{ error }

func failf(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

func damaged(format string, args ...any) {
	failf("the TFLite file is truncated or corrupt: %s; convert or download the model again", fmt.Sprintf(format, args...))
}

func try(do func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	do()
	return nil
}
