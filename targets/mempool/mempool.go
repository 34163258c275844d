// Package mempool has the platforms and runtime of the MemPool manycore, the kernel for its ITA accelerator, and a
// monitor that imitates them on QEMU. The cores' kernels are those of package xpulp.
package mempool

import (
	"embed"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/xpulp"
)

//go:embed mempool minpool mempool-ita board runtime
var files embed.FS

// Family holds the platforms "mempool", "minpool" and "mempool-ita".
var Family = xpulp.Family{
	Family: targets.Family{Files: files, Parsers: map[string]targets.Parser{"attention": parseAttention}},
}
