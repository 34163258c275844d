package cuda

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// attending gives each block some queries of one head. The operands are at the counters `batch`, `head` or `group`,
// `row` or `key`, and `d`.
type attending struct {
	grid
	Q, K, V, Y *access
	// Batch, Head, Group and FirstRow are the block's. Causality hides all keys from FirstRow + Horizon on.
	Batch, Head, Group, FirstRow symbolic.Int
	Horizon                      int
	// depth is the length of a query, and Width that of a value.
	depth, Width int
}

func newAttending(c *targets.Call, rows, threads int) attending {
	find := func(o targets.Operand, names ...string) *access {
		a := reach(o)
		for i, axis := range axesOf(o, o.Full) {
			a.counters = append(a.counters, count(names[i], axis))
		}
		return a
	}
	shape := c.Y().Full
	a := attending{
		Q: find(c.X(), "batch", "head", "row", "d"), K: find(c.In(1), "batch", "group", "key", "d"),
		Y: find(c.Y(), "batch", "head", "row", "d"), V: find(c.In(2), "batch", "group", "key", "d"),
		depth: c.X().Full[3], Width: shape[3], Horizon: rows + pastOf(c.Op),
	}
	heads, tiles := shape[1], symbolic.CeilDiv(shape[2], rows)
	a.grid = grid{Blocks: shape[0] * heads * tiles, Threads: threads}
	a.Batch, a.Head = a.block().Div(heads*tiles), a.block().Div(tiles).Mod(heads)
	a.Group, a.FirstRow = below("head", heads).Div(heads/c.In(1).Full[1]), a.block().Mod(tiles).Times(rows)
	inRuns(widestLoad, a.Q, a.K)
	inRuns(widestLoad, a.V, a.Y)
	return a
}

func pastOf(op layers.Op) int {
	if integer, ok := op.(layers.QAttention); ok {
		return integer.Past
	}
	return op.(layers.Attention).Past
}

// requireAttention asks for contiguous queries, keys and values. Only the keys may have a run-time length.
func requireAttention(l *layers.Layer, plan *targets.Plan, longest int) error {
	q, y := l.Inputs[0], l.Outputs[0]
	for i := range 3 {
		plan.In[i] = targets.Layout{Order: tensor.RowMajor(4)}
	}
	for _, v := range l.Inputs[1:] {
		if err := requireStatic(&layers.Value{Info: layers.Info{Shape: v.Shape}}); err != nil {
			return err
		}
	}
	if max(q.Shape[3], y.Shape[3]) > longest {
		return fmt.Errorf("its heads are longer than %d", longest)
	}
	return requireStatic(q, y)
}

// sharedKeys has Teams of Team threads. Each takes some Keys at a time, and each member a share of each.
type sharedKeys struct {
	attending
	Team, Teams          int
	Keys                 loop
	KeyShare, ValueShare share
}

// OwnTeam numbers the thread's team.
func (s sharedKeys) OwnTeam() symbolic.Int { return s.thread().Div(s.Team) }

// Member numbers the thread within its team.
func (s sharedKeys) Member() symbolic.Int { return s.thread().Mod(s.Team) }

// KeysAtOnce is those of all teams.
func (s sharedKeys) KeysAtOnce() int { return s.Teams * s.Keys.End.High() }

// FirstKey is the block's. The Parts take turns, so that all have work however much of a cache is filled.
func (s sharedKeys) FirstKey() symbolic.Int { return s.part().Times(s.KeysAtOnce()) }

// KeyStep is the keys from one round of the block to its next.
func (s sharedKeys) KeyStep() int { return max(s.Parts, 1) * s.KeysAtOnce() }

// PartPitch is the floats that a part leaves: its sums of values, its greatest score and the total of its weights.
func (s sharedKeys) PartPitch() int { return s.Width + 2 }

// OwnParts is where those of the block's query begin.
func (s sharedKeys) OwnParts() symbolic.Int { return s.block().Times(s.Parts * s.PartPitch()) }

// Sums is the loop over a thread's sums of values.
func (s sharedKeys) Sums() loop { return unrolled("j", s.ValueShare.Steps.End.High()*s.V.Width) }

// Sum indexes the one that belongs to a lane of a step.
func (s sharedKeys) Sum() symbolic.Int {
	return s.ValueShare.Steps.Index().Times(s.V.Width).Add(s.V.Lanes().Index())
}

const longestSharedHead = 256

func newSharedKeys(c *targets.Call, multiprocessors int) sharedKeys {
	const mostThreads, usualThreads = 512, 128
	s := sharedKeys{attending: newAttending(c, 1, 0)}
	s.Team = min(powerOfTwo(max(s.depth/s.K.Width, s.Width/s.V.Width)), warpSize)
	s.KeyShare, s.ValueShare = newShare("d", s.depth, s.Team, s.K.Width), newShare("d", s.Width, s.Team, s.V.Width)
	threads := mostThreads
	if s.Blocks > 4*multiprocessors {
		threads = usualThreads
	}
	s.Threads = min(max(powerOfTwo(c.In(1).Full[2])*s.Team/2, warpSize), threads)
	s.Teams = s.Threads / s.Team
	return s
}

func parseQAttentionRows(l *layers.Layer, plan *targets.Plan) error {
	cooperate(plan, func(c *targets.Call) sharedKeys { return newSharedKeys(c, plan.Multiprocessors) })
	return requireAttention(l, plan, longestSharedHead)
}

