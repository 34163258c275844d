package targetcheck

import (
	"testing"

	"github.com/smelt/smelt/targets/builtin"
)

// By the rule alone, small random layers would never get the large tiles.
func TestEveryCUDAProductAndAttentionKernelGetsLayers(t *testing.T) {
	target, err := builtin.Lookup("cuda-sim")
	if err != nil {
		t.Fatal(err)
	}
	engines := Own(target)
	if len(engines) == 0 {
		t.Fatal("the simulator has no kernels to check")
	}
	for _, engine := range engines {
		for _, binding := range engine.Bindings {
			if engine.Name != "products" && binding.Kind != "Attention" {
				continue
			}
			if c := newChecker(t.Context(), target, engine, binding, Options{Cases: 4}); len(c.draw(1)) == 0 {
				t.Errorf("%s gets no layer: %v", binding.Name, c.refusal)
			}
		}
	}
}
