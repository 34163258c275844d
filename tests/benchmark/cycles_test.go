package main

import "testing"

// Fewer instructions are no gain if they take more cycles.
func TestCyclesHold(t *testing.T) {
	for _, c := range loopCases {
		cost, err := c.cost()
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got := ratio(cost.cycles, cost.macs); got > c.mostCyclesPerMAC {
			t.Errorf("%s takes about %.3f cycles a MAC, but may take %.2f", c.name, got, c.mostCyclesPerMAC)
		}
	}
}

func TestInnerLoop(t *testing.T) {
	got, err := innerLoop(`.section .text.f
	1:
		subs r0, r0, #1
		bne 1b
	2:
		mov r0, r1
	3:
		ldmia r1!, {r2, r4-r6}
		ldr r7, [r0]
		ldr r8, [r0, #4]
		smlad r9, r2, r7, r9
		vfma.f32 s0, s1, s2
		bne 3b
		bne 2b`)
	if want := (loopCost{instructions: 6, cycles: 5 + 2 + 1 + 1 + 3 + 3, macs: 3}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
