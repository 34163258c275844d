package cortexm

import (
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

// heliumPool is the plan of helium_pool.S.tmpl and helium_float_pool.S.tmpl. Its distances are in bytes.
type heliumPool struct {
	thumb
	Type               tensor.Type
	Average            bool
	Channels, Lanes    int
	RowPitch, ColPitch int
	Scale              heliumScaling
	Floats             heliumFloats
}

func (p pool) OnHelium() heliumPool {
	size := p.Type.Bytes(1)
	h := heliumPool{
		Type: p.Type, Average: p.Average, Channels: p.Channels, Lanes: vectorBytes / size,
		RowPitch: size * p.rowPitch(), ColPitch: size * p.colPitch(), Scale: heliumScaling{p.scaling},
	}
	if p.Type.IsFloat() {
		h.Lanes, h.Floats = 4, heliumFloats{half: size == 2}
	}
	return h
}

// Ragged says that the last vector has spare lanes.
func (p heliumPool) Ragged() bool { return p.Channels%p.Lanes != 0 }

// FourBytes is the size of four elements.
func (p heliumPool) FourBytes() int { return p.Type.Bytes(4) }

// poolSum is the vector that adds up the four channels at an Offset.
type poolSum struct {
	Vector string
	Offset int
}

func (p heliumPool) Sums() []poolSum {
	var sums []poolSum
	for i, vector := range vectors(4, symbolic.CeilDiv(min(p.Channels, p.Lanes), 4)) {
		sums = append(sums, poolSum{vector, i * p.FourBytes()})
	}
	return sums
}
