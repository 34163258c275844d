package cortexm

// fpuTall is the FPU's tile for many rows. It loads less for each product than fpu's, and reads the weights less often.
var fpuTall = floatUnit{gemm: "fpu_tall.S.tmpl", pixels: 5, vector: 1, mostLanes: 4, wholeRest: true}

// The first registers of each use in fpu_tall.S.tmpl. The sums are from s0.
const (
	tallWeights  = 20
	tallElements = 24
	tallProducts = 29
	// tallSteps is a loop's round, which stays within an instruction cache of a kilobyte.
	tallSteps = 4
)

// tallTile is the plan of one loop of fpu_tall.S.tmpl.
type tallTile struct{ floatTile }

func (g floatGemm) TallTiles() []tallTile {
	var tiles []tallTile
	for _, rows := range g.tiles {
		tiles = append(tiles, tallTile{floatTile{g, rows, "fpu"}})
	}
	return tiles
}

func (t tallTile) Unrolling() unrolling { return unroll(t.Depth, tallSteps, tallSteps) }

// tallRow is a row, which lies Offset bytes from its Pointer. The first to use a pointer Sets it, from the tile's start.
type tallRow struct {
	Pointer, Element string
	Offset, Start    int
	Sets             bool
	Sums             registers
	// Products go to spare registers, and the last to the element's.
	Products []fpuProduct
}

// EachRow shares a pointer among the rows that VLDR can reach from it.
func (t tallTile) EachRow() []tallRow {
	const reach = 1020
	rows, pointers, base := make([]tallRow, t.Rows), 0, 0
	for i := range rows {
		start := i * t.InPitch
		r := tallRow{Element: register("s", tallElements+i), Sums: singles(i*t.Lanes, t.Lanes)}
		if r.Sets = i == 0 || start < base-reach || start+4*(tallSteps-1) > base+reach; r.Sets {
			pointers, base = pointers+1, start+reach
		}
		r.Pointer, r.Offset, r.Start = register("r", 6+pointers), start-base, base
		r.Products = tallProductsOf(r.Sums, r.Element)
		rows[i] = r
	}
	return rows
}

func tallProductsOf(sums registers, element string) []fpuProduct {
	products := make([]fpuProduct, len(sums))
	for lane, sum := range sums {
		products[lane] = fpuProduct{sum, register("s", tallProducts+lane), register("s", tallWeights+lane), element}
	}
	products[len(sums)-1].Product = element
	return products
}

func (t tallTile) Weights() registers { return singles(tallWeights, t.Lanes) }

// Part is the tile for some of the steps.
func (t tallTile) Part(steps int) tallTile {
	t.Depth = steps
	return t
}

func (t tallTile) Clamp() fpuClamp {
	return fpuClamp{Bounds: t.boundsIn("s", tallWeights), Sums: singles(0, t.Rows*t.Lanes)}
}

// tallStore puts some lanes of each row's sums at r5.
type tallStore struct {
	thumb
	Rows  []registers
	Pitch int
}

func (t tallTile) Store(lanes int) tallStore {
	s := tallStore{Pitch: t.OutPitch}
	for _, row := range t.EachRow() {
		s.Rows = append(s.Rows, row.Sums[:lanes])
	}
	return s
}
