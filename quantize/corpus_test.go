package quantize

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/internal/tensorfile/npy"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

func samplesIn(t *testing.T, path string, m *onnx.Model, given *Given) []Sample {
	t.Helper()
	samples, _, err := ReadSamples(path, m, given)
	if err != nil {
		t.Fatal(err)
	}
	return samples
}

// integerShare counts a loop's MACs once.
func integerShare(g *layers.Graph) float64 {
	var integers, all float64
	g.Walk(func(l *layers.Layer) {
		if all += float64(l.MACs()); l.MACs() > 0 && l.Inputs[0].Type.IsInteger() {
			integers += float64(l.MACs())
		}
	})
	return integers / all
}

// The expected outputs are ONNX Runtime's, for an input that calibration does not see.
func TestTrainedModelsKeepTheFloor(t *testing.T) {
	cases := []string{
		"reports/quantize/before_log", "reports/quantize/grouped_transpose", "reports/quantize/under_if", "wild/dtln_1",
	}
	if testenv.Full() {
		cases = append(cases, "wild/gtcrn", "wild/tract_bidi_lstm", "wild/yunet_s_dynamic", "wild/ppocr_det")
	}
	for _, name := range cases {
		t.Run(filepath.Base(name), func(t *testing.T) {
			dir := testenv.Corpus(t, name)
			m, set := must(onnx.ReadModel(filepath.Join(dir, "model.onnx"))), filepath.Join(dir, "test_data_set_0")
			unseen := samplesIn(t, set, m, nil)[0]
			want := must(tensorfile.ReadValues(set, "output", parser.Outputs(m), nil))
			var samples []Sample
			if filepath.Dir(name) == "wild" {
				samples = samplesIn(t, filepath.Join(dir, "calibration.npz"), m, nil)
			} else {
				samples = samplesIn(t, dir, m, nil)[1:]
			}
			r := must(Quantize(t.Context(), m, samples, withFloor(DefaultMinSNR)))
			g, least := compiled(t, r.Model, unseen), 200.0
			for i, got := range must(g.Evaluate(ports.Tensors(unseen.Inputs)...)) {
				least = min(least, noiseOf(want.Data[i].Tensors[0].Floats(), got.Floats()).SNR())
			}
			t.Logf("%.1f dB, with %.0f%% of the MACs in integers; %.0f%% are int16, for an estimated %.2f times the cycles",
				least, 100*integerShare(g), 100*r.Int16MACs/(r.Int8MACs+r.Int16MACs+r.FloatMACs), r.Slowdown)
			if least < DefaultMinSNR || integerShare(g) < 0.8 && filepath.Base(name) != "before_log" {
				t.Fail()
			}
		})
	}
}

func TestADetectorKeepsItsScores(t *testing.T) {
	dir := testenv.Corpus(t, "workloads", "detector")
	m, set := must(onnx.ReadModel(filepath.Join(dir, "model.onnx"))), filepath.Join(dir, "test_data_set_0")
	unseen, o := samplesIn(t, set, m, nil)[0], withFloor(DefaultMinSNR)
	want := must(tensorfile.ReadValues(set, "output", parser.Outputs(m), nil)).Data[0].Tensors[0].Floats()
	o.IntegerIO = true
	r := must(Quantize(t.Context(), m, samplesIn(t, filepath.Join(dir, "calibration.npz"), m, nil), o))
	if len(r.Ports) != 1 || r.Ports[0].Name != "x" {
		t.Fatalf("the ports are %+v", r.Ports)
	}
	floats := unseen.Inputs[0].Tensors[0]
	x, g := tensor.New(tensor.Int8, floats.Shape), grid{element: tensor.Int8, scale: float64(r.Ports[0].Scale), zero: r.Ports[0].ZeroPoint}
	for i, v := range floats.Floats() {
		x.SetFloat(i, g.quantize(v))
	}
	unseen.Inputs[0].Tensors[0] = x
	got, scores := must(compiled(t, r.Model, unseen).Evaluate(x))[0].Floats(), len(want)*4/6
	snr := noiseOf(want[scores:], got[scores:]).SNR()
	if t.Logf("%.1f dB", snr); snr < DefaultMinSNR {
		t.Fail()
	}
}

func TestAStreamedVoiceDetectorKeepsItsDecisions(t *testing.T) {
	if !testenv.Full() {
		t.Skip("SMELT_FULL=1 runs it")
	}
	dir, o := testenv.Corpus(t, "wild", "silero_vad"), withFloor(DefaultMinSNR)
	o.States = map[string]string{"state": "stateN"}
	o.Consts = map[string]*tensor.Tensor{"sr": tensor.FromInts(tensor.Int64, tensor.Shape{}, 16000)}
	m := must(onnx.ReadModel(filepath.Join(dir, "model.onnx")))
	frames := samplesIn(t, filepath.Join(dir, "frames.npz"), m, &Given{Consts: o.Consts, States: o.States})
	g := compiled(t, must(Quantize(t.Context(), m, frames, o)).Model, Sample{Inputs: frames[0].Inputs[:2]})
	runs := ports.Tensors(must(npy.ReadArchive(filepath.Join(dir, "runs.npz"))))
	state, agreed := frames[0].Inputs[1].Tensors[0], 0
	for i, audio := range slices.Collect(slices.Chunk(runs[0].Floats(), runs[0].Shape[1:].Size())) {
		outputs := must(g.Evaluate(tensor.FromFloats(tensor.Float32, runs[0].Shape[1:], audio...), state))
		if state = outputs[1]; outputs[0].Float(0) > 0.5 == (runs[1].Float(i) > 0.5) {
			agreed++
		}
	}
	if t.Logf("%d of %d agree", agreed, runs[1].Size()); agreed*100 < 98*runs[1].Size() {
		t.Fail()
	}
}
