package bounds

import (
	"testing"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
)

func lookUp(t *testing.T, name string) *targets.Platform {
	t.Helper()
	target, err := builtin.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func TestEachBuiltInBoardHasItsLibraryMeasured(t *testing.T) {
	for _, name := range builtin.Names() {
		if target := lookUp(t, name); len(processorsFor(target)) != 1 {
			t.Errorf("%s has new flags; run scripts/library_costs.py", name)
		}
	}
}

func TestWhatTheSourceDeclaresIsCounted(t *testing.T) {
	const helpers = `
#define SMELT_ROWS 25
typedef struct { int32_t sums[250]; } smelt_state;
static inline void smelt_deep(int *x) { int words[250]; use(words, x); }
`
	of := func(body, routine string) Bounds {
		routines := []targets.Routine{{Symbol: "routine", Source: routine}}
		return Of(lookUp(t, "cortex-m4"), helpers+"int run(int *x) {"+body+"}", routines)
	}
	plain := of("routine(x);", "bx lr")
	for _, c := range []struct {
		body, routine        string
		stack, static, flash int
	}{
		{body: "int8_t a[1000]; use(a);", stack: 1000},
		{body: "int32_t a[5 * 5][5], b[125]; use(a, b);", stack: 1000},
		{body: "int32_t a[SMELT_ROWS * 10]; use(a);", stack: 1000},
		{body: "smelt_state s; use(&s);", stack: 1000},
		{body: "smelt_deep(x);", stack: 1000},
		{body: "int a[125]; other(a); } void other(int *x) { int b[125]; use(b);", stack: 1000},
		{body: "int a[*x]; use(a);", stack: 64 << 10},
		{body: "static const int32_t a[250] = {1}; use(a);", flash: 1000},
		{body: "*(float *)x = expf(1.0f);", static: 1000, flash: 1500},
		{body: "each(expf, x);", static: 1000, flash: 1500},
		{body: "*(double *)x = sin(*x);", stack: 800, flash: 7000},
		{body: "routine(x);", routine: "push {r4-r11, lr}\nvpush {d8-d15}\nsub sp, sp, #(9 * 100)", stack: 1000},
		{body: "routine(x);", routine: "addi sp, sp, -1000\naddi sp, sp, 1000", stack: 1000},
		{body: "routine(x);", routine: "sub sp, sp, r0", stack: 64 << 10},
		{body: "routine(x);", routine: ".macro two\nnop; nop\n.endm\n.rept 125\n1: two\n.endr", flash: 990},
	} {
		const slack = 64
		got := of(c.body, c.routine)
		for _, more := range [][2]int{
			{got.Stack - plain.Stack, c.stack}, {got.Static - plain.Static, c.static}, {got.Flash - plain.Flash, c.flash},
		} {
			if more[0] < more[1]-slack || more[0] > more[1]*5/4+3*slack {
				t.Errorf("%s %s: %+v, beside %+v", c.body, c.routine, got, plain)
			}
		}
	}
}

func TestAnUnknownProcessorGetsTheWorstOfAll(t *testing.T) {
	const source = "void run(float *x) { x[0] = tanhf(x[1]) / x[2]; }"
	unknown := *lookUp(t, "cortex-m4")
	unknown.Toolchain.CPUFlags = []string{"-mcpu=cortex-m23"}
	got := Of(&unknown, source, nil)
	for _, name := range []string{"cortex-m0", "cortex-m4", "rv32"} {
		known := Of(lookUp(t, name), source, nil)
		if got.Stack < known.Stack || got.Static < known.Static || got.Flash < known.Flash {
			t.Errorf("%+v is less than %+v on %s", got, known, name)
		}
	}
}

// A target's own templates may give any text.
func FuzzOf(f *testing.F) {
	for _, source := range []string{"", ")", "} {", "f() { for (", "f() { int a[", "struct", "typedef {", "() {}",
		"#define A A A\nf() { A; if (x) {} else", "f() { for (;i<;i+=) }", ".endm\n.rept\n.irp", "f(){ static int", ","} {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if b := Of(lookUp(t, "rv32"), source, []targets.Routine{{Source: source}}); b.Flash == 0 {
			t.Errorf("%+v", b)
		}
	})
}
