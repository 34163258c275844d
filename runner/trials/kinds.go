package trials

import (
	"math/rand/v2"
	"sync"

	"github.com/smelt/smelt/layers"
)

var generators = []Generator{
	Convs, MatMuls, Pools, ConcatsAndPads, GathersAndScatters, Sorts, Reductions, Softmaxes, Normalizations,
	ArgReductions, Cumulations, Determinants, QMuls, QMatMuls, RunTimeQConvs, PackedMatMuls, QInterpolations,
	ConvTransposes, Resizes, Attentions, ArgMaxPools, Samples, Regions, Fouriers, ExpertMatMuls, Lookups,
	StretchedQAdds, SquaredDistances, QConvs, QDenses, PointwiseQConvs, DepthwiseQConvs, QAdds, QPools, QSoftmaxes,
	Recenters, usualConvs, usualPools, usualProducts, singleSteps, ShiftSoftmaxes,
	usualQMatMuls, conversions, PackedConvs, PackedGathers, NarrowWeights,
	Widened(AnyQConvs), ExactQConvs, QAdds16, QMuls16, QPools16, Gates, FFTs, Forests, UsualAttentions, QAttentions, QNorms,
	Overwrites, Bilinears, Curves, QSoftmaxes16, ShortQSoftmaxes, StateQConvs, WholeExtremes, ChannelMaps,
}

// For returns the generators that make layers of a kind, perhaps among others.
func For(kind string) []Generator { return byKind()[kind] }

var byKind = sync.OnceValue(func() map[string][]Generator {
	const draws = 24
	found := map[string][]Generator{}
	for _, generate := range generators {
		kinds, random := map[string]bool{}, rand.New(rand.NewPCG(0, 0))
		for range draws {
			_ = layers.Try(func() { // A draw that the builder refuses has no kind.
				if l := NewBatch().Add(generate, random).Layer; l != nil {
					kinds[l.Op.Kind()] = true
				}
			})
		}
		for kind := range kinds {
			found[kind] = append(found[kind], generate)
		}
	}
	return found
})
