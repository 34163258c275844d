package randomgraph

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// Opsets are those that Generate takes. The usual ones are listed more than once.
var Opsets = []int{7, 9, 10, 11, 12, 13, 13, 14, 15, 16, 17, 17, 18, 18, 19, 20, 21, 21, 22, 23, 24, 25}

// recipe adds a few nodes, and returns the value that later ones may read.
type recipe func(*generator) *value

// themes are the lists from which the recipes of one graph come, so that nodes meet those that they meet in models.
var themes = [][]recipe{
	slices.Concat(arithmetic, views, indexing, reductions, windows, products, patterns, control, lengths),
	slices.Concat(rare, attentions, views[:3], arithmetic[:3]),
	slices.Concat(arithmetic, views, indexing, reductions, control, lengths),
	slices.Concat(views, views, indexing, arithmetic[:3], products[:1], windows[:2]),
	slices.Concat(windows, windows, joints, arithmetic[:3]),
	slices.Concat(products, patterns, patterns, attentions, views[:3], arithmetic[:3]),
	slices.Concat(quantizedLayers, quantizedWindows),
	slices.Concat(quantizedLayers, quantizedWindows, conversions, views[:3], arithmetic[:3], control[:1]),
	slices.Concat(pruning, pruning, quantizedTokens, specialists),
}

// imageThemes are those whose graphs can be streamed and tiled.
var imageThemes = [][]recipe{slices.Concat(windows[:4], windows[:4], joints, arithmetic[:2]), quantizedWindows}

// Options say what sort of graph to generate.
type Options struct {
	Opset int
	// Images asks for a chain of convolutions and the like on a larger image, which can be streamed.
	Images bool
	// Wide asks for fewer nodes, with extents that span several of a tuned kernel's tiles.
	Wide bool
	// Lengths gives run-time lengths to the operands of all sorts of nodes.
	Lengths bool
	// Runs, if above 1, asks for a graph with states, and with data for so many consecutive runs.
	Runs int
	// Step, if positive, asks for states that grow by so many positions in each run. Past is how many they start with.
	Past, Step int
	// Math is "int8" or "bfloat16" for one product, whose operands that setting of --math leaves as they are.
	Math string
}

// generator is a graph while it grows.
type generator struct {
	*Graph
	*rand.Rand
	options Options
	prefix  string
	names   int
	images  bool
	wide    bool
	// short makes the data multiples of a quarter, so that arithmetic is exact and ties are common.
	short bool
	// element is the type of most new inputs.
	element tensor.Type
	// stepTypes are those of quantised activations.
	stepTypes []tensor.Type
	// pool has the values that a recipe may read, oldest first, and results all that recipes have given.
	pool, results []*value
	// depth counts the subgraphs around the node that is being added.
	depth int
	// redraws give other data for the tensors that may have any.
	redraws map[*tensor.Tensor]func() *tensor.Tensor
}

func newGenerator(seed uint64, o Options) *generator {
	graph := &Graph{Opset: o.Opset, values: map[string]*value{}, rules: map[string]rule{}, most: limits{700, 6000, 150_000}}
	if o.Wide {
		graph.most = limits{12_000, 40_000, 2_500_000}
	} else if o.Runs > 1 {
		graph.most = limits{200, 1500, 40_000}
	}
	return &generator{
		Graph: graph, Rand: rand.New(rand.NewPCG(seed, uint64(o.Opset))),
		prefix: fmt.Sprint("g", seed, "_"), images: o.Images, wide: o.Wide, element: tensor.Float32,
		stepTypes: byteTypes, options: o, redraws: map[*tensor.Tensor]func() *tensor.Tensor{},
	}
}

// Generate returns the graph of a seed. It fails if Smelt refuses one of the nodes, which are all valid.
func Generate(seed uint64, o Options) (*Graph, error) {
	random := rand.New(rand.NewPCG(seed, uint64(o.Opset)))
	for {
		g := newGenerator(seed, o)
		g.Rand = random
		if err := layers.Try(g.generate); err == nil {
			return g.Graph, nil
		} else if !errors.Is(err, errUnsuitable) {
			return nil, fmt.Errorf("graph %d: %w", seed, err)
		}
	}
}

