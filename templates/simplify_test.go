package templates

import "testing"

func TestSimplify(t *testing.T) {
	for source, want := range map[string]string{
		"a = x + 0, b = (0 + y - 0) * 1, c = z[1 * k + 0 * 8 + 4 * 0];":                 "a = x, b = (y), c = z[k];",
		"for (int i = 0; i < 1; i++) y[i * 4 + j] = x[(i) * 2];":                        "y[j] = x[0];",
		"SMELT_UNROLL for (int i = 8; i < 12; i += 4) {\nf(i);\n}\ng(i);":               "{\nf(8);\n}\ng(i);",
		"if (a) {\n#pragma GCC unroll 8\nfor (int i = 0; i < 1; i++) {\nf();\n}\n}":     "if (a) {\nf();\n}",
		"{ const int end = 1; (void)end; for (int k = 0; k < end; k++) f(k); } g(end);": "{ f(0); } g(end);",
		`_Pragma("GCC unroll 4") for (int k = 0; k < 1; k++) f("k + 0", k);`:            `f("k + 0", 0);`,
		"for (int i = 0; i < 1; i++) { while (f(i)) { break; } }":                       "{ while (f(0)) { break; } }",
		"f(); const int n = 0;\n#pragma unroll\nwhile (g(n));":                          "f();\n#pragma unroll\nwhile (g(0));",
	} {
		if got := Simplify(source); got != want {
			t.Errorf("%s\nbecomes\n%s\nand not\n%s", source, got, want)
		}
	}
}

func TestSimplifyKeepsWhatMatters(t *testing.T) {
	for _, source := range []string{
		"a = x + 0.5f + 0x10 + 0u + 0 * y + 1e-0 + (int)-0 + f(0) + g<int>(0) + 2.f * 0;",
		"a = x / 2 * 0, b = y % 1 * z, c = (float)1 * z, d = 0 - z, e = z * 0; /* x + 0 */",
		"for (int i = 0; i < 2; i++) f(i);",
		"for (int i = 0; i < 0; i++) f(i);",
		"for (int i = 0; i < n; i++) f(i);",
		"for (int i = 0; i < 1 << 3; i++) f(i);",
		"for (int i = 0; i < 1; i += n) f(i);",
		"for (int i = 0; i < 1; i++, w++) f(i);",
		"for (int i = 0; i < 1; i++) { if (a) continue; f(); }",
		"for (int i = 0; i < 1; i++) { if (f()) i--; }",
		"for (int i = 0; i < 1; i++) { i -= f(); }",
		"for (int i = 0; i < 1; i++) f(&i);",
		"for (int i = 0; i < 1; i++) if (a) f(); else g(i);",
		"for (int i = 0; i < 1; i++) for (int j = 0; j < 2; j++) { f(); g(i); }",
		"const int n = 0; { int m = 2, n = f(); g(n); }",
		"#pragma omp simd\nfor (int i = 0; i < 1; i++) f(i);",
		"const int n = 0; f(box.n);",
		"const int n = 0;\n#if A\nf(n);\n#endif",
	} {
		if got := Simplify(source); got != source {
			t.Errorf("%s\nbecomes\n%s", source, got)
		}
	}
}

func TestPlus(t *testing.T) {
	if got := Plus(0, []string{"a", "0"}, -3, "b * 2") + "; " + Plus(0, "0"); got != "a - 3 + b * 2; 0" {
		t.Errorf("the sums are %s", got)
	}
}
