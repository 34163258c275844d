package cuda

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// size is the extents of a product, of a block's tile of it, or of the team that computes one.
type size struct{ rows, columns, depth int }

func (s size) String() string {
	return fmt.Sprintf("smelt_size<%d, %d, %d>", s.rows, s.columns, s.depth)
}

// Depth is the number of products in each sum.
func (s size) Depth() int { return s.depth }

func (s size) count() int { return s.rows * s.columns * s.depth }

// tiling is a way to share a product among threads.
type tiling interface {
	// suits refuses a product, or reports whether the tiling should be faster than those after it in the manifest.
	suits(p *product) (bool, error)
	// arrange sets the function, the tile, the team, the threads and the round, and may shorten the operands' runs.
	arrange(p *product, k *productKernel)
}

// withProducts adds the parsers of products to others.
//
// The smaller a tile, the more slices of the depth its block has, so that a small product still has many threads.
// Slices are added up in shared memory, in a fixed order.
func withProducts(parsers map[string]targets.Parser) map[string]targets.Parser {
	tiles128 := tiles{side: 128, depth: 16, threads: size{16, 16, 1}}
	tiles64 := tiles{side: 64, depth: 32, threads: size{8, 16, 2}}
	tiles32 := tiles{side: 32, depth: 64, threads: size{8, 8, 4}}
	for name, t := range map[string]tiling{
		"vector":     vector{},
		"halfwords":  halfwords{},
		"packed_128": packedTensorCores{plain: tiles128, warps: size{2, 4, 1}},
		"packed_64":  packedTensorCores{plain: tiles64, warps: size{2, 2, 2}},
		"packed_32":  packedTensorCores{plain: tiles32, warps: size{2, 1, 4}},
		"tensor_128": tensorCores{side: 128, depthBytes: 64, warps: size{2, 4, 1}, stages: 4},
		"tensor_64":  tensorCores{side: 64, depthBytes: 128, warps: size{2, 2, 1}, stages: 3},
		"tensor_32":  tensorCores{side: 32, depthBytes: 256, warps: size{2, 2, 2}, stages: 3},
		"tensor_16":  tensorCores{side: 16, depthBytes: 512, warps: size{1, 1, 8}, stages: 3},
		"tiles_128":  tiles128,
		"tiles_64":   tiles64,
		"tiles_32":   tiles32,
		"tiles_16":   tiles{side: 16, depth: 128, threads: size{4, 4, 16}},
		"naive":      naive{},
	} {
		parsers[name] = func(l *layers.Layer, plan *targets.Plan) error { return parseProduct(t, l, plan) }
	}
	parsers["depthwise"] = parseDepthwise
	return parsers
}

// fillsDevice reports whether square tiles of a side should be faster than any smaller ones. Small tiles overhang
// less and occupy more multiprocessors, but load more for each sum: at the side `balance`, that doubles their time.
func (p *product) fillsDevice(side, balance int) bool {
	const leastSide, fewestColumns = 16, 4
	s := p.size()
	cost := func(side int) int {
		blocks := extentOf(p.batch) * symbolic.CeilDiv(s.rows, side) * symbolic.CeilDiv(s.columns, side)
		return symbolic.CeilDiv(blocks, p.multiprocessors) * side * (side + balance)
	}
	for smaller := leastSide; smaller < side; smaller *= 2 {
		if cost(smaller) < cost(side) {
			return false
		}
	}
	return s.columns >= fewestColumns || p.Groups == 1
}

// tiles is smelt_tiled_product.
type tiles struct {
	side, depth int
	threads     size
}

func (t tiles) suits(p *product) (bool, error) {
	const balance, leastDepth = 32, 4
	if p.Layer.Inputs[0].Type != tensor.Float32 && !p.IsPacked() {
		return false, errors.New("tensor cores take its type")
	}
	return p.fillsDevice(t.side, balance) && (p.Depth() >= leastDepth || p.IsPacked()), nil
}

func (t tiles) arrange(p *product, k *productKernel) {
	const leastDepth, leastShare = 16, 8
	depth := min(t.depth, max(powerOfTwo(p.Depth()), leastDepth))
	k.Function, k.Tile, k.Team = "smelt_tiled_product", size{t.side, t.side, depth}, t.threads
	k.Team.depth = min(k.Team.depth, depth/leastShare)
	k.Threads, k.Options, k.round = k.Team.count(), []any{k.downRows}, depth
	k.Left.limit(widestLoad, 4)
	k.Right.limit(widestLoad, 4)
	if p.IsPacked() {
		k.Codes = p.quantized(leastShare)
	}
}

// tensorCores is smelt_tensor_product.
type tensorCores struct {
	side, depthBytes int
	warps            size
	stages           int
}

func (t tensorCores) suits(p *product) (bool, error) {
	const balance = 96
	if p.Layer.Inputs[0].Type == tensor.Float32 {
		return false, errors.New("tensor cores would round float32")
	}
	return p.fillsDevice(t.side, balance), nil
}

