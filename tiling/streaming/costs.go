package streaming

// The estimates behind Segment.cost, in cycles.
const (
	// Requantising an output takes as long as so many MACs.
	macsPerOutput = 8
	// A tile pays for a call, and for fetching its kernel, which the other stages have evicted from the cache.
	costOfTile                           = 250
	costOfTick                           = 8 // for each stage
	costOfMovedByte, costOfUnalignedByte = 0.8, 2.5
	// A tile ends in a part of a register tile, and fetches its weights anew: about half a pixel's work.
	pixelsPerTile = 0.5
	// A compact kernel takes so many cycles per MAC on any core.
	compactCyclesPerMAC = 4.2
)

func macsOf(task Task) float64 {
	return float64(task.MACs() + macsPerOutput*task.Outputs[0].Shape.Size())
}

// cycles estimates the time of a task that runs whole.
func (s *Sequence) cycles(task Task) float64 {
	if task.Plan != nil && task.Plan.Cycles != nil {
		return task.Plan.Cycles(task.Outputs[0].Shape)
	}
	return s.cyclesPerMAC * macsOf(task)
}

// work estimates the time of all tasks, if they run whole. It is never 0.
func (s *Sequence) work() float64 {
	work := 1.0
	for _, task := range s.Tasks {
		work += s.cycles(task)
	}
	return work
}

func (s *Sequence) compactDelay(task Task) float64 {
	return max(compactCyclesPerMAC*macsOf(task)-s.cycles(task), s.cycles(task))
}

// tilingDelay estimates how much longer a stage takes than its task does whole.
func (s *Sequence) tilingDelay(stage *Stage) float64 {
	tiles, delay := float64(stage.Tiles()), 0.0
	if cycles := stage.Plan.Cycles; cycles != nil {
		last := stage.Rows - (stage.Tiles()-1)*stage.Height
		delay = (tiles-1)*cycles(stage.tile(stage.Height)) + cycles(stage.tile(last)) - s.cycles(stage.Task)
	} else if stage.MACs() > 0 && len(stage.Inputs) > 1 {
		delay = (tiles - 1) * pixelsPerTile * s.cyclesPerMAC * float64(stage.Inputs[1].Shape.Size())
	}
	return max(delay, 0) + tiles*costOfTile
}

// slidingDelay estimates the time that goes into moving the rows that a stage's window keeps.
func (s *Stage) slidingDelay() float64 {
	cost := costOfMovedByte
	if s.Window.Tiles*s.Height*s.rowBytes()%4 != 0 {
		cost = costOfUnalignedByte
	}
	return cost * float64(s.Tiles()/s.Window.Tiles*s.Window.Kept*s.rowBytes())
}
