package tflite

import (
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(map[string]func(*call){
		"VAR_HANDLE":      lowerHandle,
		"READ_VARIABLE":   func(c *call) { c.give(0, c.read(c.handleIn(0), c.output(0)).name) },
		"ASSIGN_VARIABLE": func(c *call) { c.assign(c.handleIn(0), c.in(1)) },
		"CALL_ONCE":       func(c *call) { c.setup.inline(c.subgraphAt(0), nil) },
	})
}

// variable is a resource variable or a variable tensor.
type variable struct {
	label string
	// old is its value as a run begins. It is nil until an operator shows the type.
	old *value
	// isUsed and isChanged say whether a run reads or assigns it, and whether it assigns it.
	isUsed, isChanged bool
}

// variables are those of the model.
type variables struct {
	byKey map[any]*variable
	// ordered has them as they were met.
	ordered []*variable
	// setup has the nodes of CALL_ONCE, which give the values after a reset.
	setup *scope
}

// bindings follow the variables through one ONNX graph.
type bindings struct {
	outer *scope
	// isLoop makes each variable that the graph touches one of its inputs.
	isLoop bool
	// current names the latest value of those that are touched.
	current map[*variable]string
	touched []*variable
}

func (m *lowering) variableNamed(key any, label string) *variable {
	if m.byKey[key] == nil {
		if m.byKey == nil {
			m.byKey = map[any]*variable{}
		}
		m.byKey[key] = &variable{label: label}
		m.ordered = append(m.ordered, m.byKey[key])
	}
	return m.byKey[key]
}

func (m *lowering) variableOf(d *declaration) *variable { return m.variableNamed(d, d.name) }

func lowerHandle(c *call) {
	const container, sharedName field = 0, 1
	key, label := [2]string{c.options.string(container), c.options.string(sharedName)}, c.output(0).name
	if key[1] != "" {
		label = key[1]
	}
	c.frame[c.output(0)] = &value{label: label, resource: c.variableNamed(key, label)}
}

func (c *call) handleIn(i int) *variable {
	v := c.in(i)
	if v.resource == nil {
		failf("its input %q is not the handle of a variable", v.label)
	}
	return v.resource
}

// stateIn returns the variable of an input that the operator updates.
func (c *call) stateIn(i int) *variable {
	d := c.declared(i)
	if !d.isVariable || c.frame[d] != nil {
		failf("its state %q is no variable tensor; convert the model again", d.name)
	}
	return c.variableOf(d)
}

// use settles a variable's type and shape, or holds a value to them.
func (s *scope) use(v *variable, like *value) {
	if v.old == nil {
		v.old = like.named(s.fresh(v.label))
	}
	if v.old.element != like.element || v.old.shape.Size() != like.shape.Size() {
		failf("variable %q is both %v%v and %v%v; convert the model with a state of fixed size",
			v.label, v.old.element, v.old.shape, like.element, like.shape)
	}
	root := s
	for root.outer != nil {
		root = root.outer
	}
	if root == s.setup && v.isUsed {
		failf("it initialises variable %q after an operator has used that", v.label)
	}
	v.isUsed = v.isUsed || root != s.setup
}

func (s *scope) read(v *variable, as *declaration) *value {
	like := as.describe()
	if v.old == nil || as.isFixed() {
		s.use(v, like)
	} else {
		s.use(v, v.old)
	}
	return like.named(s.latest(v))
}

func (s *scope) assign(v *variable, x *value) {
	name := s.stored(s.plain(x))
	if s.use(v, x); s.isLoop {
		s.latest(v)
	}
	s.bind(v, s.reshape(name, v.old.shape...))
	v.isChanged = v.isUsed
}

func (s *scope) bind(v *variable, name string) {
	if s.current == nil {
		s.current = map[*variable]string{}
	}
	if s.current[v] == "" {
		s.touched = append(s.touched, v)
	}
	s.current[v] = name
}

func (s *scope) latest(v *variable) string {
	switch {
	case s.current[v] != "":
	case s.isLoop:
		s.bind(v, s.input(v.label))
	case s.outer != nil:
		return s.outer.latest(v)
	case s == s.setup:
		zero := append(slices.Clone(v.old.zeros), 0)[0]
		s.bind(v, s.filled(s.constant(tensor.FromInts(v.old.element, tensor.Shape{}, zero)), v.old.shape...))
	default:
		return v.old.name
	}
	return s.current[v]
}

// closeVariables ends the main graph. A variable that no run changes becomes a constant.
func (s *scope) closeVariables() (kept []onnx.Variable) {
	for _, v := range s.ordered {
		if !v.isUsed {
			continue
		}
		s.label = v.label
		if initial := s.setup.latest(v); v.isChanged {
			kept = append(kept, onnx.Variable{ValueInfo: v.old.info(), Initial: initial, Next: s.op("Identity", s.latest(v))})
		} else {
			s.setup.node("Identity", nil, 0, initial).Outputs = []string{v.old.name}
		}
	}
	s.graph.Nodes = append(s.setup.graph.Nodes, s.graph.Nodes...)
	return kept
}
