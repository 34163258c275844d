package emit

import "testing"

func TestLaunchLimits(t *testing.T) {
	type three = [3]int
	one := three{1, 1, 1}
	for _, c := range []struct {
		grid, block            three
		sharedBytes, arguments int
		fits                   bool
	}{
		{three{1<<31 - 1, 65535, 65535}, three{16, 1, 64}, 227 << 10, 510, true},
		{three{1 << 31, 1, 1}, one, 0, 0, false},
		{three{1, 65536, 1}, one, 0, 0, false},
		{three{1, 1, 65536}, one, 0, 0, false},
		{one, three{33, 32, 1}, 0, 0, false},
		{one, three{1, 1, 65}, 0, 0, false},
		{one, one, 227<<10 + 1, 0, false},
		{one, one, 0, 511, false},
	} {
		if err := checkLaunch(c.grid, c.block, c.sharedBytes, c.arguments); (err == nil) != c.fits {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}
