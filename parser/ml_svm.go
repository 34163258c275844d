package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(mlDomain, map[string]operator{"SVMClassifier": parseSVMClassifier, "SVMRegressor": single(parseSVMRegressor)})
	register(microsoftDomain, map[string]operator{"CDist": single(func(n *node) *layers.Value {
		y := n.One(layers.SquaredDistance{}, n.wideFloats(n.in(0)), n.wideFloats(n.in(1)))
		if n.choice("metric", "sqeuclidean", "euclidean") == "euclidean" {
			y = n.Apply(layers.Sqrt, y)
		}
		return n.Cast(y, n.in(0).Type)
	})})
}

// supported sums the kernel of each sample and each support vector, by coefficients [vectors, scores].
func (n *node) supported(x, coefficients *layers.Value) *layers.Value {
	vectors := n.table("support_vectors", x.Type, coefficients.Shape[0], x.Shape[1])
	parameters := append(n.floats("kernel_params"), 0, 0, 0)
	gamma, shift, degree := parameters[0], layers.Like(x, parameters[1]), layers.Like(x, parameters[2])
	columns := n.Transpose(vectors, 1, 0)
	switch n.choice("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID") {
	case "LINEAR":
		coefficients = n.MatMul(columns, coefficients) // the vectors fold away
	case "POLY":
		x = n.Apply(layers.Pow, n.Add(n.scaled(n.MatMul(x, columns), gamma), shift), degree)
	case "RBF":
		x = n.Apply(layers.Exp, n.scaled(n.One(layers.SquaredDistance{}, x, vectors), -gamma))
	case "SIGMOID":
		x = n.Apply(layers.Tanh, n.Add(n.scaled(n.MatMul(x, columns), gamma), shift))
	}
	return n.MatMul(x, coefficients)
}

// plusFirstRho offsets the scores of all but a one-against-one classifier. ONNX Runtime reads no further rho for them.
func (n *node) plusFirstRho(scores *layers.Value) *layers.Value {
	rho := n.floats("rho")
	if len(rho) == 0 {
		return scores
	} else if slices.Min(rho) != slices.Max(rho) {
		n.notef("node %q adds its first rho to every score, and leaves out the others, as ONNX Runtime does",
			nodeName(n.proto))
	}
	return n.Add(scores, layers.Like(scores, rho[0]))
}

func parseSVMRegressor(n *node) *layers.Value {
	x := n.samples()
	var y *layers.Value
	if vectors := n.int("n_supports", 0); vectors > 0 {
		y = n.supported(x, n.table("coefficients", x.Type, vectors, 1))
	} else {
		y = n.dotRows(x, "coefficients", 1)
	}
	y = n.plusFirstRho(y)
	if n.flag("one_class", false) {
		y = n.Apply(layers.Select, n.above(y, 0), layers.Like(y, 1), layers.Like(y, -1))
	}
	return n.Cast(n.untransformed(y, n.postTransform()), tensor.Float32)
}

// classPair is one of the contests of a one-against-one classifier. A positive score is a vote for the first class.
type classPair struct{ first, second int }

func parseLinearSVMClassifier(n *node, x *layers.Value, c classes) []*value {
	scores := n.plusFirstRho(n.dotRows(x, "coefficients", len(c.labels)))
	class := n.bestClass(scores)
	if len(c.labels) == 2 && len(n.floats("prob_a")) == 0 {
		// The second class also wins whenever either score is high enough.
		best := n.Reduce(layers.Max, scores, 1)
		high := n.Apply(layers.LessEqual, layers.Like(best, 0.5), best)
		if anyNegative(n.floats("coefficients")) {
			high = n.above(best, 0)
		}
		class = n.Apply(layers.Select, high, layers.Like(class, 1), class)
	}
	return n.classified(c, class, n.transformed(scores, n.postTransform()))
}

func parseSVMClassifier(n *node) []*value {
	x, c, transform := n.samples(), n.classes("classlabels_ints"), n.postTransform()
	classes := len(c.labels)
	if !slices.ContainsFunc(n.ints("vectors_per_class", nil), func(count int) bool { return count != 0 }) {
		return parseLinearSVMClassifier(n, x, c)
	}
	if classes < 2 || len(n.floats("rho")) != classes*(classes-1)/2 {
		n.Failf("its attribute rho needs a value for each pair of its %d classes", classes)
	}
	var pairs []classPair
	for first := range classes {
		for second := first + 1; second < classes; second++ {
			pairs = append(pairs, classPair{first, second})
		}
	}
	scores := n.offsetBy("rho", n.supported(x, n.pairCoefficients(x.Type, classes, pairs)))
	wins := n.contests(n.Cast(n.above(scores, 0), x.Type), classes, pairs)
	class := n.bestClass(n.Reshape(n.Reduce(layers.Add, wins, 2), x.Shape[0], classes))
	switch {
	case len(n.floats("prob_a")) > 0:
		odds := n.Add(n.Mul(scores, n.table("prob_a", x.Type, len(pairs))), n.table("prob_b", x.Type, len(pairs)))
		chances := n.Clamp(n.Apply(layers.Sigmoid, n.Apply(layers.Neg, odds)), 1e-7, 1-1e-7)
		scores = n.coupled(n.contests(chances, classes, pairs))
	case classes == 2 && transform == "NONE":
		return n.classified(c, class, n.twoSided(scores, 0))
	case classes == 2:
		return n.classified(c, class, n.twoSided(scores, 1))
	}
	return n.classified(c, class, n.transformed(scores, transform))
}

