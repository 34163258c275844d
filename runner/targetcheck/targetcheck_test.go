package targetcheck

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/targets/builtin"
)

// plantedManifest has the generic kernels, on products that have already been rounded to the given fractional bits.
const plantedManifest = `
version: 1
name: planted
engines:
  - name: unit
    templates: [round.tmpl]
    bindings:
      - {name: conv, kind: QConv, signatures: ["(int8, int8, int32) -> int8"], template: dense.tmpl,
         constraints: [{require: "and (eq .Op.Kernel.Size 1) (eq .Op.Groups 1) (eq .X.Rank 3) (eq (index .X.Shape 2) 1)"},
           {require: "not (or (compact .Op.WeightZeros) (compact .Op.Before) (compact .Op.After))"}],
         pack: [{name: multipliers, with: multipliers}]}
      - {name: mul, kind: QMul, signatures: ["(int8, int8) -> int8"], template: mul.tmpl}
`

const plantedTemplates = `
{{define "round"}}{{with .Rounding}}{{$unit := shl 1 (max 0 (sub .Shift %d))}}
(int8_t)smelt_round_{{if .TiesToEven}}even{{else}}up{{end}}(
    (({{$.Value}}) + {{div $unit 2}}LL) & -{{$unit}}LL, {{.Shift}}, {{.Zero}}, {{.Min}}, {{.Max}})
{{end}}{{end}}
{{define "mul.tmpl"}}{{$loops := .Y.Loops "i"}}
{{$loops.Open}}
const int32_t product = ({{.X.Load $loops.Index}} - ({{index .Op.Zeros 0}})) *
    ({{(.In 1).Load $loops.Index}} - ({{index .Op.Zeros 1}}));
{{$scaled := print "(int64_t)product * " (first .Op.Requant.Multipliers)}}
{{.Y.Store (include "round" (dict "Rounding" .Op.Requant.Rounding "Value" $scaled)) $loops.Index}}
{{$loops.Close}}
{{end}}
{{define "dense.tmpl"}}{{$loops := .Y.Loops "i"}}{{$m := index $loops.Index 1}}
{{$loops.Open}}
int32_t sum = {{(.In 2).Load $m}};
for (int c = 0; c < {{.X.Extent 1}}; c++) {
    sum += ({{.X.Load (index $loops.Index 0) "c" 0}} - ({{.Op.InputZero}})) * {{(.In 1).Load $m "c" 0}};
}
{{$product := print "(int64_t)sum * " (.Packed.multipliers.Load $m)}}
{{.Y.Store (include "round" (dict "Rounding" .Op.Requant.Rounding "Value" $product)) $loops.Index}}
{{$loops.Close}}
{{end}}
`

func TestAKernelThatRoundsTwiceFails(t *testing.T) {
	const allBits = 62
	seeds := uint64(3)
	if testenv.Full() {
		seeds = 20
	}
	for bits, seeds := range map[int]uint64{allBits: 1, 10: seeds} {
		dir := t.TempDir()
		files := map[string]string{"target.yaml": plantedManifest, "round.tmpl": fmt.Sprintf(plantedTemplates, bits)}
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		target, err := builtin.Lookup(dir)
		if err != nil {
			t.Fatal(err)
		}
		engine := Own(target)[0]
		for _, binding := range engine.Bindings {
			for seed := range seeds {
				c := newChecker(t.Context(), target, engine, binding, Options{Cases: 24, Seed: seed})
				found := c.bisect(c.draw(c.Cases), true)
				if bits == allBits && (found != nil || len(c.passed) == 0) ||
					bits < allBits && (found == nil || !strings.Contains(found.err.Error(), "but should be")) {
					t.Errorf("%s with %d bits and seed %d: %+v", binding.Name, bits, seed, found)
				}
			}
		}
	}
}