func (g *generator) generate() {
	o := g.options
	g.short = g.oneIn(4)
	theme, most := pick(g, themes...), 6
	if o.Math != "" {
		theme, most = mathThemes[o.Math], 1
	} else if o.Runs > 1 {
		theme, most = g.stateTheme(), 4
	} else if o.Images {
		theme = pick(g, imageThemes...)
	} else if o.Wide {
		theme, most, g.element = pick(g, wideThemes...), 3, pick(g, tensor.Float32, pick(g, floats...))
	} else if g.oneIn(4) {
		g.element = pick(g, plainTypes...)
	}
	if g.Opset < 10 && o.Math == "" && o.Runs <= 1 && (o.Images || g.oneIn(2)) { // there is no quantisation yet
		theme = imageThemes[0]
	}
	if g.Opset >= 21 && g.oneIn(3) {
		g.stepTypes = []tensor.Type{tensor.Int16}
	}
	g.grow(theme, g.between(max(most/3, 1), most))
	require(len(g.results) > 0)
	if g.chooseOutputs(); o.Lengths && o.Step == 0 {
		g.lengthen()
	}
	if o.Runs > 1 {
		g.runLater()
	}
}

// grow follows so many recipes, unless too many turn out unsuitable.
func (g *generator) grow(theme []recipe, count int) {
	for tries := 8 * count; count > 0 && tries > 0; tries-- {
		if g.attempt(func() { g.offer(pick(g, theme...)(g)) }) {
			count--
		}
	}
}

// attempt undoes what it has added if that turns out unsuitable.
func (g *generator) attempt(add func()) bool {
	nodes, pool, results, depth, states := g.nodes, g.pool, g.results, g.depth, g.states
	err := layers.Try(add)
	if errors.Is(err, errUnsuitable) {
		g.nodes, g.pool, g.results, g.depth, g.states = nodes, pool, results, depth, states
		return false
	}
	check(err)
	return true
}

// check unwinds to attempt, or to Generate.
func check(err error) { new(layers.Builder).Check(err) }

// require gives up the recipe unless a condition holds.
func require(condition bool) {
	if !condition {
		check(errUnsuitable)
	}
}

// since gives up the recipe in older opsets.
func (g *generator) since(opset int) { require(g.Opset >= opset) }

// offer makes a value a result of the graph, which later recipes may read if it is tame.
func (g *generator) offer(v *value) *value {
	require(isPlain(v.Type) && !v.constant)
	if g.results = append(g.results, v); v.isTame() {
		g.pool = append(g.pool, v)
	}
	return v
}

// isTame reports whether any operator may read the value. Runtimes differ on NaN, on overflow and on empty tensors.
func (v *value) isTame() bool {
	return v.Size() > 0 && !v.dynamic && !v.coarse && (v.Type.IsFloat() || v.bounds == nil) && v.isModest()
}

func (v *value) isModest() bool {
	return !slices.ContainsFunc(v.Floats(), func(x float64) bool { return !(x > -1000 && x < 1000) })
}

// chooseOutputs takes the new states, the results that nothing reads, and a few others.
func (g *generator) chooseOutputs() {
	for _, s := range g.states {
		g.outputs = append(g.outputs, s.next)
	}
	for _, v := range slices.Backward(g.results) {
		isRead := slices.ContainsFunc(needed(g.nodes, g.outputs), func(n *onnx.Node) bool {
			return slices.Contains(n.Outputs, v.name)
		})
		if !slices.Contains(g.outputs, v.name) && (!isRead || g.oneIn(8)) {
			g.outputs = append(g.outputs, v.name)
		}
	}
	g.nodes = needed(g.nodes, g.outputs)
}

func (g *generator) name() string {
	g.names++
	return fmt.Sprint(g.prefix, g.names)
}

