package cases

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"text/template"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/tensor"
)

var (
	//go:embed selftest/main.c
	selfTestMain []byte
	//go:embed selftest/vectors.h
	vectorsHeader []byte
	//go:embed selftest/vectors.c.tmpl
	vectorsTemplate string
)

// vectors is a data set, as vectors.h describes it.
type vectors struct {
	Inputs  [][]byte
	Outputs []expectation
}

// SelfTest compiles a case for a board whose test program has the data sets linked in, and prints a verdict. It reads
// and writes no file. The deployment's Notices include those about the data.
func (c Case) SelfTest(options deployer.Options) (*deployer.Deployment, error) {
	t := trial{Options: Options{Compile: options}}
	if err := t.load(c); err != nil {
		return nil, err
	}
	var sets []vectors
	for _, set := range c.Sets {
		v, err := t.vectorsOf(set)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", set.Name, err)
		}
		sets = append(sets, v)
	}
	var source bytes.Buffer
	listing := template.Must(template.New("").Funcs(template.FuncMap{"bytes": listBytes}).Parse(vectorsTemplate))
	if err := listing.Execute(&source, sets); err != nil {
		return nil, err
	}
	d, target := t.deployment, *t.deployment.Target
	board := &target.Board
	if _, found := board.Contents["main.c"]; !found || slices.Contains(board.Omit, "main.c") {
		return nil, fmt.Errorf("target %s has no main.c for a self-test to replace", target.Name)
	}
	board.Contents, board.Defines = maps.Clone(board.Contents), append(slices.Clone(board.Defines), "BOARD_SELF_TEST")
	maps.Copy(board.Contents, map[string][]byte{"main.c": selfTestMain, "vectors.h": vectorsHeader, "vectors.c": source.Bytes()})
	d.Target, d.Notices = &target, t.outcome.Notices
	return d, nil
}

func (t *trial) vectorsOf(set tensorfile.DataSet) (v vectors, err error) {
	if set.IsConsecutive {
		return v, errors.New("a self-test takes single runs, and these are consecutive; use smelt test")
	}
	earlier := t.deployment
	inputs, want, err := t.read(set)
	if err != nil {
		return v, err
	} else if earlier != nil && t.deployment != earlier {
		return v, errors.New("its shapes or frozen inputs are not those of the first data set; make it a case of its own")
	} else if err := t.adapt(want); err != nil {
		return v, err
	}
	for _, input := range inputs {
		v.Inputs = append(v.Inputs, input.Data)
	}
	for i, port := range t.deployment.Outputs {
		outputs, err := t.tolerance.expectPort(port, want.Data[i], want.Loose[i])
		if err != nil {
			return v, fmt.Errorf("output %q: %w", port.Name, err)
		}
		v.Outputs = append(v.Outputs, outputs...)
	}
	return v, nil
}

func (t Tolerance) expectPort(port ports.Port, want ports.Data, loose bool) (all []expectation, _ error) {
	if form, given := port.Describe(len(port.Slots)), want.Describe(len(want.Tensors)); form != given {
		return nil, fmt.Errorf("it is %s, but the data has %s", form, given)
	}
	for k, slot := range port.Slots {
		expected := want.Tensors[k]
		if !loose {
			expected = tensorfile.AsBFloat16(expected, slot.Type)
		}
		switch {
		case slot.Dynamic || slot.Type.Bits() < 8 || slot.Type.IsFloat() && slot.Type.Bits() == 8:
			return nil, errors.New("a self-test compares no run-time shapes, 8-bit floats or narrower types; use smelt test")
		case !slot.Shape.Equal(expected.Shape) || !loose && slot.Type != expected.Type:
			return nil, fmt.Errorf("it is %v%v, but the data has %s", slot.Type, slot.Shape, expected.Describe())
		}
		e, err := t.expect(slot.Type, expected)
		if err != nil {
			return nil, err
		}
		all = append(all, e)
	}
	return all, nil
}

// expectation is a struct board_expectation.
type expectation struct {
	Encoding            string
	ElementBytes, Count int
	Least, Spread       []byte
}

// expect finds the range of values of a type that Compare accepts for each element.
func (t Tolerance) expect(elements tensor.Type, want *tensor.Tensor) (expectation, error) {
	order := orderOf(elements)
	e := expectation{Encoding: order.encoding, ElementBytes: elements.Bytes(1), Count: want.Size()}
	relative, absolute := t.of(elements, want)
	for i := range want.Size() {
		accepts := func(rank uint64) bool { return isClose(order.value(rank), want.At(i), relative, absolute) }
		middle := order.rank(want.At(i).Cast(elements))
		if !accepts(middle) {
			return e, fmt.Errorf("no %v is close enough to its element %v", elements, want.At(i))
		}
		below, above := middle, order.last-middle
		if f := want.Float(i); f != f { // The NaNs lie at both ends of the order.
			below, above = order.last/2, order.last/2
		}
		below = furthest(below, func(distance uint64) bool { return accepts(middle - distance) })
		above = furthest(above, func(distance uint64) bool { return accepts(middle + distance) })
		for shift := 0; shift < 8*e.ElementBytes; shift += 8 {
			e.Least, e.Spread = append(e.Least, byte((middle-below)>>shift)), append(e.Spread, byte((below+above)>>shift))
		}
	}
	return e, nil
}

// furthest returns the greatest distance up to a limit at which a test still holds.
func furthest(limit uint64, holds func(uint64) bool) (distance uint64) {
	for distance < limit {
		if middle := limit - (limit-distance)/2; holds(middle) {
			distance = middle
		} else {
			limit = middle - 1
		}
	}
	return distance
}

// order ranks the values of a type of whole bytes, as main.c does.
type order struct {
	elements   tensor.Type
	encoding   string
	sign, last uint64
}

func orderOf(t tensor.Type) order {
	o := order{t, "BOARD_UNSIGNED", 0, ^uint64(0) >> (64 - 8*t.Bytes(1))}
	if t.IsFloat() {
		o.encoding, o.sign = "BOARD_FLOAT", o.last/2+1
	} else if t.IsSigned() {
		o.encoding, o.sign = "BOARD_SIGNED", o.last/2+1
	}
	return o
}

func (o order) rank(s tensor.Scalar) uint64 {
	if o.elements.IsFloat() && s.Bits&o.sign != 0 {
		return ^s.Bits & o.last
	}
	return s.Bits&o.last ^ o.sign
}

func (o order) value(rank uint64) tensor.Scalar {
	if o.elements.IsFloat() && rank&o.sign == 0 {
		return tensor.Scalar{Type: o.elements, Bits: ^rank & o.last}
	}
	return tensor.Scalar{Type: o.elements, Bits: rank&o.last ^ o.sign}
}

func listBytes(data []byte) string {
	const perLine = 24
	var text []byte
	for i, b := range append(slices.Clip(data), 0) {
		if i%perLine == 0 {
			text = append(text, "\n    "...)
		}
		text = fmt.Appendf(text, "%d,", b)
	}
	return string(text) + "\n"
}
