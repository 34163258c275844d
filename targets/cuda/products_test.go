package cuda_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// productCase draws layers for one binding, whose tiles have a side, and whose products have at most so many rows.
type productCase struct {
	*kerneltest.Gen
	side, rows int
	element    tensor.Type
	// aligned layers have dense operands of extents that allow the widest loads.
	aligned bool
	// exact layers have the weights that tensor cores take with no rounding.
	exact bool
}

func newProductCase(g *kerneltest.Gen, parser string) productCase {
	method, side, _ := strings.Cut(parser, "_")
	c := productCase{Gen: g, side: map[string]int{"128": 128, "64": 64, "32": 32}[side], aligned: g.OneIn(2)}
	c.side = max(c.side, 16)
	c.rows, c.element = c.side+24, kerneltest.Pick(g, tensor.Float32, tensor.Float32, tensor.Float16, tensor.BFloat16)
	switch method {
	case "vector":
		c.rows, c.side = kerneltest.Pick(g, 1, 1, 3, 8), 40
	case "tiles":
		c.element = tensor.Float32
	case "packed":
		c.element, c.exact = tensor.Float32, true
	case "tensor":
		c.element = kerneltest.Pick(g, tensor.Float16, tensor.BFloat16)
	}
	return c
}

// extent is often beyond a tile, and seldom a multiple of one.
func (c productCase) extent(most int) int {
	extent := kerneltest.Pick(c.Gen, c.Between(1, most), c.Between(max(most-20, 1), most))
	if c.aligned && most >= 16 {
		return max(extent/16, 1) * 16
	}
	return extent
}

// depth makes about as much work for every tile, which for the small ones is more than their stages hold.
func (c productCase) depth() int {
	return c.extent(kerneltest.Pick(c.Gen, 40, 60+6000/c.side, 100+400000/(c.side*c.side)))
}

func (c productCase) operand(t tensor.Type, shape ...int) *layers.Value {
	data := c.Random(t, shape)
	for i := 0; t.IsFloat() && i < data.Size(); i++ {
		data.SetFloat(i, data.Float(i)/2) // so that long sums stay near 1, where the tolerance is absolute
	}
	var v *layers.Value
	if c.aligned {
		v = c.FeedDense(data, kerneltest.Pick(c.Gen, tensor.ChannelsLast, tensor.ChannelsLast, tensor.RowMajor)(len(shape)))
	} else {
		v = c.Feed(data)
	}
	switch axis := c.IntN(len(shape)); c.IntN(10) {
	case 0:
		return c.Slice(v, axis, shape[axis]-1, shape[axis], -1)
	case 1:
		return c.Broadcast(c.Slice(v, axis, 0, 1, 1), shape...)
	}
	return v
}

func (c productCase) weights(t tensor.Type, shape ...int) *layers.Value {
	if c.exact {
		return c.Constant(kerneltest.Pick(c.Gen, tensor.Float16, tensor.BFloat16), shape...)
	}
	if t == tensor.Float32 && c.OneIn(4) {
		t = kerneltest.Pick(c.Gen, tensor.Float16, tensor.BFloat16)
	}
	return kerneltest.Pick(c.Gen, c.Constant, c.operand)(t, shape...)
}

// joined follows a product by nothing, by a sigmoid, or by the greater of it and another tensor.
func (c productCase) joined(op layers.Joining, in ...*layers.Value) []*layers.Value {
	infos, err := op.Infer(in)
	c.Check(err)
	t := infos[0].Type
	switch first := layers.ArgProgram(0, t); c.IntN(3) {
	case 0:
		return c.Layer(op.Then(append(first, layers.Step{Op: layers.Sigmoid, Type: t, Args: []int{0}})), in...)
	case 1:
		greater := layers.Program{{Op: layers.Max, Type: t, Args: []int{0, 1}}}
		program := slices.Concat(first, layers.ArgProgram(1, t), greater)
		return c.Layer(op.Then(program), append(in, c.Operand(t, c.Stretchable(infos[0].Shape)...))...)
	}
	return c.Layer(op, in...)
}

// matrices returns the shapes of two operands.
func (c productCase) matrices() (left, right tensor.Shape) {
	batch, depth := c.Shape(c.Between(0, 2), 2), c.depth()
	return slices.Concat(batch, []int{c.extent(max(c.rows/batch.Size(), 1)), depth}),
		append(c.Stretchable(batch), depth, c.extent(c.side+24))
}

