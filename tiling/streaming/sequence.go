// Package streaming decides how a graph's layers share one memory: in which order they run, which chains of them run a
// few rows at a time, and which outputs overlap their inputs. It works from footprints alone, and emits nothing.
//
// This package is no stable API.
package streaming

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Task is a layer that does work at run time.
type Task struct {
	*layers.Layer
	// Plan is nil for a layer that can only run whole, such as control flow.
	Plan *targets.Plan
	// Compact, if set, is the plan of a slow kernel that may need less scratch.
	Compact *targets.Plan
	// InPlace says that, run whole, the layer writes where one of its inputs lay.
	InPlace bool
}

// Sequence is the tasks of a graph in their order, with the lifetimes of the values between them.
type Sequence struct {
	Tasks []Task
	// pinned reports the root values whose place is given, so that they can neither slide nor be overwritten.
	pinned func(*layers.Value) bool
	// producer and lastReader number the task that writes a root value and the last that reads it. An output of the
	// graph is read after all tasks.
	producer, lastReader map[*layers.Value]int
	// liveBefore is the bytes that are live as each task starts, and after the last.
	liveBefore []int
	// cyclesPerMAC is the rough speed of the kernels, against which Fit weighs the overheads of streaming.
	cyclesPerMAC float64
	// stages remembers stagesOf.
	stages map[int][]*Stage
}

// NewSequence finds the lifetimes of a graph's values.
func NewSequence(g *layers.Graph, tasks []Task, pinned func(root *layers.Value) bool) *Sequence {
	s := &Sequence{
		Tasks: tasks, pinned: pinned, producer: map[*layers.Value]int{}, lastReader: map[*layers.Value]int{},
		liveBefore: make([]int, len(tasks)+2), stages: map[int][]*Stage{},
	}
	for i, task := range tasks {
		for _, v := range task.Inputs {
			s.lastReader[v.Root()] = i
		}
		for _, v := range task.Outputs {
			s.producer[v], s.lastReader[v] = i, i
		}
	}
	for _, v := range g.Outputs {
		s.lastReader[v.Root()] = len(tasks)
	}
	for root, last := range s.lastReader {
		first := 0
		if i, ok := s.producer[root]; ok {
			first = i + 1
		}
		s.liveBefore[first] += s.bytes(root)
		s.liveBefore[last+1] -= s.bytes(root)
	}
	for i := range tasks {
		s.liveBefore[i+1] += s.liveBefore[i]
	}
	return s
}

// bytes is the room that a root value needs of its own.
func (s *Sequence) bytes(root *layers.Value) int {
	if root.IsLiteral() || s.pinned(root) {
		return 0
	}
	return sizeOf(root)
}

func sizeOf(v *layers.Value) int { return v.Type.Bytes(v.Shape.Size()) }

func scratchOf(plan *targets.Plan, tile tensor.Shape) int {
	if plan == nil || plan.Scratch == nil {
		return 0
	}
	return plan.Scratch(tile)
}

// wholePeak is the bytes that are live while a task runs whole.
func (s *Sequence) wholePeak(i int) int {
	task := s.Tasks[i]
	peak := s.liveBefore[i] + scratchOf(task.Plan, task.Outputs[0].Shape)
	for k, v := range task.Outputs {
		if k > 0 || !task.InPlace {
			peak += s.bytes(v)
		}
	}
	return peak
}

// Producer numbers the task that writes a root value, if one does.
func (s *Sequence) Producer(root *layers.Value) (int, bool) {
	i, ok := s.producer[root]
	return i, ok
}

// LastReader numbers the last task that reads a root value. For an output of the graph it is the count of tasks.
func (s *Sequence) LastReader(root *layers.Value) int { return s.lastReader[root] }
