package report

import "github.com/smelt/smelt/onnx"

// Quantization is the report of smelt quantize.
type Quantization struct {
	Files []string `json:"files"`
	// OriginalBytes and Bytes are the sizes of the model as read and as written, with any external data.
	OriginalBytes int          `json:"original_bytes"`
	Bytes         int          `json:"bytes"`
	Notices       []string     `json:"notices"`
	Weights       *Weights     `json:"weights,omitempty"`
	Calibration   *Calibration `json:"calibration,omitempty"`
}

// Quantized reports on a model that has been written.
func Quantized(originalBytes int, written onnx.Written, notices []string) *Quantization {
	return &Quantization{Files: written.Paths, OriginalBytes: originalBytes, Bytes: written.Bytes, Notices: list(notices)}
}

func (r *Quantization) text(p *page) {
	p.linef("wrote %s: %s, from %s", plain(r.Files[0]), byteCount(r.Bytes), byteCount(r.OriginalBytes))
	for _, side := range r.Files[1:] {
		p.linef("its weights are in %s; keep the two together", plain(side))
	}
	if r.Weights != nil {
		r.Weights.text(p)
	}
	if r.Calibration != nil {
		r.Calibration.text(p)
	}
}
