package layers

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

// The loops in which the evaluation of a model spends its time. Each sum is taken in the order of its terms; speed comes
// from taking several side by side.

// convolve calls store with the sum of products at each position of the output, and with its channel.
func convolve[N int | float64](f convolution, x, w []N, xShape, wShape, yShape tensor.Shape,
	store func(at, channel int, sum N),
) {
	space, kernel, pixels := xShape[2:].Size(), wShape[2:].Size(), yShape[2:].Size()
	channels, outputs, groups := wShape[1], wShape[0], f.groups()
	// Padding may be taken for zeros, unless that would make NaN of an infinite weight.
	isFinite := !slices.ContainsFunc(w, func(weight N) bool { return weight*0 != 0 })
	if _, isSparse := f.(ConvTranspose); isFinite && !isSparse && pixels >= leastRun && kernel <= 4*space {
		convolveRuns(f, x, w, xShape, wShape, yShape, store)
		return
	}
	patch, sums := make([]N, channels*kernel), make([]N, outputs/groups)
	var taps [][2]int
	for pixel, at := range yShape[2:].Indices() {
		taps = taps[:0]
		for tap, position := range f.Taps(xShape[2:], at) {
			taps = append(taps, [2]int{tap, position})
		}
		gathers := isFinite && len(sums) > 1 && 4*len(taps) > kernel
		clear(patch)
		for n := range yShape[0] {
			for group := range groups {
				planes, filters := x[(n*groups+group)*channels*space:], w[group*len(sums)*len(patch):]
				if gathers {
					gatherPatch(patch, planes, taps, kernel, space)
					dotRows(sums, filters, patch)
				} else {
					sumTaps(sums, planes, filters, taps, channels, kernel, space)
				}
				for i, sum := range sums {
					output := group*len(sums) + i
					store((n*outputs+output)*pixels+pixel, output, sum)
				}
			}
		}
	}
}

// Runs of pixels are about as long as keeps their patches in the cache.
const leastRun, mostRun, runElements = 16, 256, 1 << 15

// convolveRuns is convolve for finite weights, a run of pixels at a time.
func convolveRuns[N int | float64](f convolution, x, w []N, xShape, wShape, yShape tensor.Shape,
	store func(at, channel int, sum N),
) {
	space, kernel, pixels := xShape[2:].Size(), wShape[2:].Size(), yShape[2:].Size()
	depth, outputs, groups := wShape[1]*kernel, wShape[0], f.groups()
	run := min(max(runElements/max(depth, 1), leastRun), mostRun)
	patches, first, second := make([]N, depth*run), make([]N, run), make([]N, run)
	places := placesOf(f, xShape[2:], wShape[2:], yShape[2:])
	for start := 0; start < pixels; start += run {
		count := min(run, pixels-start)
		positions := places(start, count)
		for part := range yShape[0] * groups {
			for k := range depth {
				plane, row := x[(part*wShape[1]+k/kernel)*space:][:space], patches[k*count:][:count]
				for i, position := range positions[k%kernel*count:][:count] {
					if row[i] = 0; uint(position) < uint(len(plane)) {
						row[i] = plane[position]
					}
				}
			}
			for output, end := part%groups*outputs/groups, (part%groups+1)*outputs/groups; output < end; output += 2 {
				clear(first)
				if clear(second); output+1 < end {
					addWeightedRowsTwice(first[:count], second[:count], w[output*depth:][:depth], w[(output+1)*depth:], patches)
				} else {
					addWeightedRows(first[:count], w[output*depth:][:depth], patches)
				}
				for k, sums := range [][]N{first[:count], second[:count]}[:min(2, end-output)] {
					for i, sum := range sums {
						store((part/groups*outputs+output+k)*pixels+start+i, output+k, sum)
					}
				}
			}
		}
	}
}