// op adds a node with one output. The arguments are operands, where nil omits one, attributes, and perhaps a rule.
func (g *generator) op(operator string, arguments ...any) *value {
	return g.ops(operator, 1, arguments...)[0]
}

// ops adds a node. The operator's name may start with a domain and a colon.
func (g *generator) ops(operator string, outputs int, arguments ...any) []*value {
	n := &onnx.Node{OpType: operator}
	if domain, name, found := strings.Cut(operator, ":"); found {
		n.Domain, n.OpType = domain, name
	}
	var in []*value
	var own rule
	for _, argument := range flatten(arguments) {
		if r, isRule := argument.(rule); isRule {
			own = r
		} else if a, isAttribute := argument.(*onnx.Attribute); !isAttribute {
			v, _ := argument.(*value)
			in = append(in, v)
		} else if a != nil {
			n.Attributes = append(n.Attributes, a)
		}
	}
	for len(in) > 0 && in[len(in)-1] == nil {
		in = in[:len(in)-1]
	}
	n.Inputs = make([]string, len(in))
	for i, v := range in {
		if v != nil {
			n.Inputs[i] = v.name
		}
	}
	for range outputs {
		n.Outputs = append(n.Outputs, g.name())
	}
	g.rules[n.Outputs[0]] = own
	out, err := g.run(n, g.values)
	if err != nil && !errors.Is(err, errUnsuitable) {
		alone := Graph{Opset: g.Opset, nodes: []*onnx.Node{n}, values: g.values}
		err = fmt.Errorf("%w\n%v", err, &alone)
	}
	check(err)
	g.nodes = append(g.nodes, n)
	return out
}

func flatten(arguments []any) []any {
	var flat []any
	for _, argument := range arguments {
		switch list := argument.(type) {
		case []any:
			flat = append(flat, flatten(list)...)
		case []*value:
			for _, v := range list {
				flat = append(flat, v)
			}
		default:
			flat = append(flat, argument)
		}
	}
	return flat
}

func attr(name string, content any) *onnx.Attribute {
	a := &onnx.Attribute{Name: name, Kind: onnx.AttrInt}
	switch content := content.(type) {
	case int:
		a.Int = int64(content)
	case tensor.Type:
		a.Int = int64(content)
	case bool:
		a.Int = tensor.BoolScalar(content).Int()
	case float64:
		a.Kind, a.Float = onnx.AttrFloat, float32(content)
	case string:
		a.Kind, a.String = onnx.AttrString, content
	case []string:
		a.Kind, a.Strings = onnx.AttrStrings, content
	case []int:
		a.Kind = onnx.AttrInts
		for _, v := range content {
			a.Ints = append(a.Ints, int64(v))
		}
	case []float64:
		a.Kind = onnx.AttrFloats
		for _, v := range content {
			a.Floats = append(a.Floats, float32(v))
		}
	case *tensor.Tensor:
		a.Kind, a.Tensor = onnx.AttrTensor, content
	case *onnx.Graph:
		a.Kind, a.Graph = onnx.AttrGraph, content
	default:
		check(fmt.Errorf("attribute %s cannot hold a %T", name, content))
	}
	return a
}

func attributesOf[T any](contents map[string]T) (attributes []any) {
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		attributes = append(attributes, attr(name, contents[name]))
	}
	return attributes
}

// maybe is an attribute that is left to its default half of the time.
func (g *generator) maybe(name string, content any) *onnx.Attribute {
	return when(g.oneIn(2), attr(name, content))
}

// when is an attribute or an operand that is omitted unless a condition holds.
func when[T any](condition bool, v *T) *T {
	if condition {
		return v
	}
	return nil
}

// list is an attribute before an opset, and a constant operand from then on.
func (g *generator) list(name string, opset int, values []int) any {
	if g.Opset < opset {
		return attr(name, values)
	}
	return g.ints(values...)
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) between(low, high int) int { return low + g.IntN(high-low+1) }
