package targets

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// Call is what a kernel's template sees: one box of one layer. The template gives the body of a C function, whose
// parameters are the operands, the pointer `scratch` and the extents that the body mentions.
type Call struct {
	// Op is the layer's struct from package layers.
	Op layers.Op
	// Inputs are named x, x1, x2... and Outputs y, y1...
	Inputs, Outputs []Operand
	Packed          map[string]Operand
	// DualIssue is that of the target's Hardware.
	DualIssue bool
	// Params is what Plan.Params returned.
	Params any

	kernel    *Kernel
	templates *template.Template
}

// X is the first input.
func (c *Call) X() Operand { return c.Inputs[0] }

// In is one input.
func (c *Call) In(i int) Operand { return c.Inputs[i] }

// Y is the first output.
func (c *Call) Y() Operand { return c.Outputs[0] }

// Loads spells the element of each input at an index.
func (c *Call) Loads(index ...any) (loads []string, err error) {
	loads = make([]string, len(c.Inputs))
	for i, x := range c.Inputs {
		if loads[i], err = x.Load(index...); err != nil {
			return nil, err
		}
	}
	return loads, nil
}

// Flat returns the call of a layer whose inputs broadcast to its output, over as few axes as the strides allow.
// There is at least one, and the last is the output's innermost. If inputs are given, the result has only those.
func (c *Call) Flat(inputs ...int) *Call {
	y := c.Y()
	operands := slices.Concat(c.Inputs, c.Outputs)
	if len(inputs) > 0 {
		operands = append(tensor.Permute(c.Inputs, inputs), c.Outputs...)
	}
	extents, strides := []symbolic.Int{}, make([][]int, len(operands))
	for _, axis := range y.Order() {
		extent := y.Shape[axis]
		if extent.Is(1) {
			continue
		}
		last := len(extents) - 1
		joins := last >= 0 && extent.IsConst()
		for i, o := range operands {
			stride := 0
			if own := axis - y.Rank() + o.Rank(); own >= 0 && o.Full[own] != 1 {
				stride = o.Strides[own]
			}
			joins = joins && strides[i][last] == stride*extent.High()
			strides[i] = append(strides[i], stride)
		}
		if !joins {
			extents = append(extents, extent)
			continue
		}
		extents[last] = extents[last].Times(extent.High())
		for i := range strides {
			strides[i] = slices.Delete(strides[i], last, last+1)
		}
	}
	if len(extents) == 0 {
		extents, strides = []symbolic.Int{symbolic.Const(1)}, slices.Repeat([][]int{{1}}, len(operands))
	}
	full := make([]int, len(extents))
	for axis, extent := range extents {
		full[axis] = extent.High()
	}
	for i, o := range operands {
		operands[i] = Operand{
			Name: o.Name, Type: o.Type, Shape: extents, Strides: strides[i], Full: full, Offset: o.Offset, Align: o.Align,
		}
	}
	flat := *c
	flat.Inputs, flat.Outputs = operands[:len(operands)-len(c.Outputs)], operands[len(operands)-len(c.Outputs):]
	return &flat
}

// Fail spells the statement with which a kernel ends the run: "index" for an index out of range, "shape" for
// run-time lengths that do not agree, "limit" for a static bound that the data exceeds, "ranks" for a failed
// exchange, and "device" for an accelerator that fails.
func (c *Call) Fail(cause string) (string, error) {
	c.kernel.Fallible = true
	return failure(cause)
}

func failure(cause string) (string, error) {
	if !slices.Contains([]string{"index", "shape", "limit", "ranks", "device"}, cause) {
		return "", fmt.Errorf("a kernel cannot fail with %q; use index, shape, limit, ranks or device", cause)
	}
	return "return SMELT_ERROR_" + strings.ToUpper(cause) + ";", nil
}

// Finish spells the statements that store a value of the first input's type in the first output, after an epilogue
// that may be empty. They are those of the template "finish".
func (c *Call) Finish(epilogue layers.Program, value string, index ...any) (string, error) {
	return templates.Execute(c.templates, "finish", struct {
		Y        Operand
		Index    []string
		Type     tensor.Type
		Value    string
		Epilogue layers.Program
	}{c.Y(), templates.Texts(index...), c.X().Type, value, epilogue})
}

// Kernel is a rendered call.
type Kernel struct {
	// Body is C statements.
	Body string
	// Fallible kernels return a status.
	Fallible bool
	Routines []Routine
	// Launch is nil unless the kernel is cooperative.
	Launch *Launch
}

// Routine is a function in assembly that a kernel calls.
type Routine struct {
	// Symbol stands for the function in Declaration, Source and the kernel, until the emitter names it after Stem.
	Symbol, Stem        string
	Declaration, Source string
}

var declarationPattern = regexp.MustCompile(`^\s*/\* (.*\bSMELT_ROUTINE\(.*\);) \*/`)

// Routine renders a template of assembly, and returns the name by which the kernel calls it. The template calls its
// function SMELT_ROUTINE, and begins with a comment that holds the C declaration and nothing else.
func (c *Call) Routine(name string, data any) (string, error) {
	text, err := templates.Execute(c.templates, name, data)
	if err != nil {
		return "", err
	}
	source := templates.IndentAssembly(text)
	declaration := declarationPattern.FindStringSubmatch(source)
	if declaration == nil {
		return "", fmt.Errorf("%s must begin with a comment like /* void SMELT_ROUTINE(int8_t *y); */", name)
	}
	symbol := fmt.Sprintf("SMELT_ROUTINE_%.12x", sha256.Sum256([]byte(source)))
	stem, _, _ := strings.Cut(name, ".")
	c.kernel.Routines = append(c.kernel.Routines, Routine{
		Symbol: symbol, Stem: templates.Word(stem),
		Declaration: strings.ReplaceAll(declaration[1], "SMELT_ROUTINE", symbol),
		Source:      strings.ReplaceAll(strings.TrimLeft(source, " "), "SMELT_ROUTINE", symbol),
	})
	return symbol, nil
}

// Render runs the binding's template on a call.
func (m *Match) Render(c Call) (*Kernel, error) {
	if m.Plan.failure != nil {
		return nil, m.Plan.failure
	}
	c.kernel, c.templates = &Kernel{}, m.Engine.templates
	if m.Plan.Params != nil {
		c.Params = m.Plan.Params(&c)
	}
	if m.Plan.Launch != nil {
		c.kernel.Launch = new(m.Plan.Launch(&c))
	}
	body, err := templates.Execute(c.templates, m.Binding.Template, &c)
	if err != nil {
		return nil, fmt.Errorf("kernel %s/%s: %w", m.Engine.Name, m.Binding.Name, err)
	}
	if m.Engine.Simplified {
		body = templates.Simplify(body)
	}
	c.kernel.Body = templates.Indent(body, 1)
	return c.kernel, nil
}
