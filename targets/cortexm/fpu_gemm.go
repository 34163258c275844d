package cortexm

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

// The first registers of each use in fpu_gemm.S.tmpl. The sums are from s0, floatLanes for each row.
const (
	fpuZeros    = 8
	fpuWeights  = 16
	fpuElements = 24
	fpuProducts = 28
)

// fpuTile is the plan of one loop of fpu_gemm.S.tmpl.
type fpuTile struct{ floatTile }

func (g floatGemm) FPUTiles() []fpuTile {
	var tiles []fpuTile
	for _, rows := range g.tiles {
		tiles = append(tiles, fpuTile{floatTile{g, rows, "fpu"}})
	}
	return tiles
}

// Part is the tile for some of the steps.
func (t fpuTile) Part(steps int) fpuTile {
	t.Depth = steps
	return t
}

// Sums has those of the first lanes of a row.
func (t fpuTile) Sums(row, lanes int) registers { return singles(row*floatLanes, lanes) }

func (t fpuTile) AllSums() registers {
	var sums registers
	for row := range t.Rows {
		sums = append(sums, t.Sums(row, t.Lanes)...)
	}
	return sums
}

func (t fpuTile) Weights() registers { return singles(fpuWeights, t.Lanes) }

func (t fpuTile) Clamp() fpuClamp {
	return fpuClamp{Bounds: t.boundsIn("s", fpuWeights), Sums: t.AllSums()}
}

// fpuStep multiplies one element of each row by a row of the panel.
type fpuStep struct {
	Tile fpuTile
	// Loads, if any, fetch the elements of this step and the next few.
	Loads []rowLoad
	// Unpack is set for packed weights.
	Unpack *fpuUnpack
	// Fours are multiplied and then added, so that no addition waits for its product.
	Fours [][]fpuProduct
}

func (t fpuTile) Steps(count int) []fpuStep {
	var steps []fpuStep
	most := 2
	if t.Rows == 1 {
		most = 8
	}
	for _, batch := range batches(count, most) {
		loads := t.rowLoads(singles(fpuElements, 8), batch)
		for i := range batch {
			step := fpuStep{Tile: t, Fours: t.products(loads, i)}
			if i == 0 {
				step.Loads = loads
			}
			if t.Packed != nil {
				step.Unpack = &fpuUnpack{t.Packed.Type, i, t.Weights()}
			}
			steps = append(steps, step)
		}
	}
	return steps
}

func (t fpuTile) products(loads []rowLoad, step int) [][]fpuProduct {
	var fours [][]fpuProduct
	for row, load := range loads {
		var products []fpuProduct
		for lane, weight := range t.Weights() {
			product := register("s", fpuProducts+lane%4)
			if row == t.Rows-1 { // the weights are needed no more
				product = weight
			}
			products = append(products, fpuProduct{t.Sums(row, t.Lanes)[lane], product, weight, load.To[step]})
		}
		fours = slices.AppendSeq(fours, slices.Chunk(products, 4))
	}
	return fours
}

// fpuUnpack converts the next row of a packed panel, the one of a step of its batch, to floats in the registers To.
type fpuUnpack struct {
	Type tensor.Type
	step int
	To   registers
}

func (t fpuTile) UnpackZeros() fpuUnpack {
	return fpuUnpack{t.Packed.ZeroType, 0, singles(fpuZeros, floatLanes)}
}

func (t fpuTile) UnpackScales() fpuUnpack { return fpuUnpack{t.Packed.ScaleType, 0, t.Weights()} }

// Low and High are the registers of the two halves of each word of 16-bit floats.
func (u fpuUnpack) Low() registers  { return u.To[:floatLanes/2] }
func (u fpuUnpack) High() registers { return u.To[floatLanes/2:] }

// fpuField is an integer at a Bit of a word. It passes through Register, and the second of a Pair moves both on.
type fpuField struct {
	Bit      int
	Register string
	Pair     registers
}

func (u fpuUnpack) Fields() []fpuField {
	fields := make([]fpuField, floatLanes)
	for lane := range fields {
		fields[lane] = fpuField{Bit: packedPosition(u.Type.Bits(), u.step, lane) % 32, Register: "r10"}
		if lane%2 == 1 {
			fields[lane].Register, fields[lane].Pair = "r11", u.To[lane-1:lane+1]
		}
	}
	return fields
}

// fpuLanewise combines each register of To with the same one of With.
type fpuLanewise struct {
	Mnemonic string
	To, With registers
}

// WithWeights and WithElements combine the sums of a row with what has been put in those registers.
func (t fpuTile) WithWeights(mnemonic string, row int) fpuLanewise {
	return fpuLanewise{mnemonic, t.Sums(row, floatLanes), t.Weights()}
}

func (t fpuTile) WithElements(mnemonic string, row int) fpuLanewise {
	return fpuLanewise{mnemonic, t.Sums(row, floatLanes), singles(fpuElements, floatLanes)}
}

func (t fpuTile) SubtractZeros() fpuLanewise {
	return fpuLanewise{"vsub", t.Weights(), singles(fpuZeros, floatLanes)}
}
