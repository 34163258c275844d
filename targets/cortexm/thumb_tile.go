package cortexm

import (
	"github.com/smelt/smelt/targets/internal/scalar"
	"github.com/smelt/smelt/tensor"
)

// armv6Tile sums two pixels by up to four channels, or one by up to eight.
var armv6Tile = scalar.Tile{
	Routine: "thumb_tile.S.tmpl", Pairs: 1, Lanes: 4, Single: 8,
	Plan: func(l scalar.TileLoop) any { return thumbTile{l, l.Pixels == 2} },
}

// thumbTile is the plan of thumb_tile.S.tmpl. Paired says that it has two pixels.
type thumbTile struct {
	scalar.TileLoop
	Paired bool
}

// thumbLane has the registers of a channel, and where its sums go. With one pixel, Low is the sum. With two, High adds
// up whole words of products and Low their upper halves, which are the second pixel's; the first's are the rest.
type thumbLane struct {
	Low, High     string
	First, Second int
}

func (t thumbTile) lanes(count int) []thumbLane {
	lanes := make([]thumbLane, count)
	for i := range lanes {
		lanes[i] = thumbLane{register("r", 4+i), register("r", 8+i), 4 * i, 4 * (t.Lanes + i)}
	}
	return lanes
}

func (t thumbTile) EachLane() []thumbLane { return t.lanes(t.Lanes) }

// Saved pairs r4-r7 with r8-r11, which reach the stack only through them.
func (t thumbTile) Saved() []thumbLane { return t.lanes(4) }

// thumbProduct loads a weight, by its reach, for a lane. The first of a step also loads the Inputs at that offset.
type thumbProduct struct {
	thumbLane
	reach
	StartsStep bool
	Inputs     int
}

// thumbSteps is a stretch of steps. The pointers still have to pass the bytes that remain after it.
type thumbSteps struct {
	Paired                      bool
	Products                    []thumbProduct
	WeightsRemain, InputsRemain int
}

func (t thumbTile) Steps(count int) thumbSteps {
	const farthestByte = 31
	loads, moved := reaches(tensor.RowMajor(count*t.Lanes), farthestByte)
	steps := thumbSteps{Paired: t.Paired, WeightsRemain: len(loads) - moved, InputsRemain: 2 * count}
	for i, load := range loads {
		step, lane := i/t.Lanes, i%t.Lanes
		steps.Products = append(steps.Products, thumbProduct{t.EachLane()[lane], load, lane == 0, 2 * step})
	}
	return steps
}