// placesOf returns a function that lists, for each tap and each of some pixels, its position in the space, or -1.
func placesOf(f convolution, space, kernel, pixels tensor.Shape) func(start, count int) []int {
	var positions []int
	last, at := len(space)-1, make([]int, len(space))
	return func(start, count int) []int {
		positions = positions[:0]
		for _, offsets := range kernel.Indices() {
			for pixel := start; pixel < start+count; {
				for axis, rest := last, pixel; axis >= 0; axis-- {
					at[axis], rest = rest%pixels[axis], rest/pixels[axis]
				}
				row, isInside := 0, true
				for axis := range last {
					i := f.place(axis, at[axis], offsets[axis])
					row, isInside = row*space[axis]+i, isInside && i >= 0 && i < space[axis]
				}
				for column := at[last]; column < pixels[last] && pixel < start+count; column, pixel = column+1, pixel+1 {
					if i := f.place(last, column, offsets[last]); isInside && i >= 0 && i < space[last] {
						positions = append(positions, row*space[last]+i)
					} else {
						positions = append(positions, -1)
					}
				}
			}
		}
		return positions
	}
}

func gatherPatch[N int | float64](patch, planes []N, taps [][2]int, kernel, space int) {
	for _, tap := range taps {
		for to, from := tap[0], tap[1]; to < len(patch); to, from = to+kernel, from+space {
			patch[to] = planes[from]
		}
	}
}

func sumTaps[N int | float64](sums, planes, filters []N, taps [][2]int, channels, kernel, space int) {
	for i := range sums {
		var sum N
		for c := range channels {
			plane, filter := planes[c*space:], filters[(i*channels+c)*kernel:]
			for _, tap := range taps {
				sum += plane[tap[1]] * filter[tap[0]]
			}
		}
		sums[i] = sum
	}
}

// dotRows sets each sum to the product of a matrix's row with a vector.
func dotRows[N int | float64](sums, matrix, vector []N) {
	row := func(i int) []N { return matrix[min(i, len(sums)-1)*len(vector):][:len(vector)] }
	for i := 0; i < len(sums); i += 4 {
		var s0, s1, s2, s3 N
		r0, r1, r2, r3 := row(i), row(i+1), row(i+2), row(i+3)
		for k, v := range vector {
			s0, s1, s2, s3 = s0+v*r0[k], s1+v*r1[k], s2+v*r2[k], s3+v*r3[k]
		}
		copy(sums[i:], []N{s0, s1, s2, s3})
	}
}

// addWeightedRows adds each row of a matrix, times its factor, to the sums.
func addWeightedRows[N int | float64](sums, factors, matrix []N) {
	row := func(k int) []N { return matrix[k*len(sums):][:len(sums)] }
	k := 0
	for ; k+4 <= len(factors); k += 4 {
		f0, f1, f2, f3 := factors[k], factors[k+1], factors[k+2], factors[k+3]
		r0, r1, r2, r3 := row(k), row(k+1), row(k+2), row(k+3)
		for i, sum := range sums {
			sums[i] = sum + f0*r0[i] + f1*r1[i] + f2*r2[i] + f3*r3[i]
		}
	}
	for ; k < len(factors); k++ {
		for i, v := range row(k) {
			sums[i] += factors[k] * v
		}
	}
}

// addWeightedRowsTwice is addWeightedRows for two lists of factors, which share their loads.
func addWeightedRowsTwice[N int | float64](first, second, firstFactors, secondFactors, matrix []N) {
	row := func(k int) []N { return matrix[k*len(first):][:len(first)] }
	second = second[:len(first)]
	k := 0
	for ; k+4 <= len(firstFactors); k += 4 {
		f0, f1, f2, f3 := firstFactors[k], firstFactors[k+1], firstFactors[k+2], firstFactors[k+3]
		g0, g1, g2, g3 := secondFactors[k], secondFactors[k+1], secondFactors[k+2], secondFactors[k+3]
		r0, r1, r2, r3 := row(k), row(k+1), row(k+2), row(k+3)
		for i, sum := range first {
			v0, v1, v2, v3 := r0[i], r1[i], r2[i], r3[i]
			first[i], second[i] = sum+f0*v0+f1*v1+f2*v2+f3*v3, second[i]+g0*v0+g1*v1+g2*v2+g3*v3
		}
	}
	addWeightedRows(first, firstFactors[k:], matrix[k*len(first):])
	addWeightedRows(second, secondFactors[k:len(firstFactors)], matrix[k*len(first):])
}
