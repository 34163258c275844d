package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/dataset"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/quantize"
	"github.com/smelt/smelt/quantize/sensor"
)

// sensorFlag is [INPUT=]KIND.
type sensorFlag struct {
	input string
	kind  sensor.Kind
}

func (f *sensorFlag) String() string { return string(f.kind) }
func (f *sensorFlag) Type() string   { return "kind" }

func (f *sensorFlag) Set(text string) error {
	sign := strings.LastIndex(text, "=")
	if f.input, f.kind = text[:max(sign, 0)], sensor.Kind(text[sign+1:]); f.kind != sensor.Image && f.kind != sensor.Audio {
		return fmt.Errorf("write %s or %s, after INPUT= if the model has several", sensor.Image, sensor.Audio)
	}
	return nil
}

// planSensor is nil if no sensor's input is wanted.
func (c *calibration) planSensor(m *onnx.Model) (*sensor.Input, error) {
	name := c.sensor.input
	free := slices.DeleteFunc(parser.Inputs(m), func(p ports.Port) bool {
		return c.Consts[p.Name] != nil || c.States[p.Name] != ""
	})
	switch {
	case c.sensor.kind == "":
		return nil, nil
	case name == "" && len(free) == 1:
		name = free[0].Name
	case !slices.ContainsFunc(free, func(p ports.Port) bool { return p.Name == name }):
		return nil, fmt.Errorf("--sensor-input must name an input that takes data, as INPUT=%s; smelt inspect lists them",
			c.sensor.kind)
	}
	if c.sensor.kind == sensor.Audio {
		c.reading.Scaling.Scale = cmp.Or(c.reading.Scaling.Scale, dataset.AudioScale)
	}
	in, err := sensor.Plan(m, name, c.sensor.kind, c.reading.Scaling)
	if err != nil {
		return nil, fmt.Errorf("--sensor-input: %w", err)
	}
	return in, nil
}

// attachSensor changes the quantised model. The input then has no scale of its own to report.
func attachSensor(in *sensor.Input, result *quantize.Result) {
	result.Ports = slices.DeleteFunc(result.Ports, func(p quantize.Port) bool { return p.Name == in.Name })
	in.Apply(result.Model)
}
