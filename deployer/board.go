package deployer

import (
	"fmt"

	"github.com/smelt/smelt/tiling/schedule"
)

// Fit is the most that a model takes of a board's memories, beside their capacities.
type Fit struct {
	Board         string `json:"name"`
	RAMBytes      int    `json:"ram_bytes"`
	RAMCapacity   int    `json:"ram_capacity_bytes"`
	FlashBytes    int    `json:"flash_bytes"`
	FlashCapacity int    `json:"flash_capacity_bytes"`
}

// fitOf is nil unless the options name a board.
func (o Options) fitOf(d *Deployment) *Fit {
	if o.Board == "" {
		return nil
	}
	return &Fit{o.Board, d.RAMBytes(), d.ArenaCapacity, d.Bounds.Flash, o.Memory[schedule.Flash]}
}

// onBoard tells whose memories those of an error are.
func (o Options) onBoard(err error) error {
	if o.Board == "" {
		return err
	}
	return fmt.Errorf("the model does not fit %s: %w", o.Board, err)
}
