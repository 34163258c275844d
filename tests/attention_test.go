package tests

import (
	"fmt"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/tensor"
)

const sequence, embedding, headSize = 32, 16, 12

// stage is one product of an attention block. Its offset is added after the shift.
type stage struct {
	name            string
	mul, shift, add int
	weights, bias   integers
}

// attention is a block whose weights are [E, heads*P] for the queries, keys and values, and [heads, P, E] for the output.
type attention struct {
	*dialectModel
	heads                         int
	x                             integers
	q, k, v, scores, context, out stage
}

func newAttention(heads int) *attention {
	m := newDialectModel(heads)
	projection := func(name string, mul, add int) stage {
		columns := heads * headSize
		return stage{name, mul, 15, add, m.constant(-128, 127, embedding, columns), m.constant(-9000, 9000, columns)}
	}
	return &attention{
		dialectModel: m, heads: heads, x: m.input(tensor.Int8, 1, sequence, embedding),
		q: projection("wq", 71, 3), k: projection("wk", 90, -2), v: projection("wv", 85, 0),
		scores:  stage{name: "preattn", mul: 100, shift: 14, add: -20},
		context: stage{name: "postattn", mul: 149, shift: 13, add: 1},
		out: stage{"wo", 77, 14, -5,
			m.constant(-128, 127, heads, headSize, embedding), m.constant(-9000, 9000, heads, 1, embedding)},
	}
}

func (s stage) apply(sums []int, bias []int) []int {
	return each(len(sums), func(i int) int { return requantShift(sums[i]+bias[i%len(bias)], s.mul, s.add<<s.shift, s.shift) })
}

// head is the formula of one head.
func (a *attention) head(h int) []int {
	project := func(s stage) []int {
		return s.apply(product(sequence, embedding, headSize, matrix(a.x.at, embedding),
			matrix(s.weights.at[h*headSize:], a.heads*headSize)), s.bias.at[h*headSize:][:headSize])
	}
	keys := project(a.k)
	scores := a.scores.apply(product(sequence, headSize, sequence, matrix(project(a.q), headSize),
		func(p, s int) int { return keys[s*headSize+p] }), []int{0})
	for row := range slices.Chunk(scores, sequence) {
		greatest, sum := -128, 0
		for group := range slices.Chunk(row, 16) {
			raised := max(greatest, slices.Max(group))
			sum, greatest = sum>>((raised-greatest+16)/32), raised
			for _, x := range group {
				sum += 256 >> ((greatest - x + 16) / 32)
			}
		}
		copy(row, each(sequence, func(i int) int { return 256 * 127 / sum >> ((greatest - row[i] + 16) / 32) }))
	}
	context := a.context.apply(product(sequence, sequence, headSize, matrix(scores, sequence),
		matrix(project(a.v), headSize)), []int{0})
	return a.out.apply(product(sequence, headSize, embedding, matrix(context, headSize),
		matrix(a.out.weights.at[h*headSize*embedding:], embedding)), a.out.bias.at[h*embedding:][:embedding])
}

func (a *attention) allHeads() (all []int) {
	for h := range a.heads {
		all = append(all, a.head(h)...)
	}
	return all
}

func (a *attention) requantized(sums integers, s stage) integers {
	if s.bias.name != "" {
		sums = a.node("Add", nil, s.bias, sums)
	}
	return a.node("RequantShift", requantizing(s.shift, nil), sums, a.scalar(s.mul), a.scalar(s.add<<s.shift))
}

// spelledContext adds the nodes of the block up to its output projection.
func (a *attention) spelledContext() integers {
	shape := a.literal(tensor.Int64, tensor.Shape{4}, 1, -1, a.heads, headSize)
	project := func(s stage, perm ...int) integers {
		y := a.node("Reshape", nil, a.requantized(a.node("MatMul", nil, a.x, s.weights), s), shape)
		return a.node("Transpose", attributes{"perm": perm}, y)
	}
	scores := a.requantized(a.node("MatMul", nil, project(a.q, 0, 2, 1, 3), project(a.k, 0, 2, 3, 1)), a.scores)
	weights := a.node("ITAPartialMax", attributes{"n_levels": 256.0, "group_width": 16}, scores)
	return a.requantized(a.node("MatMul", nil, weights, project(a.v, 0, 2, 1, 3)), a.context)
}

