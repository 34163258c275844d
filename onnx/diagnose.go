package onnx

import (
	"bytes"
	"errors"
	"fmt"
	"unicode"
	"unicode/utf8"
)

var errFileTooLarge = errors.New("the file is too large: protobuf's limit is 2 GB; save the weights as external data")

const lfsPrefix = "version https://git-lfs.github.com/spec/"

// lookalikes are the files that people bring in place of an ONNX file.
var lookalikes = []struct {
	offset       int
	magic        string
	what, wayOut string
}{
	{0, lfsPrefix, "a Git LFS pointer", "fetch its content with `git lfs pull`"},
	{4, "TFL3", "a TensorFlow Lite (TFLite) model", "give it as the model, not as data"},
	{4, "ORTM", "a model in ONNX Runtime's own format", "use the .onnx file from which it was made"},
	{0, "PK\x03\x04", "a zip archive, as PyTorch, Keras and NumPy write", "unpack it, or export the model to ONNX"},
	{0, "\x1f\x8b", "compressed with gzip", "unpack it first"},
	{0, "\x89HDF", "an HDF5 file, as Keras writes", "convert it with tf2onnx"},
	{0, "GGUF", "a GGUF model", "export the original model to ONNX"},
	{0, "\x93NUMPY", "a NumPy array", "arrays are read from files named .npy"},
	{8, `{"`, "a safetensors file, which has weights but no graph", "export the model to ONNX"},
}

// recognise names the format of a file that is not ONNX. It returns nil if it cannot.
func recognise(data []byte, wanted string) error {
	if len(data) == 0 {
		return fmt.Errorf("the file is empty (0 bytes); export or download the %s again", wanted)
	}
	for _, format := range lookalikes {
		if bytes.HasPrefix(data[min(format.offset, len(data)):], []byte(format.magic)) {
			return fmt.Errorf("the file is not an ONNX %s: it is %s; %s", wanted, format.what, format.wayOut)
		}
	}
	if isText(data[:min(len(data), 512)]) {
		return fmt.Errorf("the file is not a binary ONNX %s: it is text that starts with %.40q; if it is a web page, "+
			"download the raw file", wanted, data)
	}
	return nil
}

func isText(data []byte) bool {
	first, _ := utf8.DecodeRune(data)
	return first != utf8.RuneError && !bytes.ContainsFunc(data, func(r rune) bool {
		return unicode.IsControl(r) && !unicode.IsSpace(r)
	})
}

// diagnose explains why a file did not decode.
func diagnose(data []byte, wanted string, cause error) error {
	if err := recognise(data, wanted); err != nil {
		return err
	}
	if errors.Is(cause, errTruncated) {
		return fmt.Errorf("the file is truncated (%w after %d bytes); export or download the %s again",
			cause, len(data), wanted)
	}
	return fmt.Errorf("the file is corrupt or is not an ONNX %s (%w); export or download it again", wanted, cause)
}
