package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// level is what a run needs of one memory that holds tensors.
type level struct {
	Name       string `json:"name"`
	Role       string `json:"role"`
	Capacity   int    `json:"capacity_bytes,omitempty"`
	Peak       int    `json:"peak_bytes"`
	LowerBound int    `json:"lower_bound_bytes"`
}

func levels(d *deployer.Deployment) []level {
	all := []level{{schedule.RAM, "arena", d.ArenaCapacity, d.ArenaBytes, d.ArenaLowerBound}}
	for _, l := range d.Levels {
		all = append(all, level{l.Name, string(l.Role), l.Capacity, l.Bytes, l.LowerBound})
	}
	return all
}

func (l level) row() []string {
	use := byteCount(l.Peak)
	if l.Capacity > 0 {
		use = grouped(l.Peak) + " of " + byteCount(l.Capacity)
	}
	return []string{l.Role, fmt.Sprintf("%s in %s (at most %s are live at once)", use, l.Name, grouped(l.LowerBound))}
}

// tiling is how a layer goes through the scratchpad and over the cores.
type tiling struct {
	Tile           []int  `json:"tile"`
	Tiles          int    `json:"tiles"`
	Cores          int    `json:"cores"`
	DoubleBuffered bool   `json:"double_buffered"`
	BytesIn        int    `json:"bytes_in"`
	BytesOut       int    `json:"bytes_out"`
	Outside        string `json:"outside,omitempty"`
	OuterTiles     int    `json:"outer_tiles,omitempty"`
	OuterBytes     int    `json:"outer_bytes,omitempty"`
}

func tilingOf(t *schedule.Tiling) *tiling {
	if t == nil {
		return nil
	}
	return &tiling{list(t.Tile), t.Tiles, t.Cores, t.Overlapped, t.BytesIn, t.BytesOut, t.Outside, t.OuterTiles, t.OuterBytes}
}

// tilings prints the tiles of each layer, and then the layers that do not compute on the scratchpad.
func (r inspected) tilings(p *page) {
	rows := [][]string{{"#", "layer", "tile", "tiles", "cores", "bytes in", "bytes out", ""}}
	var outside [][]string
	for i, l := range r.Layers {
		t, remark := l.Tiling, ""
		switch {
		case t == nil:
			return
		case t.Outside != "":
			remark, outside = "outside", append(outside, []string{strconv.Itoa(i), l.Kind, t.Outside, abridge(l.Nodes)})
		case t.DoubleBuffered:
			remark = "double-buffered"
		}
		if t.OuterTiles > 0 {
			remark = strings.TrimPrefix(fmt.Sprintf("%s, %s bytes staged", remark, grouped(t.OuterBytes)), ", ")
		}
		rows = append(rows, []string{
			strconv.Itoa(i), l.Kind, tensor.Shape(t.Tile).String(), grouped(t.Tiles), grouped(t.Cores),
			grouped(t.BytesIn), grouped(t.BytesOut), remark,
		})
	}
	if len(rows) > 1 {
		p.table(rows...)
		p.linef("")
	}
	if len(outside) > 0 {
		p.linef("These layers compute outside the scratchpad:")
		p.table(outside...)
		p.linef("")
	}
}
