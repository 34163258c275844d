package onnx

import (
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/gogo/protobuf/proto"

	"github.com/smelt/smelt/internal/fileio"
)

const (
	// leastExternalBytes keeps shapes and scales inline, where other tools' shape inference looks for them.
	leastExternalBytes = 1024
	// externalAlignment lets a reader map each tensor of a side file.
	externalAlignment = 4096
)

// Written describes a model's files.
type Written struct {
	// Paths has the model and then, if it has one, its side file.
	Paths []string
	Bytes int
}

// WriteModel writes a model. If one file cannot hold it, its weights go to a side file, whose name is the model's with
// ".data" added. Either both files change or neither does.
func WriteModel(path string, m *Model) (Written, error) { return writeModel(path, m, maxFileBytes) }

func writeModel(path string, m *Model, inlineLimit int) (Written, error) {
	message, err := encodeModel(m)
	if err != nil {
		return Written{}, fmt.Errorf("%s: %w", path, err)
	}
	name := filepath.Base(path)
	var side []byte
	if proto.Size(message) > inlineLimit {
		side = moveOut(message.Graph, name+".data", nil)
	}
	content, err := marshal(message)
	if err != nil {
		return Written{}, fmt.Errorf("%s: %w", path, err)
	}
	if side == nil {
		return Written{[]string{path}, len(content)}, fileio.WriteFile(path, content)
	}
	err = fileio.Update(filepath.Dir(path), map[string][]byte{name: content, name + ".data": side}, nil)
	return Written{[]string{path, path + ".data"}, len(content) + len(side)}, err
}

// moveOut appends the large initializers of a graph and its subgraphs to a side file.
func moveOut(g *graphProto, location string, side []byte) []byte {
	for _, t := range g.Initializers {
		data := orZero(t.RawData).bytes
		if len(data) < leastExternalBytes {
			continue
		}
		side = append(side, make([]byte, -len(side)&(externalAlignment-1))...)
		t.RawData, t.Location = nil, new(int32(locationExternal))
		t.ExternalData = []*entryProto{
			{"location", location}, {"offset", strconv.Itoa(len(side))}, {"length", strconv.Itoa(len(data))},
		}
		side = append(side, data...)
	}
	for _, n := range g.Nodes {
		for _, a := range n.Attributes {
			if a.Graph != nil {
				side = moveOut(a.Graph, location, side)
			}
		}
	}
	return side
}

// Size is the bytes that a model takes with all of its weights inline, even if no file could hold them.
func Size(m *Model) (int, error) {
	message, err := encodeModel(m)
	if err != nil {
		return 0, err
	}
	return proto.Size(message), nil
}
