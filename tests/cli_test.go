// Package tests checks Smelt from the outside: its commands, and whole models on every target.
package tests

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/smelt/smelt/command"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile/npy"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"smelt": func() { os.Exit(command.Main()) }})
}

// TestScripts runs testdata/script. $DIGITS is the folder of the example.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("DIGITS", filepath.Join(testenv.Root(), "examples", "digits"))
			env.Setenv("SMELT_CACHE", "off")
			env.Values["test"] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": status, "need": need, "model": writeModel, "array": writeArray, "archive": writeArchive,
		},
	})
}

// status N COMMAND... runs a command, which must exit with N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// need NAME... skips the script unless each target's tools, or each program, is installed.
func need(ts *testscript.TestScript, _ bool, names []string) {
	for _, name := range names {
		_, err := exec.LookPath(name)
		if platform, unknown := builtin.Lookup(name); unknown == nil {
			err = runner.Check(platform)
		}
		if err != nil {
			testenv.Missing(ts.Value("test").(testing.TB), err)
		}
	}
}

// model FILE OPERATOR NAME:TYPE:DIMS... ATTRIBUTE=VALUE... writes a model of one node, whose output is y.
func writeModel(ts *testscript.TestScript, _ bool, args []string) {
	dot := strings.LastIndex(args[1], ".")
	node := &onnx.Node{Name: "only", Domain: args[1][:max(dot, 0)], OpType: args[1][dot+1:], Outputs: []string{"y"}}
	graph := &onnx.Graph{Nodes: []*onnx.Node{node}, Outputs: []onnx.ValueInfo{{Name: "y"}}}
	for _, input := range args[2:] {
		if name, value, isAttribute := strings.Cut(input, "="); isAttribute {
			attribute := &onnx.Attribute{Name: name, Kind: onnx.AttrString, String: value}
			if number, err := strconv.ParseInt(value, 10, 64); err == nil {
				attribute = &onnx.Attribute{Name: name, Kind: onnx.AttrInt, Int: number}
			}
			node.Attributes = append(node.Attributes, attribute)
			continue
		}
		fields := strings.Split(input, ":")
		element, err := tensor.ParseType(fields[1])
		ts.Check(err)
		declared := &onnx.ValueType{Element: element, HasShape: true}
		for dim := range strings.SplitSeq(fields[2], ",") {
			if extent, err := strconv.Atoi(dim); err == nil {
				declared.Dims = append(declared.Dims, onnx.Dim{Value: extent})
			} else {
				declared.Dims = append(declared.Dims, onnx.Dim{Value: -1, Param: dim})
			}
		}
		node.Inputs = append(node.Inputs, fields[0])
		graph.Inputs = append(graph.Inputs, onnx.ValueInfo{Name: fields[0], Type: declared})
	}
	content, err := onnx.EncodeModel(&onnx.Model{IRVersion: 8, Opsets: map[string]int{"": 17}, Graph: graph})
	save(ts, args[0], content, err)
}

// array FILE TYPE DIMS VALUE... writes an .npy or a .pb file.
func writeArray(ts *testscript.TestScript, _ bool, args []string) {
	element, err := tensor.ParseType(args[1])
	ts.Check(err)
	var shape tensor.Shape
	for dim := range strings.SplitSeq(args[2], ",") {
		extent, err := strconv.Atoi(dim)
		ts.Check(err)
		shape = append(shape, extent)
	}
	array := tensor.New(element, shape)
	for i, word := range args[3:] {
		value, err := strconv.ParseFloat(word, 64)
		ts.Check(err)
		array.SetFloat(i, value)
	}
	content, err := onnx.EncodeData(ports.Data{Tensors: []*tensor.Tensor{array}})
	if filepath.Ext(args[0]) == ".npy" {
		content, err = npy.Encode(array)
	}
	save(ts, args[0], content, err)
}

// archive FILE NAME=FILE... gathers .npy files into an .npz.
func writeArchive(ts *testscript.TestScript, _ bool, args []string) {
	var values []ports.Data
	for _, member := range args[1:] {
		name, file, _ := strings.Cut(member, "=")
		array, err := npy.Decode([]byte(ts.ReadFile(file)))
		ts.Check(err)
		values = append(values, ports.Data{Name: name, Tensors: []*tensor.Tensor{array}})
	}
	content, err := npy.EncodeArchive(values)
	save(ts, args[0], content, err)
}

func save(ts *testscript.TestScript, name string, content []byte, err error) {
	ts.Check(err)
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(name)), 0o777))
	ts.Check(os.WriteFile(ts.MkAbs(name), content, 0o666))
}