func (c productCase) matMul() []*layers.Value {
	left, right := c.matrices()
	if c.rows <= 8 && left[:len(left)-2].Size() > c.rows {
		return c.matMul()
	}
	bias := c.Stretchable(tensor.Shape{left[len(left)-2], right[len(right)-1]})
	return c.joined(layers.MatMul{}, c.operand(c.element, left...), c.weights(c.element, right...),
		c.Operand(c.element, bias...))
}

func (c productCase) byte() tensor.Type {
	return kerneltest.Pick(c.Gen, tensor.Int8, tensor.Int8, tensor.Uint8)
}

func (c productCase) qMatMul() []*layers.Value {
	left, right := c.matrices()
	in := []*layers.Value{c.operand(c.byte(), left...), c.weights(c.byte(), right...)}
	last, columns := len(left)-1, right[len(right)-1]
	for i, shape := range []tensor.Shape{left.With(last, 1), left.With(last-1, 1).With(last, columns)} {
		if in = append(in, layers.Scalar(in[i].Type, 0)); !c.OneIn(3) {
			in[2+i] = c.Operand(in[i].Type, c.Stretchable(shape)...)
		}
	}
	var op layers.QMatMul
	if c.OneIn(2) {
		op.Requant = new(c.Requant(1, 0.0003))
	}
	return c.Layer(op, in...)
}

// filter returns a convolution's filter, and the shapes of its input and its weights.
func (c productCase) filter(depthwise, transposed bool) (f layers.Filter, x, w tensor.Shape) {
	for {
		window, space := c.Window(kerneltest.Pick(c.Gen, 1, 2, 2, 2, 3), kerneltest.Pick(c.Gen, 1, 3, 3, 4))
		f = layers.Filter{Window: window, Groups: kerneltest.Pick(c.Gen, 1, 1, 1, 2)}
		inputs, outputs := c.extent(max(c.depth()/f.Kernel.Size(), 16)), max(c.extent(c.side+24), 4)
		if depthwise {
			f.Groups, inputs, outputs = max(c.extent(40), 2), 1, kerneltest.Pick(c.Gen, 1, 1, 1, 3)
		}
		x = slices.Concat([]int{c.Between(1, 2), f.Groups * inputs}, space)
		w = slices.Concat([]int{f.Groups * outputs, inputs}, f.Kernel)
		var op layers.Op = layers.Conv{Filter: f}
		if transposed {
			op = layers.ConvTranspose{Filter: f}
		}
		of := func(shape tensor.Shape) *layers.Value {
			return &layers.Value{Info: layers.Info{Type: tensor.Float32, Shape: shape}}
		}
		y, err := op.Infer([]*layers.Value{of(x), of(w), of(w[:1])})
		if err != nil {
			continue
		}
		if rows := y[0].Shape.Size() / w[0]; rows > c.rows/4 && rows <= c.rows && (depthwise || inputs > 1) {
			return f, x, w
		}
	}
}

func (c productCase) conv(depthwise, transposed bool) []*layers.Value {
	f, x, w := c.filter(depthwise, transposed)
	var op layers.Joining = layers.Conv{Filter: f}
	if transposed {
		op = layers.ConvTranspose{Filter: f}
	}
	return c.joined(op, c.operand(c.element, x...), c.weights(c.element, w...), c.Constant(c.element, w[0]))
}

// qConv borrows the weights and the requantisation of a trial.
func (c productCase) qConv(depthwise bool) []*layers.Value {
	f, x, w := c.filter(depthwise, false)
	l := c.QConv(f.Window, x[2:], f.Groups, w[1], w[0]/f.Groups)[0].Producer
	op, t := l.Op.(layers.QConv), c.byte()
	if op.InputZero += int(t.Min() - tensor.Int8.Min()); c.OneIn(4) {
		op.Requant = nil
	}
	return c.Layer(op, c.operand(t, x...), l.Inputs[1], l.Inputs[2])
}

// halfwordConv has the symmetric weights and the int16 input of a recurrent cell.
func (c productCase) halfwordConv() []*layers.Value {
	f, x, w := c.filter(false, false)
	return trials.Widened(func(g *kerneltest.Gen) []*layers.Value {
		for {
			y := g.QConv(f.Window, x[2:], 1, max(w[1], 16), w[0])
			if !y[0].Producer.Op.(layers.QConv).IsAsymmetric() {
				return y
			}
		}
	})(c.Gen)
}

func (c productCase) packedWeights(outputs, depth, block int) ([]*layers.Value, bool) {
	for {
		if w, ternary := c.PackedWeights(outputs, depth, block); !c.exact || !w[2].Type.IsFloat() {
			return w, ternary
		}
	}
}

