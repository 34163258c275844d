package simd

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// channelNorm is an InstanceNorm or a GroupNorm whose channels are innermost. It reads pixel after pixel, and keeps
// each channel's sums in the scratch; see the template "channel norm".
type channelNorm struct {
	Batches, Pixels vec.Nest
	// Pieces cover the channels of a pixel, of which each of the Groups has so many Members.
	Pieces  []channelPiece
	Groups  symbolic.Int
	Members int
	// Room is the floats in each array of the scratch.
	Room int
	// Scale and Bias are those of channel `member` of `group`.
	Scale, Bias vec.Access
}

type channelPiece struct {
	Loops vec.Nest
	Start symbolic.Int
	X, Y  vec.Access
}

// channelNormArrays is how many the scratch has.
const channelNormArrays = 4

// mayNormaliseChannels reports whether a layer is [batch, groups, pixels...] or [batch, groups, members, pixels...].
func mayNormaliseChannels(l *layers.Layer) bool {
	op, ok := l.Op.(layers.LayerNorm)
	rank := l.Outputs[0].Rank()
	variesWithPixels := func(v *layers.Value) bool { return v.Shape[max(v.Rank()-max(rank-3, 1), 0):].Size() > 1 }
	return ok && rank > 2 && slices.Equal(op.Axes, tensor.RowMajor(rank)[2:]) && l.Outputs[0].Length(2) == nil &&
		!slices.ContainsFunc(l.Inputs[1:], variesWithPixels)
}

// channelRoom is enough for a box, whichever axes turn out to be its channels.
func (m machine) channelRoom(box tensor.Shape) int {
	const mostMembers = 64
	members := 1
	if len(box) > 3 && box[2] <= mostMembers {
		members = box[2]
	}
	return symbolic.RoundUp(box[1]*members, m.Lanes)
}

func (m machine) parseLayerNorm(l *layers.Layer, plan *targets.Plan) error {
	if err := m.parseFold(l, plan); err != nil || !mayNormaliseChannels(l) {
		return err
	}
	folds := plan.Params
	plan.Scratch = func(box tensor.Shape) int { return tensor.Float32.Bytes(channelNormArrays * m.channelRoom(box)) }
	plan.Params = func(c *targets.Call) any {
		if n := m.channelNorm(c); n != nil {
			return foldParams{Channels: n}
		}
		return folds(c)
	}
	return nil
}

// channelNorm returns nil if the operands lie otherwise, or if a few vectors that run down the pixels are faster.
func (m machine) channelNorm(c *targets.Call) *channelNorm {
	const fewVectors = 2
	x, y, box := c.X(), c.Y(), c.Y().Bounds()
	n, own := &channelNorm{Groups: y.Shape[1], Members: 1, Room: m.channelRoom(box)}, []int{0, 1}
	if y.Rank() > 3 && x.Strides[2] == 1 && y.Strides[2] == 1 {
		n.Members, own = box[2], append(own, 2)
	}
	variesOutside := func(o targets.Operand) bool { return len(own) == 2 && vec.Strides(o, y.Rank())[2] != 0 }
	if x.Strides[1] != n.Members || y.Strides[1] != n.Members || box[1]*n.Members > n.Room ||
		n.Members == 1 && box[1] <= fewVectors*m.Lanes || slices.ContainsFunc(c.Inputs[1:], variesOutside) {
		return nil
	}
	batch := n.Batches.Span("batch", vec.Zero, y.Shape[0], 1)
	pixel := n.Pixels.Over(x, "j", own...).With(0, batch)
	for _, piece := range vec.Cover("k", n.Groups.Times(n.Members), m.Lanes, m.Lanes) {
		of := func(o targets.Operand) vec.Access {
			return vec.Access{At: vec.At(o, pixel).Add(piece.Start), Type: o.Type, Stride: 1, Count: vec.Partial(piece.Count, m.Lanes)}
		}
		n.Pieces = append(n.Pieces, channelPiece{piece.Loops, piece.Start, of(x), of(y)})
	}
	channel := make(vec.Index, y.Rank())
	copy(channel, vec.Index{batch, symbolic.Var("group", 0, box[1]-1), symbolic.Var("member", 0, n.Members-1)})
	n.Scale, n.Bias = vec.Along(c.In(1), channel, 1, nil), vec.Along(c.In(2), channel, 1, nil)
	return n
}

// channelSum is what the template "channel sums" sees.
type channelSum struct {
	*channelNorm
	Squares bool
}

// Sum is the pass that adds up the elements, or the squares of their distances from the means.
func (n *channelNorm) Sum(squares bool) channelSum { return channelSum{n, squares} }
