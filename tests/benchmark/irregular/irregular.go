// Package irregular generates int8 CNNs with the shapes that hand-tuned libraries neglect, to show where a target falls
// back to slow code. They are QDQ models with a float input and output, random weights and calibrated scales.
package irregular

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// A model has between these many multiply-accumulates.
const (
	leastMACs = 300_000
	mostMACs  = 6_000_000
)

// Model is a generated network, with the input on which its scales were calibrated.
type Model struct {
	File  *onnx.Model
	Input *tensor.Tensor
	MACs  int
	// Features names what is irregular about it.
	Features []string
}

// Generate returns the model of a seed.
func Generate(seed uint64) (*Model, error) {
	for attempt := uint64(0); ; attempt++ {
		float := draw(seed, attempt, nil)
		if float.macs < leastMACs || float.macs > mostMACs {
			continue
		}
		ranges, err := float.calibrate()
		if err != nil {
			return nil, err
		}
		n := draw(seed, attempt, ranges)
		return &Model{n.file(n.output), n.input, n.macs, slices.Sorted(maps.Keys(n.features))}, nil
	}
}

// draw builds a network. The same numbers give the same one: in float if there are no ranges, and else quantised.
func draw(seed, attempt uint64, ranges map[string]interval) *network {
	n := &network{Rand: rand.New(rand.NewPCG(seed, attempt)), ranges: ranges, features: map[string]bool{}}
	x := n.image(pick(n, 1, 3, 3, 3, 2), n.between(20, 64), n.between(20, 64))
	x = n.activate(n.conv(x, n.between(5, 24), 1,
		window{kernel: square(pick(n, 3, 3, 5)), stride: pick(n, 1, 2, 2, 3)}))
	blocks := []func(value) value{n.dilated, n.grouped, n.separable, n.inverted, n.shuffled, n.excited, n.pooled}
	if seed%2 == 0 { // these have so many MACs that they hide the cost of the others
		blocks = append(blocks, n.plain, n.factorized, n.factorized, n.branches, n.branches)
	}
	for range n.between(4, 8) {
		x = pick(n, blocks...)(x)
	}
	n.output = n.classify(x).name
	return n
}

// calibrate runs a float network, and returns the range of each activation.
func (n *network) calibrate() (map[string]interval, error) {
	parsed, err := parser.Parse(n.file(n.activations...), parser.Options{})
	if err != nil {
		return nil, err
	}
	results, err := parsed.Graph.Evaluate(n.input)
	if err != nil {
		return nil, err
	}
	ranges := map[string]interval{}
	for i, name := range n.activations {
		values := results[i].Floats()
		ranges[name] = interval{min(slices.Min(values), 0), max(slices.Max(values), 1e-3)}
	}
	return ranges, nil
}

// interval is the least and the greatest value of a tensor, and includes 0.
type interval struct{ low, high float64 }

func (r interval) scale() float64 { return float64(float32((r.high - r.low) / 255)) }
func (r interval) zero() int      { return int(math.Round(-r.low/r.scale())) - 128 }

func pick[T any](n *network, choices ...T) T { return choices[n.IntN(len(choices))] }

func (n *network) between(low, high int) int { return low + n.IntN(high-low+1) }
