package partition_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/partition"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// chip has an engine that takes QAdd, with a byte of stream for each layer. It counts the layers that it compiles.
func chip(limits string, compiled *int) *targets.Platform {
	manifest := `{version: 1, name: chip, engines: [{name: npu, regions: {stream: {packer: bytes}, code: ";", ` + limits + `},
  bindings: [{name: add, kind: QAdd, signatures: ["(int8, int8) -> int8"]}]}]}`
	return must(targets.Family{
		Files: fstest.MapFS{targets.ManifestName: {Data: []byte(manifest)}},
		Packers: map[string]targets.Packer{"bytes": func(r *targets.Region) error {
			r.Stream, *compiled = make([]byte, len(r.Layers)), *compiled+len(r.Layers)
			return nil
		}},
	}.Load(".", func(string) (*targets.Platform, error) { return builtin.Lookup("generic") }))
}

var (
	square = tensor.Shape{4, 4}
	mean   = must(layers.NewQAdd([2]float64{0.6, 0.5}, [2]int{}, layers.FullRange(tensor.Int8, 0)))
)

func randomData(random *rand.Rand) *tensor.Tensor {
	data := tensor.New(tensor.Int8, square)
	for i := range data.Data {
		data.Data[i] = byte(random.Uint32())
	}
	return data
}

// laidOut gives each value its place, as the last pass does.
func laidOut(g *layers.Graph) *layers.Graph {
	for _, l := range g.Layers {
		y := l.Outputs[0]
		if y.Place = tensor.Contiguous(y.Shape); y != y.Root() {
			y.Place, _ = l.Op.(layers.View).View(l.Inputs[0].Place, y.Shape)
		}
	}
	return g
}

// randomGraph mixes the engine's layers, the host's, views and constants.
func randomGraph(random *rand.Rand) *layers.Graph {
	var b layers.Builder
	values := []*layers.Value{b.Input("a", tensor.Int8, square), b.Input("b", tensor.Int8, square)}
	recent := func() *layers.Value { return values[len(values)-1-random.IntN(min(len(values), 5))] }
	for range 5 + random.IntN(60) {
		switch x := recent(); random.IntN(8) {
		case 0:
			values = append(values, b.Apply(layers.Xor, x, recent()))
		case 1:
			values = append(values, b.Transpose(x, 1, 0))
		case 2:
			values = append(values, b.One(mean, x, layers.NewLiteral(randomData(random))))
		default:
			values = append(values, b.One(mean, x, recent()))
		}
	}
	return laidOut(b.Finish(recent(), recent(), values[len(values)-1]))
}

func regionsOf(g *layers.Graph) (regions []*targets.Region) {
	g.Walk(func(l *layers.Layer) {
		if r, ok := l.Op.(*targets.Region); ok {
			regions = append(regions, r)
		}
	})
	return regions
}

// leastRegions is the most stretches of the engine's layers that any path has, which no convex partition can beat.
func leastRegions(g *layers.Graph) (most int) {
	stretches := map[*layers.Value]int{}
	isAdd := func(v *layers.Value) bool { _, is := layers.ProducedBy[layers.QAdd](v.Root()); return is }
	for _, l := range g.Layers {
		y := l.Outputs[0]
		for _, x := range l.Inputs {
			count := stretches[x]
			if isAdd(y) && !isAdd(x) {
				count++
			}
			stretches[y] = max(stretches[y], count)
		}
		most = max(most, stretches[y])
	}
	return most
}

// execute runs a region by its addresses alone, as hardware would.
func execute(r *targets.Region, in []*tensor.Tensor) (out []*tensor.Tensor) {
	bases := [][]byte{r.Weights, make([]byte, r.ScratchBytes)}
	for _, y := range r.Outputs {
		out = append(out, tensor.New(y.Type, y.Shape))
	}
	for _, t := range slices.Concat(in, out) {
		bases = append(bases, t.Data)
	}
	for _, m := range r.Layers {
		at := func(t targets.Tensor, index []int) *byte {
			return &bases[t.Base][tensor.View{Strides: t.Strides, Offset: t.Offset}.At(index)]
		}
		for _, index := range square.Indices() {
			a, b := int64(int8(*at(m.X(), index))), int64(int8(*at(m.In(1), index)))
			*at(m.Y(), index) = byte(mean.Round(a*int64(mean.Multipliers[0]) + b*int64(mean.Multipliers[1])))
		}
	}
	return out
}

