package cycles

import "testing"

func TestTimingsAreTheDocumentedOnes(t *testing.T) {
	const sp, q0 = 1 << 13, 1 << 16
	for _, c := range []struct {
		text  string
		isM55 bool
		want  instruction
	}{
		{"fb21 3002 \tsmlad\tr0, r1, r2, r3", false, instruction{Size: 4, Cost: 1, Latency: 1, Reads: 0b1110, Writes: 1}},
		{"4408      \tadd\tr0, r1", false, instruction{Size: 2, Cost: 1, Latency: 1, Reads: 0b11, Writes: 1}},
		{"d1fa      \tbne.n\t10 <f>", false, instruction{Size: 2, Kind: branch, Cost: 1, Latency: 1, Pairs: 1}},
		{"c80e      \tldmia\tr0!, {r1-r3}", false, instruction{
			Size: 2, Kind: multiple, Pipe: loadStorePipe, Cost: 4, Latency: 2, Reads: 1, Writes: 0b1110, Base: 1,
		}},
		{"ed2d 0b04 \tvpush\t{d0-d1}", false, instruction{
			Size: 4, Kind: multiple, Pipe: loadStorePipe, Cost: 5, Latency: 2, Reads: sp | q0, Base: sp,
		}},
		{"5088      \tstr\tr0, [r1, r2]", false, instruction{
			Size: 2, Kind: store, Pipe: loadStorePipe, Cost: 2, Latency: 1, Reads: 0b111, Base: 0b110,
		}},
		{"eef0 0f22 \tvmlava.s8\tr0, q0, q1", true, instruction{
			Size: 4, Pipe: vectorMultiplyPipe, Cost: 2, Latency: 2, Reads: 1 | q0 | q0<<1, Writes: 1,
		}},
		{"fc91 0e02 \tvldrb.u8\tq0, [r1, q1]", true, instruction{
			Size: 4, Kind: load, Pipe: loadStorePipe, Cost: 8, Latency: 2, Reads: 2 | q0<<1, Writes: q0, Base: 2 | q0<<1,
		}},
	} {
		listing := "00000000 <f>:\n   0:\t" + c.text + "\n   4:\t00000001 \t.word\t0x00000001\n"
		if got := decodeListing(listing, c.isM55, nil); len(got) != 1 || got[0] != c.want {
			t.Errorf("%s: got %+v, want %+v", c.text, got, c.want)
		}
	}
}