func (t tensorCores) arrange(p *product, k *productKernel) {
	const leastBytes, fragmentRows, stripPadding = 64, 16, 8
	element := k.Left.Type.Bytes(1)
	if p.Quantized {
		k.Left.limit(widestLoad, 1)
		k.Right.limit(widestLoad, 1)
	}
	bytes := min(t.depthBytes, max(powerOfTwo(p.Depth()*element), leastBytes))
	k.Function, k.Tile, k.Team = "smelt_tensor_product", size{t.side, t.side, bytes / element}, t.warps
	k.Team.depth = min(k.Team.depth, bytes/leastBytes)
	// Warps of 64 by 64 sums read shared memory least, but leave few registers for finding the operands.
	if k.Left.Width == 8 && k.Right.Width == 8 && element == 2 && !p.IsConvolution() {
		k.Team.columns = min(k.Team.columns, 2)
	}
	stages := min(t.stages, symbolic.CeilDiv(p.Depth(), k.Tile.depth)+1)
	k.Threads, k.Options = warpSize*k.Team.count(), []any{k.downRows, stages, k.Results.Sum()}
	k.round = k.Tile.depth
	k.sharedBytes = max(stages*2*t.side*bytes, k.Team.depth*k.Team.rows*fragmentRows*(t.side+stripPadding)*4)
}

// vector is smelt_vector_product.
type vector struct{}

// vectorRows is the most that one of its blocks takes.
const vectorRows = 8

func (vector) suits(p *product) (bool, error) {
	const leastDepth = 8
	if p.size().rows > vectorRows {
		return false, fmt.Errorf("it has more than %d rows", vectorRows)
	}
	return p.Depth() >= leastDepth, nil
}

func (vector) arrange(p *product, k *productKernel) {
	const mostThreads, usualThreads, mostSums, mostFactors, abreast, inFlight = 256, 128, 16, 32, 8, 4
	s, batches := k.Size, extentOf(p.batch)*symbolic.CeilDiv(k.Size.rows, vectorRows)
	s.rows = min(s.rows, vectorRows)
	width := k.Right.Width
	if p.IsPacked() {
		// Longer runs would leave some of a warp with none.
		k.Codes = p.quantized(min(powerOfTwo(p.Depth()/warpSize), mostFactors))
		width = k.Codes.Words * k.Codes.PerWord()
	}
	depthFirst := p.IsPacked() || k.Right.AlongDepth
	var own int // the columns of a thread
	if depthFirst {
		runs, lanes := symbolic.CeilDiv(s.depth, width), warpSize
		for lanes < min(runs, mostThreads) && batches*s.columns*lanes < 8*p.multiprocessors*usualThreads {
			lanes *= 2
		}
		lanes = min(lanes, powerOfTwo(runs))
		k.Team = size{1, max(usualThreads/lanes, 1), lanes}
		// A thread with several columns loads the left operand once for all.
		for own = 1; own < 4 && 2*own*s.rows <= mostSums; own *= 2 {
			if batches*s.columns < 2*own*k.Team.columns*4*p.multiprocessors {
				break
			}
		}
		k.Left.limit(width, 1)
		k.round = lanes * width
	} else {
		k.Right.limit(1, powerOfTwo(mostSums/s.rows))
		own = k.Right.Width
		k.Team = size{1, abreast, min(powerOfTwo(max(s.depth, warpSize/abreast)), mostThreads/abreast)}
		k.Left.limit(1, 1)
		k.round = k.Team.depth * inFlight
	}
	k.Function, k.Tile = "smelt_vector_product", size{s.rows, own * k.Team.columns, s.depth}
	k.Threads, k.Options = k.Team.count(), []any{depthFirst, k.Results.Sum()}
}

// halfwords is the same for int16 inputs, in any number of rows.
type halfwords struct{ vector }

// suits leaves to the portable kernel the products whose results alone keep a GPU busy.
func (halfwords) suits(p *product) (bool, error) {
	const leastDepth, busyResults = 8, 2048
	if p.IsAsymmetric() {
		return false, errors.New("its weights have zero points")
	}
	s := p.size()
	return p.Groups == 1 && s.depth >= leastDepth && s.rows*s.columns <= busyResults*p.multiprocessors, nil
}

// naive is smelt_naive_product.
type naive struct{}

func (naive) suits(*product) (bool, error) { return true, nil }

func (naive) arrange(_ *product, k *productKernel) {
	const threads, round = 128, 32
	k.round = round
	columns := min(powerOfTwo(k.Size.columns), warpSize)
	if k.downRows {
		columns = min(columns, threads/min(powerOfTwo(k.Size.rows), warpSize))
	}
	k.Team = size{min(powerOfTwo(k.Size.rows), threads/columns), columns, 1}
	k.Function, k.Tile, k.Threads, k.Options = "smelt_naive_product", k.Team, k.Team.count(), []any{k.downRows}
	k.Left.limit(1, 1)
	k.Right.limit(1, 1)
}
