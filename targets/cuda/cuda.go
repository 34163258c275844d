// Package cuda has the platforms that emit CUDA C++: for NVIDIA's GPUs, and for a simulator of them.
package cuda

import (
	"embed"

	"github.com/smelt/smelt/targets"
)

//go:embed cuda cuda-sim board host kernels products runtime
var files embed.FS

// Family holds the platforms "cuda" and "cuda-sim".
var Family = targets.Family{Files: files, Parsers: withProducts(map[string]targets.Parser{
	"scatter":          parseScatter,
	"top_rows":         parseTopRows,
	"ranks":            parseRanks,
	"suppression":      parseSuppression,
	"team":             parseTeam,
	"compact":          parseCompact,
	"runs":             parseRuns,
	"transposition":    parseTransposition,
	"rows":             parseRows,
	"qsoftmax":         parseQSoftmax,
	"qgates":           parseGates,
	"pool":             parsePool,
	"gather":           parseGather,
	"rotary":           parseRotary,
	"attention_rows":   parseAttentionRows,
	"qattention_rows":  parseQAttentionRows,
	"attention_tiles":  parseAttentionTiles,
	"attention_tensor": parseTensorAttention,
})}
