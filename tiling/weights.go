package tiling

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tiling/schedule"
)

// weightUse is a call of an engine that has a weight memory, with the constants that it must find there.
type weightUse struct {
	step      *schedule.Step
	work      *work
	constants []*schedule.Buffer
}

// placeWeights has the engines that own a memory read their constants there.
func (s *scheduler) placeWeights(p *schedule.Program) error {
	for _, m := range s.target.Memories {
		if m.Role != targets.Weights {
			continue
		}
		var uses []weightUse
		err := s.eachWork(p.Body, 1, func(step *schedule.Step, w *work, _ int) error {
			if w.match.Engine.Name == m.Engine {
				uses = append(uses, weightUse{step, w, w.weights()})
			}
			return nil
		})
		if err == nil {
			err = s.fill(m, uses, p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// weights lists the constants that a kernel reads. A region's stream is none of them.
func (w *work) weights() (constants []*schedule.Buffer) {
	for _, o := range w.operands {
		if w.isWeight(o.name) && o.mentioned && o.first.Buffer.Data != nil && !slices.Contains(constants, o.first.Buffer) {
			constants = append(constants, o.first.Buffer)
		}
	}
	return constants
}

func (w *work) isWeight(operand string) bool {
	_, isRegion := w.layer.Op.(*targets.Region)
	return !isRegion || operand != targets.StreamName
}

// fill keeps all constants in the memory if they fit. Otherwise it leaves room for those of any one call, which are
// loaded before it, and keeps what it can in the rest.
func (s *scheduler) fill(m targets.Memory, uses []weightUse, p *schedule.Program) error {
	room := func(b *schedule.Buffer) int { return s.target.Padded(b.Bytes + b.Overread) }
	var all []*schedule.Buffer
	seen, total, largest := map[*schedule.Buffer]bool{}, 0, 0
	for _, use := range uses {
		bytes := 0
		for _, b := range use.constants {
			if bytes += room(b); !seen[b] {
				seen[b], all, total = true, append(all, b), total+room(b)
			}
		}
		if largest = max(largest, bytes); bytes > int(m.Size) {
			return fmt.Errorf("%s: its weights take %d bytes, but %s has %d; give --memory %[3]s=SIZE if the chip has more",
				use.work.layer.Label(), bytes, m.Name, m.Size)
		}
	}
	lasting := int(m.Size)
	if s.WeightsChange {
		lasting = 0
	} else if total > lasting {
		lasting -= largest
	}
	load := func(b *schedule.Buffer, offset int) *schedule.Move {
		to := &schedule.Buffer{
			Name: b.Name, Memory: m.Name, Bytes: b.Bytes, Align: s.target.ArenaAlign(), Overread: b.Overread, Offset: offset,
			Source: b,
		}
		b.Align = to.Align
		return &schedule.Move{
			From: schedule.Ref{Buffer: b, Type: b.Data.Type}, To: schedule.Ref{Buffer: to, Type: b.Data.Type}, Bytes: b.Bytes,
		}
	}
	kept, top := map[*schedule.Buffer]*schedule.Buffer{}, 0
	for _, b := range all {
		if top+room(b) <= lasting {
			move := load(b, top)
			kept[b], p.Setup, top = move.To.Buffer, append(p.Setup, move), top+room(b)
		}
	}
	for _, use := range uses {
		var loads []schedule.Step
		offset := top
		for _, b := range use.constants {
			to := kept[b]
			if to == nil {
				move := load(b, offset)
				to, loads, offset = move.To.Buffer, append(loads, move), offset+room(b)
			}
			use.redirect(b, to)
		}
		if loads != nil {
			*use.step = &schedule.Define{Body: append(loads, *use.step)}
		}
	}
	return nil
}

func (u weightUse) redirect(from, to *schedule.Buffer) {
	for i, o := range u.work.operands {
		if o.first.Buffer == from && u.work.isWeight(o.name) {
			u.work.operands[i].first.Buffer = to
		}
	}
	pointers := (*u.step).(*schedule.Call).Pointers
	for i, p := range pointers {
		if p.Buffer == from && u.work.isWeight(p.Name) {
			pointers[i].Buffer = to
		}
	}
}
