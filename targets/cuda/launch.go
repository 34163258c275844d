package cuda

import (
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
)

const (
	warpSize = 32
	// usualBlock is the threads of a block, where nothing speaks for another number.
	usualBlock = 256
)

// multiprocessors is how many blocks it takes to occupy a large GPU.
var multiprocessors = 108

// launcher is the parameters of a cooperative kernel.
type launcher interface{ launch() targets.Launch }

func cooperate[P launcher](plan *targets.Plan, params func(*targets.Call) P) {
	plan.Params = func(c *targets.Call) any { return params(c) }
	plan.Launch = func(c *targets.Call) targets.Launch { return c.Params.(P).launch() }
}

// grid is a launch in one dimension.
type grid struct{ Blocks, Threads, sharedBytes int }

func (g grid) launch() targets.Launch {
	return targets.Launch{Grid: [3]int{g.Blocks}, Block: [3]int{g.Threads}, SharedBytes: g.sharedBytes}
}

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
	threads := min(usualBlock, gemm.RoundUp(max(count, 1), warpSize))
	return spread{grid: grid{Blocks: gemm.CeilDiv(count, threads), Threads: threads}, Count: count}
}

// Place numbers the thread.
func (s spread) Place() symbolic.Int { return s.block().Times(s.Threads).Add(s.thread()) }
