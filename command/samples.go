package command

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/dataset"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/onnx"
)

// sampleCount is how many samples the data of smelt run seems to hold. They all go into one run.
type sampleCount int

// countSamples looks at the first input's array. A batch that --dim gives is one sample.
func countSamples(model *deployer.Model, values tensorfile.Values, dims map[string]int) sampleCount {
	if len(values.Data) == 0 || !values.Loose[0] || values.Data[0].Container != (ports.Container{}) {
		return 0
	}
	declared, data := model.File().Graph.Inputs, values.Data[0]
	i := slices.IndexFunc(declared, func(v onnx.ValueInfo) bool { return v.Name == data.Name })
	in, err := dataset.Declare(declared[i], dims)
	if err != nil || len(in.Shape()) < 2 {
		return 0
	}
	return sampleCount(in.Count(data.Tensors[0].Shape))
}

func (n sampleCount) notices() []string {
	if n < 2 {
		return nil
	}
	return []string{fmt.Sprintf("the data's %d samples are one batch, so the costs are those of a model built for all %[1]d "+
		"at once; smelt evaluate runs them one by one, and --dim states that the batch is meant", n)}
}

func (n sampleCount) explain(err error) error {
	if n < 2 || err == nil {
		return err
	}
	return fmt.Errorf("%w; if the data is %d samples, give it to smelt evaluate, which runs them one by one", err, n)
}
