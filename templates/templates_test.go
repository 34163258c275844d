package templates

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/tensor"
)

func TestLiteral(t *testing.T) {
	for want, s := range map[string]tensor.Scalar{
		"1.0f":                  tensor.FloatScalar(tensor.Float32, 1),
		"-0.0f":                 tensor.FloatScalar(tensor.Float32, math.Copysign(0, -1)),
		"1e-45f":                tensor.FloatScalar(tensor.Float32, math.SmallestNonzeroFloat32),
		"0.099975586f":          tensor.FloatScalar(tensor.Float16, 0.1),
		"0.1":                   tensor.FloatScalar(tensor.Float64, 0.1),
		"-INFINITY":             tensor.FloatScalar(tensor.Float64, math.Inf(-1)),
		"INT64_MIN":             tensor.IntScalar(tensor.Int64, math.MinInt64),
		"18446744073709551615u": tensor.IntScalar(tensor.Uint64, -1),
		"-8":                    tensor.IntScalar(tensor.Int4, 8),
	} {
		if got := Literal(s); got != want {
			t.Errorf("%v %v is spelled %s, not %s", s.Type, s, got, want)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	hostile := "a*/ b/* ??/\n\\é\"" + strings.Repeat("x", 200) + "\\"
	if got := Comment(hostile); strings.ContainsAny(got, "*?\\\né") || len(got) > 110 {
		t.Errorf("the comment is %q", got)
	}
	names := Names{}
	var got []string
	for _, name := range []string{"A.b", "a_b", "a_b_2", "/a/b/"} {
		got = append(got, names.Unique(Word(name)))
	}
	if want := []string{"a_b", "a_b_2", "a_b_2_2", "a_b_3"}; !slices.Equal(got, want) {
		t.Errorf("the names are %q, not %q", got, want)
	}
}

func TestRuntimeGivesOnlyWhatIsUsed(t *testing.T) {
	r := Runtime{}
	r.Add("static int smelt_a(void) { return 1; }\r\n\r\nstatic int smelt_b(void)\n{\n    int x;\n\n    return smelt_a();\n}\n\n#define SMELT_C 1\n")
	r.Add("static int smelt_a(void) { return 2; }")
	got := r.NeededBy("smelt_b(); /* SMELT_C */ smelt_b();")
	if len(got) != 2 || !strings.Contains(got[0], "return 2") || !strings.HasSuffix(got[1], "smelt_a();\n}") {
		t.Errorf("the helpers are %q", got)
	}
}

func TestRuntimeKeepsIncludesThatStandAlone(t *testing.T) {
	r := Runtime{}
	r.AddIncludes(map[string]string{
		"a.h": "#ifndef A_H\n#define A_H\n#include <z.h>\n\n#define FAST 1\r\n#include \"npu.h\"\r\n\r\n#include \"b.h\"\n\n#endif\n",
		"b.h": "/* Write\n#include <no.h>\n*/\n\n#include <own.h>\n#define SMELT_B 1\n",
	})
	if got := r.NeededBy(""); !slices.Equal(got, []string{"#include <z.h>\n#define FAST 1\n#include \"npu.h\""}) {
		t.Errorf("the includes are %q", got)
	}
}

func TestTemplatesCannotVaryFromRunToRun(t *testing.T) {
	for _, name := range []string{"env", "expandenv", "now", "getHostByName", "randInt", "uuidv4", "shuffle", "genPrivateKey"} {
		if _, err := New().Parse("{{" + name + "}}"); err == nil {
			t.Errorf("templates can call %s", name)
		}
	}
}
