package targets

import (
	"fmt"
	"maps"
	"slices"

	"github.com/smelt/smelt/internal/yamlfile"
)

// Vector holds the traits of a vector instruction set. A manifest that gives them gets the kernels of the vector layer,
// which are tried after its own engines and before those of a platform without vectors that it extends.
type Vector struct {
	// Lanes is the floats in a vector, and Registers how many vectors the processor holds.
	Lanes     int `yaml:"lanes"`
	Registers int `yaml:"registers"`
	// DotProduct is "int8" if one instruction adds four products of bytes to each lane. Otherwise it is "int16", and
	// bytes are widened and multiplied in pairs.
	DotProduct string `yaml:"dot_product"`
	// InputFlip is 128 if the dot product of bytes takes unsigned inputs, and otherwise 0.
	InputFlip int `yaml:"input_flip"`
	// SmallQuads says that, besides pairs of int16, it quickly multiplies unsigned bytes by small enough weights.
	SmallQuads bool `yaml:"small_quads"`
	// MultipliesByLane says that a multiply-add takes its scalar factor from a lane, so that each needs a register.
	MultipliesByLane bool `yaml:"multiplies_by_lane"`
	// MatrixProduct says that the compiler's flags may allow an instruction that multiplies 2x8 bytes by 8x2.
	MatrixProduct bool `yaml:"matrix_product"`
	// OwnProducts says that the platform has its own kernels for convolutions, matrix products, pools and integer
	// layers. Of the vector layer it gets only the last engine.
	OwnProducts bool `yaml:"own_products"`
	// Bfloat16 has the operands of float products rounded to bfloat16. Only Platform.InBfloat16 sets it.
	Bfloat16 bool `yaml:"-"`
	// Int8 has the floats that meet packed weights rounded to int8. Only Platform.InInt8 sets it.
	Int8 bool `yaml:"-"`
	// AnyRows has a matrix packed alike for any number of rows. Only Platform.ForAnyRows sets it.
	AnyRows bool `yaml:"-"`
	// RegisterBits is the least length of a register, where the instruction set leaves that to the processor.
	RegisterBits int `yaml:"register_bits"`
	// OwnRegisters says that the vector unit does not share the FPU's, so that integer kernels run without one.
	OwnRegisters bool `yaml:"own_registers"`
}

// Flip is what is added to the bytes that are multiplied as quads.
func (v Vector) Flip() int {
	if v.SmallQuads && v.DotProduct == "int16" {
		return 128
	}
	return v.InputFlip
}

func (v Vector) check(at yamlfile.Node) error {
	const leastRegisters, mostRegisters = 8, 64
	switch {
	case !slices.Contains([]int{4, 8, 16}, v.Lanes):
		return at.At("lanes").Errorf("a vector needs lanes: 4, 8 or 16 floats")
	case v.Registers < leastRegisters || v.Registers > mostRegisters:
		return at.At("registers").Errorf("a vector needs registers, from %d to %d", leastRegisters, mostRegisters)
	case v.DotProduct != "int8" && v.DotProduct != "int16" && (v.DotProduct != "" || !v.OwnProducts):
		return at.At("dot_product").Errorf("a vector needs a dot_product of int8 or int16")
	case v.InputFlip != 0 && v.InputFlip != 128:
		return at.At("input_flip").Errorf("input_flip is %d; use 128 for unsigned inputs, or 0", v.InputFlip)
	case !slices.Contains([]int{0, 128, 256, 512, 1024}, v.RegisterBits):
		return at.At("register_bits").Errorf("register_bits is %d; use 128, 256, 512 or 1024", v.RegisterBits)
	}
	return nil
}

// vectorized returns a copy of a platform whose vector kernels suit the traits, and belong to the platform that is
// named. It adds those kernels if there are none yet.
func (f Family) vectorized(parent *Platform, v Vector, name string, at yamlfile.Node) (*Platform, error) {
	if err := v.check(at); err != nil {
		return nil, err
	}
	p := *parent
	if parent.Vector == (Vector{}) {
		if f.VectorKernels == nil {
			return nil, at.Errorf("the family has no VectorKernels; extend vector-c")
		}
		extended, err := f.VectorKernels.Load(".", func(string) (*Platform, error) { return parent, nil })
		if err != nil {
			return nil, err
		}
		if p = *extended; v.OwnProducts {
			p.Engines, p.Passes = p.Engines[len(p.Engines)-len(parent.Engines)-1:], parent.Passes
		}
		for _, engine := range p.Engines[:len(p.Engines)-len(parent.Engines)] {
			engine.vector = v
		}
	}
	p.Engines = slices.Clone(p.Engines)
	for i, engine := range p.Engines {
		if engine.vector != (Vector{}) {
			p.Engines[i] = engine.suitedTo(v, name)
		}
	}
	p.runtime = maps.Clone(p.runtime)
	p.runtime.Add(fmt.Sprintf("#define SMELT_VECTOR_LANES %d\n\n#define SMELT_FLIP %d\n", v.Lanes, v.Flip()))
	return &p, nil
}

// shareTraits gives the platform's traits to those of its own engines that need the vector unit.
func (p *Platform) shareTraits(own int, at yamlfile.Node) error {
	for i, engine := range p.Engines[:own] {
		if !engine.Demands(Vectors) {
			continue
		} else if p.Vector == (Vector{}) {
			return at.At(i, "needs").Errorf("the engine needs vectors, but the target has no key vector")
		}
		p.Engines[i] = engine.suitedTo(p.Vector, p.Name)
	}
	return nil
}

func (e Engine) suitedTo(v Vector, platform string) *Engine {
	e.vector, e.Platform, e.Bindings = v, platform, slices.Clone(e.Bindings)
	for i, binding := range e.Bindings {
		e.Bindings[i] = new(*binding)
		e.Bindings[i].vector = v
	}
	return &e
}

// suitEngines gives the vector kernels of a copied platform the traits that it now has.
func (p *Platform) suitEngines() {
	p.Engines = slices.Clone(p.Engines)
	for i, engine := range p.Engines {
		if engine.vector != (Vector{}) {
			p.Engines[i] = engine.suitedTo(p.Vector, engine.Platform)
		}
	}
}

// InInt8 returns a copy of the platform whose vector kernels round the floats that meet packed weights to int8.
func (p *Platform) InInt8() (*Platform, error) {
	if p.Vector == (Vector{}) || p.Vector.OwnProducts {
		return nil, fmt.Errorf("target %s has no kernels for --math int8; leave it out, or use a CPU's, such as host", p.Name)
	}
	fast := *p
	fast.Vector.Int8 = true
	fast.suitEngines()
	return &fast, nil
}

// ForAnyRows returns a copy of the platform on which products with few rows and with many can share their weights.
func (p *Platform) ForAnyRows() *Platform {
	shared := *p
	if shared.Vector.AnyRows = p.Vector != (Vector{}); shared.Vector.AnyRows {
		shared.suitEngines()
	}
	return &shared
}
