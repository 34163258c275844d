// Package generic has portable C99 for every primitive. It is the fallback of every other engine.
package generic

import (
	"embed"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
)

//go:embed target.yaml board kernels runtime
var files embed.FS

// Family holds the platform "generic".
var Family = targets.Family{Files: files, Parsers: map[string]targets.Parser{
	"reduce":        parseReduce,
	"cumulate":      parseCumulate,
	"determinant":   parseDeterminant,
	"softmax":       parseSoftmax,
	"normalization": parseNormalization,
	"qnorm":         parseQNorm,

	"attention":      parseAttention,
	"fft":            parseFFT,
	"fourier":        parseFourier,
	"interpolate":    parseInterpolate,
	"resize_nearest": parseResizeNearest,

	"conv":      scalar.ParseConv,
	"matmul":    parseMatMul,
	"pad":       parsePad,
	"gather":    parseGather,
	"elements":  parseGatherElements,
	"forest":    parseForest,
	"overwrite": parseOverwrite,
	"scatter":   parseScatter,
	"sort":      parseSort,
	"suppress":  parseSuppression,
	"compact":   parseCompact,
	"divisors":  parseDivisors,
	"gates":     scalar.ParseGates,
	"powers":    scalar.ParsePowers,

	"zeros":   parseWeightZeros,
	"packed":  parsePacked,
	"experts": parseExperts,
}}
