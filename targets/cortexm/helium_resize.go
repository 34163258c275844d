package cortexm

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
)

// heliumResize is the plan of helium_resize.c.tmpl and of its two routines. The lanes of a vector are channels.
type heliumResize struct {
	scalar.Bilinear
	thumb
	scheduler
	Scaling heliumScaling
}

func parseHeliumResize(l *layers.Layer, plan *targets.Plan) error {
	b, err := scalar.NewBilinear(l, plan, vectorBytes, 1)
	if err != nil {
		return err
	} else if b.Channels == 1 {
		return errors.New("it has one channel")
	}
	r := heliumResize{scheduler: schedulerFrom(1)}
	if b.Requant != nil {
		r.Scaling.scaling, err = scalingOf(*b.Requant)
	}
	plan.Overread = vectorBytes - 1
	plan.Params = func(call *targets.Call) any {
		r := r
		r.Bilinear = b.On(call)
		return r
	}
	return err
}

func (r heliumResize) Lanes() int { return 8 * vectorBytes / r.SumBits() }
func (r heliumResize) Tail() int  { return r.Channels % r.Lanes() }

// Size is the bytes of an element of the input and of the output.
func (r heliumResize) Size() int {
	if r.Requant == nil {
		return 4
	}
	return 1
}

// Vectors is those of a blended column, and WholeVectors those of a pixel that need no predicate.
func (r heliumResize) Vectors() unrolling      { return unroll((r.Channels+r.Lanes()-1)/r.Lanes(), 4, 4) }
func (r heliumResize) WholeVectors() unrolling { return unroll(r.Channels/r.Lanes(), 4, 4) }

// Past is the bytes of the input or of the output that some vectors take.
func (r heliumResize) Past(u unrolling) int { return (u.Loops*u.Body + u.Rest) * r.Lanes() * r.Size() }
