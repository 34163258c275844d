package deployer

import (
	"bytes"
	"fmt"

	"github.com/smelt/smelt/layers"
)

// checkExchanges refuses a graph that has lost an exchange, for which the other ranks would wait.
func checkExchanges(g *layers.Graph, nodes []string) error {
	kept := 0
	for _, l := range g.Layers {
		if _, ok := l.Op.(layers.Collective); ok {
			kept++
		}
	}
	if kept < len(nodes) {
		return fmt.Errorf("node %q: nothing uses its result, but the other ranks may wait for it; "+
			"make it an output of the model, or remove it on every rank", nodes[kept])
	}
	return nil
}

// provideForExchanges chooses MPI's compiler where the code needs it, and says how such a model is run.
func (d *Deployment) provideForExchanges() {
	source, supplied := d.Files[d.Name+"_collectives.c"]
	notice := "the model is one rank of several"
	if !supplied {
		notice += fmt.Sprintf("; the firmware must define %s_all_reduce and the others that %[1]s.h declares", d.Name)
	} else if tools := &d.Target.Toolchain; bytes.Contains(source, []byte("<mpi.h>")) {
		notice += "; start all of them with mpirun, since one that runs alone gives only its own share"
		if tools.Compiler == "cc" {
			tools.Compiler, tools.CompilerPackage = "mpicc", "libopenmpi-dev"
		}
	}
	d.Notices = append(d.Notices, notice)
}
