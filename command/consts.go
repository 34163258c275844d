package command

import (
	"strings"

	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/tensor"
)

// readConsts reads the files of --const.
func readConsts(flags []string) (map[string]*tensor.Tensor, error) {
	files, err := assignments("--const", "INPUT=FILE", flags, strings.Index, verbatim)
	if err != nil {
		return nil, err
	}
	consts := map[string]*tensor.Tensor{}
	for _, assignment := range flags {
		name, _, _ := strings.Cut(assignment, "=")
		if consts[name], err = tensorfile.ReadTensor(files[name]); err != nil {
			return nil, err
		}
	}
	return consts, nil
}
