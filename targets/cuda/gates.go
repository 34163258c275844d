package cuda

import (
	"cmp"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
)

// cells gives each unit of a QGates a thread. Gates is what the portable template "gates" sees.
type cells struct {
	spread
	Gates     any
	Row, Unit symbolic.Int
}

func parseGates(l *layers.Layer, plan *targets.Plan) error {
	err := scalar.ParseGates(l, plan)
	portable := plan.Params
	cooperate(plan, func(c *targets.Call) cells {
		shape := c.Y().Full
		place := below("place", shape.Size())
		return cells{threadEach(shape.Size()), portable(c), place.Div(shape[1]), place.Mod(shape[1])}
	})
	return cmp.Or(err, requireAllPlain(l))
}