func (a *attention) spellBatched() {
	a.expect(a.requantized(a.node("MatMul", nil, a.spelledContext(), a.out.weights), a.out), a.allHeads())
}

func (a *attention) spellHeadByHead() {
	context := a.spelledContext()
	for h := range a.heads {
		s := a.out
		s.weights = a.literal(tensor.Float32, tensor.Shape{headSize, embedding},
			s.weights.at[h*headSize*embedding:][:headSize*embedding]...)
		s.bias = a.literal(tensor.Float32, tensor.Shape{embedding}, s.bias.at[h*embedding:][:embedding]...)
		own := a.node("Gather", attributes{"axis": 1}, context, a.literal(tensor.Int64, nil, h))
		a.expect(a.requantized(a.node("MatMul", nil, own, s.weights), s), a.head(h))
	}
}

func (a *attention) spellFused() {
	in := []integers{a.x, a.x, a.x}
	given := attributes{"heads": a.heads, "dim": sequence, "dim_head": headSize, "n_levels": 256}
	for _, s := range []stage{a.q, a.k, a.v} {
		byHead := each(len(s.weights.at), func(i int) int {
			return s.weights.at[i/headSize%embedding*a.heads*headSize+i/(headSize*embedding)*headSize+i%headSize]
		})
		in = append(in, a.literal(tensor.Float32, tensor.Shape{a.heads, embedding, headSize}, byHead...),
			a.literal(tensor.Float32, tensor.Shape{a.heads, 1, headSize}, s.bias.at...))
	}
	for _, s := range []stage{a.q, a.k, a.v, a.scores, a.context, a.out} {
		for suffix, v := range map[string]int{"mul": s.mul, "div": 1 << s.shift, "add": s.add} {
			given[s.name+"_requant_"+suffix] = slices.Repeat([]int{v}, a.heads)
		}
	}
	a.expect(a.node("MHSA", given, append(in, a.out.weights, a.out.bias)...), a.allHeads())
}

func TestAttention(t *testing.T) {
	spellings := []func(*attention){(*attention).spellBatched, (*attention).spellHeadByHead, (*attention).spellFused}
	for _, heads := range []int{2, 3, 4, 8} {
		for i, spell := range spellings {
			if !testenv.Full() && i != heads%len(spellings) {
				continue
			}
			for _, target := range []string{"generic", "mempool-ita"} {
				t.Run(fmt.Sprint(heads, " heads/spelling ", i, "/", target), func(t *testing.T) {
					t.Parallel()
					a := newAttention(heads)
					spell(a)
					if kernels := a.check(t, target); target != "generic" && kernels["ita/ita_attention"] != 1 {
						t.Errorf("the kernels are %v", kernels)
					}
				})
			}
		}
	}
}

// The greater L1 holds a few heads at a time, and the lesser none, so that ITA reads from L2.
func TestITAWithLittleL1(t *testing.T) {
	t.Parallel()
	for _, size := range []int{2 << 10, 9 << 10} {
		a := newAttention(8)
		a.memory = map[string]int{"L1": size}
		a.spellFused()
		if kernels := a.check(t, "mempool-ita"); kernels["ita/ita_attention"] != 1 {
			t.Errorf("with %d bytes the kernels are %v", size, kernels)
		}
	}
}

func TestAttentionIsLeftToTheCores(t *testing.T) {
	for name, spoil := range map[string]func(a *attention){
		"a multiplier past a byte": func(a *attention) { a.k.mul, a.k.shift = 361, 17 },
		"a last offset past int8":  func(a *attention) { a.out.add = 140 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newAttention(2)
			spoil(a)
			a.spellBatched()
			if kernels := a.check(t, "mempool-ita"); kernels["ita/ita_attention"] > 0 || kernels["xpulp/xpulp_matmul"] != 2 {
				t.Errorf("the kernels are %v", kernels)
			}
		})
	}
}
