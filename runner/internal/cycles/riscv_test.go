package cycles

import "testing"

// The words are what an assembler makes of each line.
func TestRISCVVectorsDecode(t *testing.T) {
	for _, c := range []struct {
		line                     string
		word, kind, cost, length uint32
	}{
		{"addi a0, a0, 100", 0x06450513, other, 1, 0},
		{"flw fa0, 256(t0)", 0x1002a507, other, 1, 0},
		{"vsetvli zero, a0, e16, m4, ta, ma", 0x0ca57057, setsType, 0xca, 0},
		{"vsetivli zero, 9, e8, mf2, ta, ma", 0xcc74f057, setsType, 0xc7, 9},
		{"vle8.v v8, (a0)", 0x02050407, transfersGroup, 8, 0},
		{"vse32.v v8, (a0)", 0x02056427, transfersGroup, 32, 0},
		{"vlse16.v v8, (a0), a1", 0x0ab55407, onElements, 1, 0},
		{"vluxei8.v v8, (a0), v10", 0x06a50407, onElements, 1, 0},
		{"vlseg3e8.v v8, (a0)", 0x42050407, onElements, 3, 0},
		{"vs4r.v v8, (a0)", 0x62850427, other, 4, 0},
		{"vmv8r.v v8, v16", 0x9f03b457, other, 8, 0},
		{"vmv.x.s a0, v8", 0x42802557, other, 1, 0},
		{"vmand.mm v0, v1, v2", 0x66112057, other, 1, 0},
		{"vadd.vv v8, v10, v12", 0x02a60457, onGroup, 8, 0},
		{"vmulh.vv v8, v10, v12", 0x9ea62457, onGroup, 8, 0},
		{"vmacc.vx v8, a0, v12", 0xb6c56457, onGroup, 8, 0},
		{"vfmacc.vf v8, fa0, v12", 0xb2c55457, onGroup, 8, 0},
		{"vsext.vf2 v8, v12", 0x4ac3a457, onGroup, 8, 0},
		{"vwmacc.vx v8, a0, v12", 0xf6c56457, onGroup, 16, 0},
		{"vnclip.wi v8, v12, 3", 0xbec1b457, onGroup, 16, 0},
		{"vfncvt.x.f.w v8, v12", 0x4ac89457, onGroup, 16, 0},
		{"vrgather.vv v8, v10, v12", 0x32a60457, onElements, 1, 0},
		{"vfdiv.vv v8, v10, v12", 0x82a61457, onElements, 1, 0},
		{"vfsqrt.v v8, v10", 0x4ea01457, onElements, 1, 0},
	} {
		if got, want := decodeWord(c.word), (instruction{Size: 4, Kind: c.kind, Cost: c.cost, Latency: c.length}); got != want {
			t.Errorf("%s: got %+v, want %+v", c.line, got, want)
		}
	}
}
