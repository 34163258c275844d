package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{"TfIdfVectorizer": single(parseTfIdfVectorizer)})
}

func parseTfIdfVectorizer(n *node) *layers.Value {
	x := n.in(0)
	if n.needRank(x, 1, 2); !x.Type.IsInteger() || n.hasAttribute("pool_strings") {
		n.Failf("it must count integers; strings are not supported")
	}
	n.needFixed(x, tensor.RowMajor(x.Rank())...)
	pool, starts, columns := n.ints("pool_int64s", nil), n.ints("ngram_counts", nil), n.ints("ngram_indexes", nil)
	if starts = append(starts, len(pool)); !slices.IsSorted(starts) || starts[0] < 0 || len(columns) == 0 ||
		slices.Min(columns) < 0 {
		n.Failf("its ngram_counts must rise within its pool, and it needs ngram_indexes that are not negative")
	}
	rows, width := x.Shape[:x.Rank()-1].Size(), slices.Max(columns)+1
	texts := n.Reshape(n.Cast(x, tensor.Int64), rows, x.Shape[x.Rank()-1])
	counts := n.Broadcast(layers.Scalar(tensor.Float32, 0), rows, width)
	for length := 1; length < len(starts); length++ {
		grams := pool[starts[length-1]:starts[length]]
		count := len(grams) / length
		if len(grams)%length != 0 || count > len(columns) {
			n.Failf("its pool, ngram_counts and ngram_indexes disagree on the n-grams of length %d", length)
		}
		if length >= n.requiredInt("min_gram_length") && length <= n.requiredInt("max_gram_length") {
			found := n.countGrams(texts, n.Reshape(intList(grams...), count, length))
			counts = n.ScatterElements(counts, n.Broadcast(intList(columns[:count]...), rows, count), found, 1,
				layers.Add)
		}
		columns = columns[count:]
	}
	n.required("mode", onnx.AttrString)
	mode := n.choice("mode", "TF", "IDF", "TFIDF")
	if mode == "IDF" {
		counts = n.Apply(layers.Min, counts, layers.Like(counts, 1))
	}
	if a := n.attribute("weights", onnx.AttrFloats); a != nil && len(a.Floats) > 0 && mode != "TF" {
		weights := layers.NewLiteral(tensor.FromFloats(tensor.Float32, tensor.Shape{len(a.Floats)}, a.Floats...))
		counts = n.Mul(counts, n.Slice(weights, 0, 0, width, 1))
	}
	return n.Reshape(counts, x.Shape.With(x.Rank()-1, width)...)
}

// countGrams returns how often each row of grams occurs in each row of texts, with equal gaps of any allowed size.
func (n *node) countGrams(texts, grams *layers.Value) *layers.Value {
	rows, words, length := texts.Shape[0], texts.Shape[1], grams.Shape[1]
	widest := min(n.requiredInt("max_skip_count"), words) + 1
	if length == 1 {
		widest = 1
	}
	n.Check(tensor.Shape{rows, max(widest, 0), words, grams.Shape.Size()}.Check())
	var places []int
	for step := 1; step <= widest; step++ {
		for first := range words - (length-1)*step {
			for k := range length {
				places = append(places, first+k*step)
			}
		}
	}
	windows := n.Gather(texts, n.Reshape(intList(places...), len(places)/length, 1, length), 1)
	matches := n.Reduce(layers.Min, n.Apply(layers.Equal, windows, grams), 3)
	return n.Reshape(n.Reduce(layers.Add, n.Cast(matches, tensor.Float32), 1), rows, grams.Shape[0])
}