func TestRegionsAreConvexAndWithinTheirLimits(t *testing.T) {
	for limits, holds := range map[string]func(*targets.Region) bool{
		"":                              func(*targets.Region) bool { return true },
		"max_layers: 3":                 func(r *targets.Region) bool { return len(r.Layers) <= 3 },
		"max_inputs: 2, max_outputs: 1": func(r *targets.Region) bool { return len(r.Inputs) <= 2 && len(r.Outputs) == 1 },
		"max_scratch: 32":               func(r *targets.Region) bool { return r.ScratchBytes <= 32 },
		"max_weights: 16":               func(r *targets.Region) bool { return len(r.Weights) <= 16 },
		"max_stream: 5":                 func(r *targets.Region) bool { return len(r.Stream) <= 5 },
	} {
		target := chip(limits, new(int))
		for seed := range uint64(150) {
			random := rand.New(rand.NewPCG(seed, 0))
			g := randomGraph(random)
			cut := must(partition.Graph(g, target, 0))
			// A region that is not convex would read a value before it is defined.
			if err := cut.Verify(); err != nil || g.Verify() != nil {
				t.Fatalf("%q, seed %d: %v\n%v", limits, seed, err, cut)
			}
			in := []*tensor.Tensor{randomData(random), randomData(random)}
			if !slices.EqualFunc(must(cut.Evaluate(in...)), must(g.Evaluate(in...)), (*tensor.Tensor).Equal) ||
				strings.Contains(cut.String(), "QAdd") {
				t.Fatalf("%q, seed %d: %v\nbecame\n%v", limits, seed, g, cut)
			}
			regions := regionsOf(cut)
			if limits == "" && len(regions) != leastRegions(g) {
				t.Errorf("seed %d: %d regions, where %d would do", seed, len(regions), leastRegions(g))
			}
			for _, r := range regions {
				in = nil
				for range r.Inputs {
					in = append(in, randomData(random))
				}
				if !holds(r) || !slices.EqualFunc(execute(r, in), must(r.Body.Evaluate(in...)), (*tensor.Tensor).Equal) {
					t.Fatalf("%q, seed %d: a region breaks its limit, or has wrong addresses:\n%v", limits, seed, r.Body)
				}
			}
		}
	}
}

// blocks is a chain of residual blocks of three layers.
func blocks(count int) *layers.Graph {
	var b layers.Builder
	x := b.Input("x", tensor.Int8, square)
	for range count {
		inner := b.One(mean, x, x)
		x = b.One(mean, x, b.One(mean, inner, inner))
	}
	return laidOut(b.Finish(x))
}

func TestRegionsAreAsLongAsTheLimitsAllow(t *testing.T) {
	for limits, want := range map[string][]int{
		"":                {300},
		"max_layers: 130": {130, 130, 40},
		"max_stream: 200": {200, 100},
		// A region cannot end inside a block, whose input would be a second output.
		"max_layers: 200, max_outputs: 1": {198, 102},
		// The residual sum reads two tensors, and so is the host's.
		"max_inputs: 1": slices.Repeat([]int{2}, 100),
	} {
		var got []int
		for _, r := range regionsOf(must(partition.Graph(blocks(100), chip(limits, new(int)), 0))) {
			got = append(got, len(r.Layers))
		}
		if !slices.Equal(got, want) {
			t.Errorf("with %q the regions have %v layers, not %v", limits, got, want)
		}
	}
}

func TestWorkGrowsAsTheGraphDoes(t *testing.T) {
	for _, limits := range []string{"", "max_layers: 4", "max_stream: 7", "max_scratch: 16"} {
		cost := func(count int) (compiled int, allocations float64) {
			g, target := blocks(count), chip(limits, &compiled)
			allocations = testing.AllocsPerRun(1, func() { must(partition.Graph(g, target, 0)) })
			return compiled, allocations
		}
		few, fewer := cost(100)
		many, more := cost(800)
		if many > 12*few || more > 12*fewer {
			t.Errorf("with %q, 8 times the layers take %d compiled layers for %d, and %v allocations for %v",
				limits, many, few, more, fewer)
		}
	}
}

func TestTheBodyOfALoopHasRegions(t *testing.T) {
	var b layers.Builder
	x := b.Input("x", tensor.Int8, square)
	g := laidOut(b.Finish(b.One(layers.Loop{Body: blocks(2), Carried: 1, Count: 3}, x)))
	cut, in := must(partition.Graph(g, chip("", new(int)), 0)), randomData(rand.New(rand.NewPCG(1, 1)))
	if partition.Longest(cut) != 6 || !must(cut.Evaluate(in))[0].Equal(must(g.Evaluate(in))[0]) {
		t.Errorf("the loop became\n%v", cut)
	}
}
