package cortexm

import (
	"fmt"

	"github.com/smelt/smelt/tensor"
)

// In helium_float_gemm.S.tmpl each row has two vectors of sums, from q0 on.
var (
	heliumZeros    = vectors(4, 2)
	heliumWeights  = vectors(6, 2)
	heliumElements = registers{"r0", "r1", "r2", "r3", "r10", "r11"}
)

// heliumTile is the plan of one loop of helium_float_gemm.S.tmpl. Its bounds take the place of the weights.
type heliumTile struct {
	floatTile
	scheduler
	Floats heliumFloats
}

func (g floatGemm) HeliumTiles() []heliumTile {
	var tiles []heliumTile
	for _, rows := range g.tiles {
		tiles = append(tiles, heliumTile{floatTile: floatTile{g, rows, "helium"}, Floats: g.onHelium(6)})
	}
	return tiles
}

// Part is the tile for some of the steps.
func (t heliumTile) Part(steps int) heliumTile {
	t.Depth = steps
	return t
}

// heliumTileRow has the pointers of a row and its Sums. Each row's Input lies InPitch after the one Above.
type heliumTileRow struct {
	Input, Above, Output string
	OutOffset            int
	Sums                 registers
}

func (t heliumTile) EachRow() []heliumTileRow {
	rows := make([]heliumTileRow, t.Rows)
	for i := range rows {
		rows[i] = heliumTileRow{
			Input: register("r", 7+i), Above: register("r", 6+i), Output: register("r", i),
			OutOffset: i * t.OutPitch, Sums: vectors(2*i, t.Lanes/4),
		}
	}
	rows[0].Output = "r5"
	return rows
}

// Rewind leads a row's input back to its start, if another panel follows.
func (t heliumTile) Rewind() int {
	if t.Channels <= t.Lanes {
		return 0
	}
	return -4 * t.Depth
}

// heliumTileColumn is four channels: the vector of their Weights and of any Zeros, and their Sums for each row.
type heliumTileColumn struct {
	Weights, Zeros string
	Sums           registers
	Stores         []floatVector
	Last           bool
}

func (t heliumTile) Columns() []heliumTileColumn {
	columns := make([]heliumTileColumn, t.Lanes/4)
	for i := range columns {
		c := heliumTileColumn{Weights: heliumWeights[i], Zeros: heliumZeros[i], Last: i == len(columns)-1}
		for _, row := range t.EachRow() {
			store := t.Floats.At(row.Sums[i], fmt.Sprintf("[%s], #%d", row.Output, 4*t.Size()))
			c.Sums, c.Stores = append(c.Sums, row.Sums[i]), append(c.Stores, store.UpTo(t.Channels, "r6"))
		}
		columns[i] = c
	}
	return columns
}

// heliumSum is a vector of sums, with the one that has its scales or biases, and the place of its Total on the stack.
type heliumSum struct {
	Vector, Weights string
	Total           int
}

func (t heliumTile) AllSums() []heliumSum {
	var sums []heliumSum
	for i, row := range t.EachRow() {
		for j, sum := range row.Sums {
			sums = append(sums, heliumSum{sum, heliumWeights[j], t.Totals(i) + j*vectorBytes})
		}
	}
	return sums
}

// heliumStep multiplies the Elements, one of each row, by a row of the panel.
type heliumStep struct {
	heliumTile
	// Loads, if any, fetch the elements of this step and the next few.
	Loads    []rowLoad
	Elements registers
	// number counts from the start of the batch.
	number int
}

func (t heliumTile) Steps(count int) []heliumStep {
	var steps []heliumStep
	most := 2
	if t.Rows == 1 {
		most = 4
	}
	for _, batch := range batches(count, most) {
		loads := t.rowLoads(heliumElements, batch)
		for i := range batch {
			step := heliumStep{heliumTile: t, number: i}
			if i == 0 {
				step.Loads = loads
			}
			for _, load := range loads {
				step.Elements = append(step.Elements, load.To[i])
			}
			steps = append(steps, step)
		}
	}
	return steps
}

// heliumUnpack converts the next row of a packed panel to the two vectors To. Under 8 bits, those are q6 and q7.
type heliumUnpack struct {
	heliumFloats
	Type tensor.Type
	To   registers
	// FirstBit is where a narrow row begins in the bytes that hold it. With two bits, those are of two steps.
	FirstBit int
}

func (s heliumStep) Unpack() heliumUnpack {
	return heliumUnpack{Type: s.Packed.Type, To: heliumWeights, FirstBit: s.number * 2 * s.Packed.Type.Bits() % 8}
}

func (t heliumTile) UnpackZeros() heliumUnpack {
	return heliumUnpack{Type: t.Packed.ZeroType, To: heliumZeros}
}
func (t heliumTile) UnpackScales() heliumUnpack {
	return heliumUnpack{Type: t.Packed.ScaleType, To: heliumWeights}
}

// heliumField is narrow integers at a Bit of each lane. Shifting Up takes them to its top, and Down back to its bottom.
type heliumField struct {
	To            string
	Bit, Up, Down int
	// Highest says that the field ends its byte, whose load has extended its sign.
	Highest bool
}

func (u heliumUnpack) Fields() []heliumField {
	var fields []heliumField
	for i, to := range u.To {
		bits := u.Type.Bits()
		bit := u.FirstBit + i*bits
		fields = append(fields, heliumField{to, bit, 32 - bit - bits, 32 - bits, bit+bits == 8})
	}
	return fields
}