// pairCoefficients spreads the coefficients to [vectors, pairs]. The model has a row for each opponent of a class.
func (n *node) pairCoefficients(t tensor.Type, classes int, pairs []classPair) *layers.Value {
	starts := []int{0}
	for class, count := range n.intsFor("vectors_per_class", classes) {
		if count < 0 || count > math.MaxInt32 {
			n.Failf("class %d has %d vectors", class, count)
		}
		starts = append(starts, starts[class]+count)
	}
	vectors := starts[classes]
	given, shape := n.table("coefficients", t, classes-1, vectors).Literal(), tensor.Shape{vectors, len(pairs)}
	n.Check(shape.Check())
	spread := tensor.New(t, shape)
	for p, pair := range pairs {
		for class, row := range map[int]int{pair.first: pair.second - 1, pair.second: pair.first} {
			for v := starts[class]; v < starts[class+1]; v++ {
				spread.Set(v*len(pairs)+p, given.At(row*vectors+v))
			}
		}
	}
	return layers.NewLiteral(spread)
}

// contests turns the first class's share in each pair into that of each class against each, [N, classes, classes].
func (n *node) contests(shares *layers.Value, classes int, pairs []classPair) *layers.Value {
	square := tensor.Shape{classes, classes}
	which, sign, base := tensor.New(tensor.Int32, square), tensor.New(shares.Type, square), tensor.New(shares.Type, square)
	for p, pair := range pairs {
		upper, lower := pair.first*classes+pair.second, pair.second*classes+pair.first
		which.SetInt(upper, int64(p))
		which.SetInt(lower, int64(p))
		sign.SetFloat(upper, 1)
		sign.SetFloat(lower, -1)
		base.SetFloat(lower, 1)
	}
	return n.Add(n.Mul(n.Gather(shares, layers.NewLiteral(which), 1), layers.NewLiteral(sign)), layers.NewLiteral(base))
}

// coupled finds the classes' probabilities from those of the contests, by the second method of Wu, Lin and Weng: it
// minimises pQp by coordinates. It stops as early as LIBSVM does, since that shows in the third digit.
func (n *node) coupled(r *layers.Value) *layers.Value {
	count, classes := r.Shape[0], r.Shape[1]
	identity := tensor.New(r.Type, tensor.Shape{classes, classes})
	for i := range classes {
		identity.SetFloat(i*classes+i, 1)
	}
	units := layers.NewLiteral(identity)

	sample := n.Body()
	won := sample.Scan(r)
	lost := sample.Transpose(won, 1, 0)
	diagonal := sample.Reduce(layers.Add, sample.Mul(lost, lost), 1)
	q := sample.Sub(sample.Mul(units, diagonal), sample.Mul(won, lost))
	// gap is pQp - Qp, which is zero at the minimum.
	gap := func(b *layers.Body, q, p *layers.Value) *layers.Value {
		qp := b.MatMul(p, q)
		return b.Sub(b.Reduce(layers.Add, b.Mul(p, qp), 1), qp)
	}
	unsettled := func(b *layers.Body, q, p *layers.Value) *layers.Value {
		worst := b.Reduce(layers.Max, b.Apply(layers.Abs, gap(b, q, p)), 1)
		return b.Apply(layers.LessEqual, layers.Like(r, 0.005/float64(classes)), worst)
	}
	even := sample.Broadcast(layers.Like(r, 1/float64(classes)), 1, classes)

	sweep := sample.Body()
	p, sweeps := sweep.Carry(even), sweep.Add(sweep.Carry(integer(0)), integer(1))
	sweep.Carry(unsettled(sample, q, even))

	coordinate := sweep.Body()
	old, unit := coordinate.Carry(p), coordinate.Scan(units)
	step := coordinate.Mul(unit, gap(coordinate, coordinate.Capture(sweep.Capture(q)), old))
	step = coordinate.Div(step, coordinate.Scan(sweep.Capture(diagonal)))
	moved := coordinate.Div(coordinate.Add(old, step),
		coordinate.Add(layers.Like(r, 1), coordinate.Reduce(layers.Add, step, 1)))
	p = coordinate.Loop(layers.Loop{Count: classes}, moved)[0]

	again := sweep.Apply(layers.And, unsettled(sweep, sweep.Capture(q), p), sweep.Apply(layers.Less, sweeps, integer(100)))
	p = sweep.Loop(layers.Loop{Count: layers.Endless, While: true}, p, sweeps, again)[0]
	return sample.Loop(layers.Loop{Count: count}, sample.Reshape(p, classes))[0]
}
