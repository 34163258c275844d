package parser

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
)

func init() {
	register("ai.onnx.preview.training", map[string]operator{
		"Adagrad":  optimizer(1, adagrad),
		"Adam":     optimizer(2, adam),
		"Momentum": optimizer(1, momentum),
	})
}

// descent is what an optimiser knows of one tensor, all in one type.
type descent struct {
	rate, count, x, gradient *layers.Value
	states                   []*layers.Value
}

// optimizer is an operator whose inputs are a rate, a count of updates, tensors, their gradients and then their states
// of each kind. The step returns a tensor's new value and states.
func optimizer(states int, step func(n *node, u descent) []*layers.Value) operator {
	return several(func(n *node) []*layers.Value {
		in := n.all()
		tensors := (len(in) - 2) / (2 + states)
		if tensors < 1 || len(in) != 2+tensors*(2+states) {
			n.Failf("it takes a rate, a count and %d inputs for each tensor, but has %d inputs", 2+states, len(in))
		}
		out := make([]*layers.Value, tensors*(1+states))
		for i := range tensors {
			x := n.wideFloats(in[2+i])
			u := descent{rate: n.Cast(in[0], x.Type), count: n.Cast(in[1], x.Type), x: x}
			for k := range states {
				u.states = append(u.states, in[2+(2+k)*tensors+i])
			}
			u.gradient = n.Add(n.scaled(x, n.float("norm_coefficient", 0)), in[2+tensors+i])
			for k, v := range step(n, u) {
				out[k*tensors+i] = v
			}
		}
		return out
	})
}

// afterFirst is later once there has been an update, and first before.
func (n *node) afterFirst(u descent, later, first *layers.Value) *layers.Value {
	return n.Apply(layers.Select, n.Apply(layers.Less, layers.Like(u.count, 0), u.count), later, first)
}

// descend moves the tensor against a direction, by less where the squares of its gradients were large.
func (n *node) descend(u descent, direction, squares *layers.Value) *layers.Value {
	root := n.Add(n.Apply(layers.Sqrt, squares), layers.Like(u.x, n.float("epsilon", 1e-6)))
	return n.Sub(u.x, n.Div(n.Mul(u.rate, direction), root))
}

func adagrad(n *node, u descent) []*layers.Value {
	u.rate = n.Div(u.rate, n.Add(layers.Like(u.x, 1), n.scaled(u.count, n.float("decay_factor", 0))))
	squares := n.Add(u.states[0], n.power(u.gradient, 2))
	return []*layers.Value{n.descend(u, u.gradient, squares), squares}
}

func adam(n *node, u descent) []*layers.Value {
	alpha, beta := n.float("alpha", 0.9), n.float("beta", 0.999)
	mean := n.Add(n.scaled(u.states[0], alpha), n.scaled(u.gradient, 1-alpha))
	squares := n.Add(n.scaled(u.states[1], beta), n.scaled(n.power(u.gradient, 2), 1-beta))
	weight := func(decay float64) *layers.Value {
		return n.Sub(layers.Like(u.x, 1), n.Apply(layers.Pow, layers.Like(u.x, decay), u.count))
	}
	u.rate = n.afterFirst(u, n.Div(n.Mul(u.rate, n.Apply(layers.Sqrt, weight(beta))), weight(alpha)), u.rate)
	return []*layers.Value{n.scaled(n.descend(u, mean, squares), 1-n.float("norm_coefficient_post", 0)), mean, squares}
}

func momentum(n *node, u descent) []*layers.Value {
	alpha := float64(n.required("alpha", onnx.AttrFloat).Float)
	beta := layers.Like(u.x, float64(n.required("beta", onnx.AttrFloat).Float))
	velocity := n.Add(n.scaled(u.states[0], alpha), n.Mul(n.afterFirst(u, beta, layers.Like(u.x, 1)), u.gradient))
	direction := velocity
	if n.choice("mode", "standard", "nesterov") == "nesterov" {
		direction = n.Add(u.gradient, n.scaled(velocity, alpha))
	}
	return []*layers.Value{n.Sub(u.x, n.Mul(u.rate, direction)), velocity}
}
