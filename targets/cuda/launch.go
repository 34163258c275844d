package cuda

import (
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
)

const (
	warpSize = 32
	// usualBlock is the threads of a block, where nothing speaks for another number.
	usualBlock = 256
)

// launcher is the parameters of a cooperative kernel.
type launcher interface{ launch() targets.Launch }

func cooperate[P launcher](plan *targets.Plan, params func(*targets.Call) P) {
	plan.Params = func(c *targets.Call) any { return params(c) }
	plan.Launch = func(c *targets.Call) targets.Launch { return c.Params.(P).launch() }
}

// grid is a launch of Blocks along x. If there are Parts, so many blocks along y share the work of each, and leave
// their results in the scratch memory. A second launch, with one block along y, joins those.
type grid struct {
	Blocks, Threads, Parts    int
	sharedBytes, scratchBytes int
}

func (g grid) launch() targets.Launch {
	return targets.Launch{
		Grid: [3]int{g.Blocks, g.Parts}, Block: [3]int{g.Threads}, SharedBytes: g.sharedBytes,
		ScratchBytes: g.scratchBytes, Joins: g.Parts > 0,
	}
}

// split shares the rounds of each block's main loop among Parts, if the blocks would leave much of the GPU idle for
// longer than a second launch takes. It returns the rounds of a part, which are no fewer than the least.
func (g *grid) split(rounds, least, multiprocessors int) int {
	const blocksEach, worthSplitting = 2, 4
	if 3*g.Blocks > 2*multiprocessors || rounds < worthSplitting*least {
		return rounds
	}
	each := max(symbolic.CeilDiv(rounds, blocksEach*multiprocessors/g.Blocks), least)
	g.Parts = symbolic.CeilDiv(rounds, each)
	return each
}

// part numbers the block among those that share its work.
func (g grid) part() symbolic.Int { return below("blockIdx.y", g.Parts) }

func (g grid) block() symbolic.Int { return below("blockIdx.x", g.Blocks) }

func (g grid) thread() symbolic.Int { return below("threadIdx.x", g.Threads) }

// spread is a launch with a thread for each of Count places.
type spread struct {
	grid
	Count int
	// Fallible kernels return a status.
	Fallible bool
}

func threadEach(count int) spread {
	threads := min(usualBlock, symbolic.RoundUp(max(count, 1), warpSize))
	return spread{grid: grid{Blocks: symbolic.CeilDiv(count, threads), Threads: threads}, Count: count}
}

// Place numbers the thread.
func (s spread) Place() symbolic.Int { return s.block().Times(s.Threads).Add(s.thread()) }
