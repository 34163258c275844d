package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(mlDomain, map[string]operator{
		"TreeEnsemble":           single(parseTreeEnsemble),
		"TreeEnsembleClassifier": parseTreeEnsembleClassifier,
		"TreeEnsembleRegressor":  single(parseTreeEnsembleRegressor),
	})
}

var modeNames = []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ",
	"BRANCH_MEMBER", "LEAF"}

// column returns one of the lists that have an integer for each of count nodes or leaves.
func (n *node) column(name string, count int) []int {
	if count > 0 {
		n.required(name, onnx.AttrInts)
	}
	return n.intsFor(name, count)
}

// missingTracks tells for each node whether a NaN takes its true branch.
func (n *node) missingTracks(count int) []int {
	const name = "nodes_missing_value_tracks_true"
	if len(n.ints(name, nil)) == 0 {
		return make([]int, count)
	}
	return n.intsFor(name, count)
}

// listedTrees reads the nodes of the older operators, which refer to each other by the ids of a tree and a node.
func (n *node) listedTrees(leafPrefix string) (nodes []treeNode, roots []int) {
	modes := n.required("nodes_modes", onnx.AttrStrings).Strings
	count := len(modes)
	trees, ids, features := n.column("nodes_treeids", count), n.column("nodes_nodeids", count),
		n.column("nodes_featureids", count)
	yes, no, missing := n.column("nodes_truenodeids", count), n.column("nodes_falsenodeids", count), n.missingTracks(count)
	thresholds := n.table("nodes_values", tensor.Float64, count).Literal().Floats()
	places, rooted := make(map[[2]int]int, count), map[int]bool{}
	for i, tree := range trees {
		if places[[2]int{tree, ids[i]}] = i; !rooted[tree] {
			rooted[tree], roots = true, append(roots, i)
		}
	}
	find := func(tree, id int) int {
		at, ok := places[[2]int{tree, id}]
		if !ok {
			n.Failf("tree %d has no node %d", tree, id)
		}
		return at
	}
	nodes = make([]treeNode, count)
	for i, name := range modes {
		nodes[i] = treeNode{mode: slices.Index(modeNames, name), feature: features[i], values: thresholds[i : i+1],
			missingYes: missing[i] != 0}
		if nodes[i].mode < 0 {
			n.Failf("a node's mode is %q, but must be one of %q", name, modeNames)
		} else if nodes[i].mode != leaf {
			nodes[i].yes, nodes[i].no = find(trees[i], yes[i]), find(trees[i], no[i])
		}
	}
	weights := n.floats(leafPrefix + "_weights")
	trees, ids = n.column(leafPrefix+"_treeids", len(weights)), n.column(leafPrefix+"_nodeids", len(weights))
	for i, target := range n.column(leafPrefix+"_ids", len(weights)) {
		owner := &nodes[find(trees[i], ids[i])]
		owner.weights = append(owner.weights, leafWeight{target, weights[i]})
	}
	return nodes, roots
}

// numbered returns the name for which an integer attribute stands.
func (n *node) numbered(name string, fallback int, names ...string) string {
	code := n.int(name, fallback)
	if code < 0 || code >= len(names) {
		n.Failf("its attribute %s is %d, but must number one of %q", name, code, names)
	}
	return names[code]
}

func parseTreeEnsemble(n *node) *layers.Value {
	modes, thresholds := n.tensorAttribute("nodes_modes").Ints(), n.tensorAttribute("nodes_splits").Floats()
	count := len(thresholds)
	if len(modes) != count || slices.ContainsFunc(modes, func(mode int) bool { return mode < 0 || mode > memberOf }) {
		n.Failf("its attribute nodes_modes needs a mode from 0 to %d for each of %d nodes", memberOf, count)
	}
	// The leaves follow the other nodes.
	children := func(side string) []int {
		ids := n.column("nodes_"+side+"nodeids", count)
		for i, isLeaf := range n.column("nodes_"+side+"leafs", count) {
			if isLeaf != 0 && ids[i] >= 0 {
				ids[i] += count
			} else if ids[i] >= count {
				ids[i] = -1
			}
		}
		return ids
	}
	var members []float64
	if n.hasAttribute("membership_values") {
		members = n.tensorAttribute("membership_values").Floats()
	}
	features, yes, no, missing := n.column("nodes_featureids", count), children("true"), children("false"),
		n.missingTracks(count)
	nodes := make([]treeNode, count)
	for i, mode := range modes {
		nodes[i] = treeNode{mode: mode, feature: features[i], values: thresholds[i : i+1], yes: yes[i], no: no[i],
			missingYes: missing[i] != 0}
		if mode == memberOf {
			end := slices.IndexFunc(members, math.IsNaN)
			if end < 0 {
				n.Failf("its attribute membership_values needs a set, ended by NaN, for node %d", i)
			}
			nodes[i].values, members = members[:end], members[end+1:]
		}
	}
	weights := n.tensorAttribute("leaf_weights").Floats()
	for i, target := range n.column("leaf_targetids", len(weights)) {
		nodes = append(nodes, treeNode{mode: leaf, weights: []leafWeight{{target, weights[i]}}})
	}
	n.required("tree_roots", onnx.AttrInts)
	y := n.forest(n.samples(), nodes, n.ints("tree_roots", nil), n.requiredInt("n_targets"),
		n.numbered("aggregate_function", 1, "AVERAGE", "SUM", "MIN", "MAX"))
	transform := n.numbered("post_transform", 0, postTransforms...)
	if transform == "LOGISTIC" || transform == "SOFTMAX" {
		n.notef("node %q takes its post_transform for %s, as ONNX Runtime does; ONNX's text numbers LOGISTIC and "+
			"SOFTMAX the other way round", nodeName(n.proto), transform)
	}
	return n.Cast(n.transformed(y, transform), n.in(0).Type)
}