func (c productCase) packedMatMul() []*layers.Value {
	depth, columns := c.depth(), c.extent(c.side+24)
	op := layers.PackedMatMul{Block: kerneltest.Pick(c.Gen, 16, 32, 48, 128, depth)}
	w, ternary := c.packedWeights(columns, depth, op.Block)
	op.Ternary = ternary
	t := kerneltest.Pick(c.Gen, tensor.Float32, tensor.Float32, tensor.Float16)
	return c.Layer(op, c.operand(t, c.extent(c.rows), depth), w[0], layers.NewLiteral(c.Data(c.Cast(w[1], t))), w[2],
		c.Constant(t, columns))
}

func (c productCase) packedConv(transposed bool) []*layers.Value {
	f, x, shape := c.filter(false, transposed)
	op := layers.PackedConv{Filter: f, Block: shape[1:].Size()}
	if shape[1]%16 == 0 && c.OneIn(2) {
		op.Block = 16
	}
	w, ternary := c.packedWeights(shape[0], shape[1:].Size(), op.Block)
	in := []*layers.Value{c.operand(tensor.Float32, x...), w[0], w[1], w[2], c.Constant(tensor.Float32, shape[0])}
	if op.Ternary = ternary; transposed {
		return c.Layer(layers.PackedConvTranspose(op), in...)
	}
	return c.Layer(op, in...)
}

func drawProduct(g *kerneltest.Gen, b *targets.Binding) []*layers.Value {
	c := newProductCase(g, b.Parser)
	depthwise, transposed := b.Parser == "depthwise", strings.HasSuffix(b.Kind, "Transpose")
	switch strings.TrimSuffix(b.Kind, "Transpose") {
	case "MatMul":
		return c.matMul()
	case "QMatMul":
		return c.qMatMul()
	case "Conv":
		return c.conv(depthwise, transposed)
	case "QConv":
		if b.Parser == "halfwords" {
			return c.halfwordConv()
		}
		return c.qConv(depthwise)
	case "PackedMatMul":
		return c.packedMatMul()
	}
	return c.packedConv(transposed)
}

func productBindings(t *testing.T) []*targets.Binding {
	target, err := builtin.Lookup("cuda")
	if err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(target.Engines, func(e *targets.Engine) bool { return e.Name == "products" })
	return target.Engines[i].Bindings
}

// forcing draws a layer for each of some bindings in turn, and gives it to that one.
type forcing struct {
	bindings []*targets.Binding
	drawn    int
	wanted   map[string]string
}

func (f *forcing) generate(g *kerneltest.Gen) []*layers.Value {
	if f.wanted == nil {
		f.wanted = map[string]string{}
	}
	b := f.bindings[f.drawn%len(f.bindings)]
	f.drawn, f.wanted[g.Nodes[0]] = f.drawn+1, b.Name
	return drawProduct(g, b)
}

func (f *forcing) choose(l *layers.Layer, rivals []*targets.Match) *targets.Match {
	i := slices.IndexFunc(rivals, func(m *targets.Match) bool { return m.Binding.Name == f.wanted[l.Nodes[0]] })
	return rivals[max(i, 0)]
}

// The default run gives each kernel one layer, in one of the orders. The long run gives it eight in each.
func TestProducts(t *testing.T) {
	testenv.Slow(t)
	all, rounds := productBindings(t), 1
	if testenv.Full() {
		rounds = 8
	}
	for half, order := range []string{"forward", "reverse"} {
		for round := range rounds {
			t.Run(fmt.Sprint(order, round), func(t *testing.T) {
				t.Setenv("SMELT_CUDA_SIM_ORDER", order)
				// An image with a QMatMul is run many times, on new inputs, so those get one of their own.
				images := map[bool][]*targets.Binding{}
				for i, b := range all {
					if testenv.Full() || i%2 == half {
						isRerun := b.Kind == "QMatMul"
						images[isRerun] = append(images[isRerun], b)
					}
				}
				for _, bindings := range images {
					checkBindings(t, bindings)
				}
			})
		}
	}
}

func checkBindings(t *testing.T, bindings []*targets.Binding) {
	f, kernels := &forcing{bindings: bindings}, []string(nil)
	for _, b := range bindings {
		kernels = append(kernels, "products/"+b.Name)
	}
	kerneltest.Suite{
		Target: "cuda-sim", Cases: len(kernels), Whole: true, Generate: f.generate, Kernels: kernels, Engine: "products",
		Configure: func(_ *kerneltest.Gen, o *deployer.Options) { o.Tiling.Choose = f.choose },
	}.Run(t)
}
