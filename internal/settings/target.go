package settings

import (
	"fmt"
	"maps"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
)

// settleTarget fills in the target and the budgets of a board, and takes from the target what the firmware lacks.
func (s *Settings) settleTarget() (err error) {
	name := "generic"
	if s.Board != "" {
		board, err := builtin.LookupBoard(s.Board)
		if err != nil {
			return err
		}
		if s.Cores > board.Cores {
			return fmt.Errorf("board %s has %d of the %d cores that --cores asks for", board.Name, board.Cores, s.Cores)
		}
		budgets := map[string]int{"ram": board.RAM, "flash": board.Flash}
		maps.Copy(budgets, s.Memory)
		name, s.Board, s.Memory = board.Target, board.Name, budgets
	}
	if s.Target == nil {
		s.Target, err = builtin.Lookup(name)
	}
	if err == nil && s.Math == "bfloat16" {
		s.Target = s.Target.InBfloat16()
	}
	if err == nil && s.Math == "int8" {
		s.Target, err = s.Target.InInt8()
	}
	if err == nil && s.NoFPU {
		s.Target, err = s.Target.Without(targets.FPU)
	}
	if err == nil && s.StrictAlign {
		s.Target, err = s.Target.Without(targets.Unaligned)
	}
	return err
}
