package layers

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/smelt/smelt/tensor"
)

func TestRunsOfPixelsEqualTheSumsOfTaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func(shape tensor.Shape) []float64 {
		values := make([]float64, shape.Size())
		for i := range values {
			values[i] = random.NormFloat64()
		}
		return values
	}
	for range 200 {
		f := Filter{NewWindow(make([]int, 1+random.IntN(3))...), 1 + random.IntN(3)}
		xShape := tensor.Shape{1 + random.IntN(2), f.Groups * (1 + random.IntN(5))}
		for axis := range f.Kernel {
			f.Kernel[axis], f.Strides[axis], f.Dilations[axis] = 1+random.IntN(3), 1+random.IntN(2), 1+random.IntN(2)
			f.Before[axis], f.After[axis] = random.IntN(3), random.IntN(3)
			xShape = append(xShape, 5+random.IntN(int(math.Pow(600, 1/float64(len(f.Kernel))))))
		}
		wShape := append(tensor.Shape{f.Groups * (1 + random.IntN(3)), xShape[1] / f.Groups}, f.Kernel...)
		yShape, err := f.outputShape(&Value{Info: Info{Shape: xShape}}, wShape[0])
		if err != nil {
			t.Fatal(err)
		}
		x, w, got := draw(xShape), draw(wShape), make([]float64, yShape.Size())
		convolveRuns(f, x, w, xShape, wShape, yShape, func(at, _ int, sum float64) { got[at] += sum })
		for at, index := range yShape.Indices() {
			first, want := (index[0]*f.Groups+index[1]/(wShape[0]/f.Groups))*wShape[1], 0.0
			for tap, position := range f.Taps(xShape[2:], index[2:]) {
				for c := range wShape[1] {
					want += x[(first+c)*xShape[2:].Size()+position] * w[(index[1]*wShape[1]+c)*f.Kernel.Size()+tap]
				}
			}
			if math.Abs(got[at]-want) > 1e-9 {
				t.Fatalf("%v over %v: element %v is %g, want %g", f, xShape, index, got[at], want)
			}
		}
	}
}
