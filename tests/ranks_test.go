package tests

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// shard is one rank's part of a transformer block. With one rank it is the whole, and has no exchange.
type shard struct {
	*dialectModel
	rank, ranks int
}

// weights returns the rank's part, along an axis, of a matrix that is the same for all.
func (s shard) weights(rows, columns, axis int) integers {
	all, shape := s.draw(-1000, 1000, tensor.Shape{rows, columns}), tensor.Shape{rows, columns}
	shape[axis] /= s.ranks
	data := tensor.New(tensor.Float32, shape)
	for position, index := range shape.Indices() {
		at := []int{index[0], index[1]}
		at[axis] += s.rank * shape[axis]
		data.SetFloat(position, float64(all[at[0]*columns+at[1]])/2000)
	}
	name := fmt.Sprint("w", len(s.Initializers))
	s.Initializers = append(s.Initializers, onnx.Initializer{Name: name, Tensor: data})
	return integers{name: name}
}

func (s shard) exchange(opType string, axis int, x integers) integers {
	if s.ranks == 1 {
		return x
	}
	given := map[string]attributes{"AllReduce": nil, "AllToAll": {"group_size": s.ranks}}
	if _, fixed := given[opType]; !fixed {
		given[opType] = attributes{"group_size": s.ranks, "axis": axis}
	}
	y := s.node(opType, given[opType], x)
	s.Nodes[len(s.Nodes)-1].Domain = "com.microsoft"
	return y
}

func (s shard) reshape(x integers, shape ...int) integers {
	return s.node("Reshape", nil, x, s.literal(tensor.Int64, tensor.Shape{len(shape)}, shape...))
}

func (s shard) transpose(x integers, order ...int) integers {
	return s.node("Transpose", attributes{"perm": order}, x)
}

func newShard(rank, ranks int) shard {
	const tokens, width, depth, hidden = 8, 16, 4, 32
	s := shard{newDialectModel(0), rank, ranks}
	x := s.input(tensor.Int8, tokens, width)
	heads := func(order ...int) integers {
		return s.transpose(s.reshape(s.node("MatMul", nil, x, s.weights(width, width, 1)), tokens, -1, depth), order...)
	}
	scores := s.node("Softmax", attributes{"axis": 2}, s.node("MatMul", nil, heads(1, 0, 2), heads(1, 2, 0)))
	mixed := s.reshape(s.transpose(s.node("MatMul", nil, scores, heads(1, 0, 2)), 1, 0, 2), tokens, -1)
	x = s.node("Add", nil, x, s.exchange("AllReduce", 0, s.node("MatMul", nil, mixed, s.weights(width, width, 0))))

	inner := s.node("Relu", nil, s.node("MatMul", nil, x, s.weights(width, hidden, 1)))
	partial := s.node("MatMul", nil, inner, s.weights(hidden, width, 0))
	for axis := range 2 {
		s.expect(s.exchange("AllGather", axis, s.node("Tanh", nil, s.exchange("ReduceScatter", axis, partial))), nil)
	}
	// From some columns of all tokens to all columns of some tokens.
	byToken := s.transpose(s.reshape(s.exchange("AllToAll", 0, inner), ranks, tokens/ranks, -1), 1, 0, 2)
	s.expect(s.exchange("AllGather", 0, s.reshape(byToken, -1, hidden)), nil)
	return s
}

func (s shard) write(t *testing.T) string {
	t.Helper()
	file, path := s.file(), filepath.Join(t.TempDir(), "model.onnx")
	file.Opsets["com.microsoft"] = 1
	if _, err := onnx.WriteModel(path, file); err != nil {
		t.Fatal(err)
	}
	return path
}

// mpirun runs each model as one rank, and returns the folders of their outputs.
func mpirun(t *testing.T, shards ...shard) (folders []string, output string, err error) {
	t.Helper()
	for _, tool := range []string{"mpirun", "mpicc"} {
		if _, err := exec.LookPath(tool); err != nil {
			testenv.Missing(t, errors.Join(err, errors.New("install libopenmpi-dev and openmpi-bin")))
		}
	}
	arguments := []string{"--oversubscribe"}
	for _, s := range shards {
		folders = append(folders, t.TempDir())
		arguments = append(arguments, "-n", "1", "smelt", "run", s.write(t), "--target", "generic",
			"-o", folders[len(folders)-1], ":")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "mpirun", arguments[:len(arguments)-1]...)
	command.Env = append(os.Environ(), "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_btl=self,vader", "OMPI_MCA_pml=ob1",
		"OMPI_MCA_btl_vader_single_copy_mechanism=none")
	text, err := command.CombinedOutput()
	return folders, string(text), err
}

func TestSplitBlockEqualsTheWhole(t *testing.T) {
	t.Parallel()
	whole, output, err := mpirun(t, newShard(0, 1))
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, ranks := range []int{2, 4} {
		var shards []shard
		for rank := range ranks {
			shards = append(shards, newShard(rank, ranks))
		}
		folders, output, err := mpirun(t, shards...)
		if err != nil {
			t.Fatalf("%d ranks: %v\n%s", ranks, err, output)
		}
		for rank, folder := range folders {
			for i := range shards[rank].Outputs {
				name := fmt.Sprintf("output_%d.pb", i)
				got, gotErr := tensorfile.ReadTensor(filepath.Join(folder, name))
				want, err := tensorfile.ReadTensor(filepath.Join(whole[0], name))
				if err = errors.Join(gotErr, err); err == nil {
					err = cases.Tolerance{Relative: new(1e-5), Absolute: new(1e-5)}.Compare(got, want)
				}
				if err != nil {
					t.Errorf("rank %d of %d, %s: %v", rank, ranks, name, err)
				}
			}
		}
	}
}

func TestTooFewRanksAreAnError(t *testing.T) {
	t.Parallel()
	if _, output, err := mpirun(t, newShard(0, 2)); err == nil || !strings.Contains(output, "NET_ERROR_RANKS") {
		t.Errorf("got %v\n%s", err, output)
	}
}

func TestExchangesAwayFromMPI(t *testing.T) {
	t.Parallel()
	unused := newShard(0, 2)
	unused.Outputs = unused.Outputs[:2]
	for _, c := range []struct {
		shard
		target, want string
	}{
		{newShard(0, 2), "cortex-m4", "the firmware must define net_all_reduce"},
		{newShard(0, 2), "cuda", "cannot reach other ranks"},
		{unused, "generic", "nothing uses its result"},
	} {
		target, targetErr := builtin.Lookup(c.target)
		model, err := deployer.Load(c.write(t))
		if err := errors.Join(targetErr, err); err != nil {
			t.Fatal(err)
		}
		d, err := model.Compile(deployer.Options{Target: target})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(d.Notices)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.target, got, c.want)
		}
	}
}