func parseAttentionRows(l *layers.Layer, plan *targets.Plan) error {
	const mostHeld, leastRounds = 32, 2
	cooperate(plan, func(c *targets.Call) sharedKeys {
		s, keys := newSharedKeys(c, plan.Multiprocessors), c.In(1).Full[2]
		held := max(s.KeyShare.Steps.End.High()*s.K.Width, s.Sums().End.High())
		s.Keys = unrolled("i", min(symbolic.CeilDiv(keys, s.Teams), 4, mostHeld/held))
		s.split(symbolic.CeilDiv(keys, s.KeysAtOnce()), leastRounds, plan.Multiprocessors)
		s.scratchBytes = tensor.Float32.Bytes(s.Blocks * s.Parts * s.PartPitch())
		return s
	})
	return requireAttention(l, plan, longestSharedHead)
}

// staging copies Rows rows of an operand, from first_row or first_key on, into the shared array To. Zeros stand for
// the rows from End on, and pad each from Length to whole fragments. Rows lie a Pitch apart that spreads them over the
// banks.
type staging struct {
	From                         *access
	To, Counter, End             string
	Rows, Length, Pitch, Threads int
	// Widens says that the array holds floats, not the operand's bits.
	Widens bool
	padded int
}

// Size is the elements of the array.
func (s staging) Size() int { return s.Rows * s.Pitch }

// Runs counts those that are copied. The C variable `i` numbers them.
func (s staging) Runs() int { return s.Rows * s.padded / s.From.Width }

// Line is the row of a run in the array.
func (s staging) Line() symbolic.Int { return below("i", s.Runs()).Div(s.padded / s.From.Width) }

// Column is where a run begins in its row.
func (s staging) Column() symbolic.Int {
	return below("i", s.Runs()).Mod(s.padded / s.From.Width).Times(s.From.Width)
}

// keyTiles passes tiles of keys and values through shared memory.
type keyTiles struct {
	attending
	Queries, Keys, Values staging
	// Depth goes through a query. Columns goes through a thread's sums for one, and Pairs through them two at a time.
	Depth, Columns, Pairs loop
	// The weights have an array too, unless they stay in fragments.
	WeightPitch, WeightsSize int
}

const (
	tileKeys, tileThreads = 64, 128
	longestTiledHead      = 128
)

// tileShape is the queries of a block, the multiples to which their depth and a value's width are padded, the gap
// between rows, and the type of the elements in shared memory.
type tileShape struct {
	rows, depthGranule, widthGranule, gap int
	staged                                tensor.Type
}

func newKeyTiles(c *targets.Call, s tileShape) keyTiles {
	t := keyTiles{attending: newAttending(c, s.rows, tileThreads)}
	stage := func(from *access, to string, length, granule int) staging {
		padded := symbolic.RoundUp(length, granule)
		return staging{
			From: from, To: to, Counter: "key", End: "visible", Rows: tileKeys, Length: length, Pitch: padded + s.gap,
			Threads: t.Threads, Widens: s.staged == tensor.Float32, padded: padded,
		}
	}
	t.Keys, t.Values = stage(t.K, "keys", t.depth, s.depthGranule), stage(t.V, "values", t.Width, s.widthGranule)
	t.Queries = stage(t.Q, "queries", t.depth, s.depthGranule)
	t.Queries.Counter, t.Queries.End, t.Queries.Rows = "row", c.X().Extent(2).String(), s.rows
	t.Depth = unrolled("d", t.Keys.padded).unrolledBy(2)
	return t
}

// requireTiles leaves to attention_rows the layers that would keep only a few multiprocessors busy for long.
func requireTiles(l *layers.Layer, plan *targets.Plan, rows int) error {
	const leastRows = 16
	shape := l.Outputs[0].Shape
	plan.OnlyTuned = shape[2] < leastRows || shape[0]*shape[1]*symbolic.CeilDiv(shape[2], rows) < plan.Multiprocessors/4
	return requireAttention(l, plan, longestTiledHead)
}

func parseAttentionTiles(l *layers.Layer, plan *targets.Plan) error {
	s := tileShape{rows: 32, depthGranule: 8, widthGranule: 32, gap: 4, staged: tensor.Float32}
	cooperate(plan, func(c *targets.Call) keyTiles {
		t := newKeyTiles(c, s)
		pairs := t.Values.padded / s.widthGranule
		t.Depth, t.Columns, t.Pairs = t.Depth.by(4), unrolled("i", 2*pairs), unrolled("pair", pairs)
		t.WeightPitch, t.WeightsSize = tileKeys+s.gap, s.rows*(tileKeys+s.gap)
		t.sharedBytes = s.staged.Bytes(t.Queries.Size() + t.WeightsSize + max(t.Keys.Size(), t.Values.Size()))
		return t
	})
	return requireTiles(l, plan, s.rows)
}

func parseTensorAttention(l *layers.Layer, plan *targets.Plan) error {
	const fragmentDepth, fragmentColumns = 16, 8
	s := tileShape{rows: 64, depthGranule: fragmentDepth, widthGranule: 2 * fragmentColumns, gap: 8, staged: tensor.Uint16}
	cooperate(plan, func(c *targets.Call) keyTiles {
		t := newKeyTiles(c, s)
		t.Depth, t.Columns = t.Depth.by(fragmentDepth), unrolled("i", t.Values.padded/fragmentColumns)
		t.Pairs = t.Columns.by(2)
		t.sharedBytes = s.staged.Bytes(t.Queries.Size() + t.Keys.Size() + t.Values.Size())
		return t
	})
	return requireTiles(l, plan, s.rows)
}
