package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/smelt/smelt/tensor"
)

const (
	magic = "\x93NUMPY"
	// dataAlignment is where NumPy starts the elements.
	dataAlignment = 64
	// maxHeaderBytes is what version 1 can express. Only the types that Smelt refuses need more.
	maxHeaderBytes = 1<<16 - 1
)

var errTruncatedHeader = errors.New("the file is truncated within its header; save it again")

type header struct {
	descr        string
	fortranOrder bool
	shape        tensor.Shape
}

// decodeHeader also returns the bytes after the header.
func decodeHeader(data []byte) (header, []byte, error) {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok {
		return header{}, nil, notNumPy(data, ".npy array", "numpy.save")
	}
	if len(rest) < 6 {
		return header{}, nil, errTruncatedHeader
	}
	var length int
	switch major, minor := rest[0], rest[1]; {
	case major == 1 && minor == 0:
		length, rest = int(binary.LittleEndian.Uint16(rest[2:])), rest[4:]
	case (major == 2 || major == 3) && minor == 0:
		length, rest = int(binary.LittleEndian.Uint32(rest[2:])), rest[6:]
	default:
		return header{}, nil, fmt.Errorf("format version %d.%d is unknown; save it as 1.0, 2.0 or 3.0", major, minor)
	}
	switch {
	case length > len(rest):
		return header{}, nil, errTruncatedHeader
	case length > maxHeaderBytes:
		return header{}, nil, fmt.Errorf("the header is too large: the limit is %d bytes", maxHeaderBytes)
	}
	h, err := parseHeader(string(rest[:length]))
	return h, rest[length:], err
}

// notNumPy explains a file that starts with the wrong bytes.
func notNumPy(start []byte, wanted, writer string) error {
	what := "it is in another format or damaged"
	switch text := string(start[:min(len(start), 64)]); {
	case text == "":
		what = "it is empty"
	case strings.HasPrefix(text, "version https://git-lfs"):
		return errors.New("the file is a Git LFS pointer; fetch its content with `git lfs pull`")
	case strings.HasPrefix(text, magic):
		what = "it is a single .npy array"
	case strings.HasPrefix(text, "PK"):
		what = "it is a zip archive, perhaps truncated"
	case text[0] == 0x80:
		what = "it looks like a Python pickle, and those are never loaded"
	}
	return fmt.Errorf("the file is not a valid %s: %s; write it with %s", wanted, what, writer)
}

// headerEntry matches one entry of the header, which is a Python dictionary.
var headerEntry = regexp.MustCompile(`^\s*['"](\w+)['"]\s*:\s*('[^']*'|"[^"]*"|\w+|\([^()]*\))\s*(?:,|$)`)

var recordDescr = regexp.MustCompile(`['"]descr['"]\s*:\s*\[`)

func parseHeader(text string) (header, error) {
	if recordDescr.MatchString(text) {
		return header{}, errors.New("the array holds records; save each field as an array of its own")
	}
	text = strings.TrimSpace(text)
	damaged := fmt.Errorf("the header %.100q is damaged; save the array again", text)
	rest, opened := strings.CutPrefix(text, "{")
	rest, closed := strings.CutSuffix(rest, "}")
	values := map[string]string{}
	for entry := headerEntry.FindStringSubmatch(rest); entry != nil; entry = headerEntry.FindStringSubmatch(rest) {
		values[entry[1]], rest = entry[2], rest[len(entry[0]):]
	}
	order := values["fortran_order"]
	shape, ok := parseShape(values["shape"])
	if !opened || !closed || strings.TrimSpace(rest) != "" || len(values) != 3 || values["descr"] == "" || !ok ||
		order != "True" && order != "False" {
		return header{}, damaged
	}
	return header{strings.Trim(values["descr"], `'"`), order == "True", shape}, nil
}

func parseShape(tuple string) (tensor.Shape, bool) {
	list, ok := strings.CutPrefix(tuple, "(")
	list = strings.TrimRight(list, ", )")
	shape := tensor.Shape{}
	if list == "" {
		return shape, ok
	}
	for field := range strings.SplitSeq(list, ",") {
		extent, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(field), "L")) // Python 2 wrote 3L
		if err != nil {
			return nil, false
		}
		shape = append(shape, extent)
	}
	return shape, ok
}

func encodeHeader(text string) []byte {
	prefix := []byte(magic + "\x01\x00")
	unpadded := len(prefix) + 2 + len(text) + 1
	text += strings.Repeat(" ", -unpadded&(dataAlignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16(prefix, uint16(len(text))), text...)
}
