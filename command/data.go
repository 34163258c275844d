package command

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/internal/dataset"
)

// dataFlags say how images, WAV files and CSV files become a model's inputs.
type dataFlags struct {
	given                 dataset.Options
	scale, mean, std, fit string
	header                bool
}

var dataFlagNames = []string{
	"scale", "mean", "std", "fit", "bgr", "sample-rate", "hop", "labels", "ignore-columns", "header", "decimal-comma",
}

func (f *dataFlags) register(command *cobra.Command) {
	flags, o := command.Flags(), &f.given
	flags.StringVar(&f.scale, "scale", "", "multiply pixels, audio samples and CSV cells by this `number`, such as 1/255")
	flags.StringVar(&f.mean, "mean", "", "then subtract these `numbers`: one, or one for each channel, joined by commas")
	flags.StringVar(&f.std, "std", "", "then divide by these `numbers`")
	flags.StringVar(&f.fit, "fit", "", "for an image or a recording that has not the input's size: `stretch|crop|pad`")
	flags.BoolVar(&o.BGR, "bgr", false, "the model takes blue, green, red")
	flags.IntVar(&o.SampleRate, "sample-rate", 0, "refuse a WAV file that has not these `hertz`")
	flags.IntVar(&o.Hop, "hop", 0, "cut recordings into windows that begin `N` steps apart")
	flags.StringVar(&o.Labels, "labels", "",
		"the `name` of the labels' array or column, the column's number, an .npy or .txt file, or none (default: label)")
	flags.StringSliceVar(&o.Table.Ignored, "ignore-columns", nil, "the `names` or numbers of CSV columns that are no data")
	flags.BoolVar(&f.header, "header", false, "whether a CSV file begins with the columns' names (default: if it is text)")
	flags.BoolVar(&o.Table.DecimalComma, "decimal-comma", false, "a CSV file writes a half as 0,5")
}

func (f *dataFlags) options(command *cobra.Command) (o dataset.Options, err error) {
	o, changed := f.given, command.Flags().Changed
	if o.Fit = dataset.Fit(f.fit); changed("header") {
		o.Table.Header = &f.header
	}
	if o.Unlabelled = o.Labels == "none"; o.Unlabelled {
		o.Labels = ""
	}
	var scales []float64
	for _, list := range []struct {
		name, text string
		into       *[]float64
	}{{"scale", f.scale, &scales}, {"mean", f.mean, &o.Scaling.Mean}, {"std", f.std, &o.Scaling.Std}} {
		if !changed(list.name) {
			continue
		}
		if *list.into, err = parseNumbers(list.text); err != nil {
			return o, usagef("--%s: %w", list.name, err)
		}
	}
	switch {
	case len(scales) > 1 || slices.Contains(scales, 0):
		return o, usagef("--scale must be one number other than 0, such as 0.5 or 1/255, not %q", f.scale)
	case slices.Contains(o.Scaling.Std, 0):
		return o, usagef("--std divides, so it cannot be 0")
	case !slices.Contains([]dataset.Fit{"", dataset.Stretch, dataset.Crop, dataset.Pad}, o.Fit):
		return o, usagef("--fit must be stretch, crop or pad, not %q", f.fit)
	case changed("hop") && (o.Hop < 1 || o.Hop > math.MaxInt32), changed("sample-rate") && o.SampleRate < 1:
		return o, usagef("--hop and --sample-rate must be from 1 to %d", math.MaxInt32)
	case scales != nil:
		o.Scaling.Scale = scales[0]
	}
	return o, nil
}

// parseNumbers reads numbers and fractions that are joined by commas.
func parseNumbers(text string) (numbers []float64, err error) {
	for word := range strings.SplitSeq(text, ",") {
		above, below, isFraction := strings.Cut(word, "/")
		if !isFraction {
			below = "1"
		}
		a, errAbove := strconv.ParseFloat(strings.TrimSpace(above), 64)
		b, errBelow := strconv.ParseFloat(strings.TrimSpace(below), 64)
		if errors.Join(errAbove, errBelow) != nil || !(math.Abs(a/b) <= math.MaxFloat32) {
			return nil, fmt.Errorf("%q is no number, such as 0.5 or 1/255", word)
		}
		numbers = append(numbers, a/b)
	}
	return numbers, nil
}
