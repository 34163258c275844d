package tflite

import (
	"math"

	"github.com/smelt/smelt/tensor"
)

// detector lowers TFLite_Detection_PostProcess. Its outputs have a fixed size, with zeros after the last detection.
type detector struct {
	*call
	settings attrs
	// scores is [anchors, classes], without the background, and boxes is [anchors, 4].
	scores, boxes          string
	anchors, classes, most int
	// perAnchor is how many classes each detection lists.
	perAnchor int
}

func (d *detector) number(key string) float64 {
	switch v := d.settings[key].(type) {
	case int:
		return float64(v)
	case float32:
		return float64(v)
	}
	failf("its options have no number %q; convert the model again", key)
	return 0
}

func (d *detector) count(key string) int {
	const largest = 1 << 20
	count := d.number(key)
	if !(count >= 1 && count <= largest) {
		failf("its option %s is %g, but must be from 1 to %d", key, count, largest)
	}
	return int(count)
}

func lowerDetections(c *call) {
	d := &detector{call: c, perAnchor: 1, settings: attrs{"detections_per_class": 100, "use_regular_nms": 0}}
	for key, setting := range c.decodeFlexMap(c.customOptions) {
		d.settings[key] = setting
	}
	shape := c.shapeOf(1, 3)
	d.anchors, d.classes, d.most = shape[1], d.count("num_classes"), d.count("max_detections")
	background := shape[2] - d.classes
	if background < 0 || background > 1 {
		failf("it has %d classes, but %d scores for each anchor", d.classes, shape[2])
	}
	d.scores = c.slice(c.reshape(c.realIn(1), d.anchors, shape[2]), 1, background, shape[2])
	d.boxes = d.decodeBoxes()

	find := d.byClass
	if d.number("use_regular_nms") == 0 {
		find, d.perAnchor = d.byAnchor, min(d.count("max_classes_per_detection"), d.classes)
	}
	anchors, classes, scores, found := find()
	entries := d.most * d.perAnchor
	shapes := []tensor.Shape{{1, entries, 4}, {1, entries}, {1, entries}, {1}}
	isFound := c.reshape(c.op("Less", c.iota(tensor.Int64, d.most), found), d.most, 1)
	boxes := c.op("Where", isFound, c.gather(d.boxes, anchors, 0), c.float(0))
	boxes = c.op("Expand", c.reshape(boxes, d.most, 1, 4), c.ints(d.most, d.perAnchor, 4))
	for i, y := range []string{
		boxes,
		c.op("Where", isFound, c.cast(classes, tensor.Float32), c.float(0)),
		c.op("Where", isFound, scores, c.float(0)),
		c.cast(found, tensor.Float32),
	} {
		// Old converters declare these outputs with no shape, and with the type of the inputs.
		c.frame[c.output(i)] = &value{
			name: c.reshape(y, shapes[i]...), label: c.output(i).name, element: tensor.Float32, shape: shapes[i],
		}
	}
}

// decodeBoxes turns offsets from the anchors, as y, x, height and width, into corners.
func (d *detector) decodeBoxes() string {
	scales := tensor.FromFloats(tensor.Float32, tensor.Shape{4},
		d.number("y_scale"), d.number("x_scale"), d.number("h_scale"), d.number("w_scale"))
	offsets := d.op("Div", d.slice(d.reshape(d.realIn(0), d.anchors, -1), 1, 0, 4), d.constant(scales))
	anchors := d.reshape(d.realIn(2), d.anchors, 4)
	sizes := d.slice(anchors, 1, 2, 4)
	centres := d.op("Add", d.op("Mul", d.slice(offsets, 1, 0, 2), sizes), d.slice(anchors, 1, 0, 2))
	halves := d.op("Mul", d.op("Exp", d.slice(offsets, 1, 2, 4)), d.op("Mul", sizes, d.float(0.5)))
	return d.concat(1, d.op("Sub", centres, halves), d.op("Add", centres, halves))
}

// suppress takes scores of [classes, anchors]. It lists the class and the anchor of each box that is kept, with zeros
// after them, and counts them.
func (d *detector) suppress(scores string, perClass, room int) (classes, anchors, found string) {
	// TFLite keeps a score that equals the threshold, and ONNX does not.
	threshold := math.Nextafter32(float32(d.number("nms_score_threshold")), float32(math.Inf(-1)))
	kept := d.op("NonMaxSuppression", d.reshape(d.boxes, 1, d.anchors, 4), d.reshape(scores, 1, -1, d.anchors),
		d.ints(perClass), d.float(d.number("nms_iou_threshold")), d.float(float64(threshold)))
	found = d.opWith("Shape", attrs{"end": 1}, kept)
	zero := d.scalar(tensor.Int64, 0)
	places := d.op("Range", zero, d.reshape(found), d.scalar(tensor.Int64, 1))
	column := func(i int) string {
		return d.op("ScatterElements", d.filled(zero, room), places, d.gather(kept, d.scalar(tensor.Int64, float64(i)), 1))
	}
	return column(1), column(2), found
}

// byAnchor suppresses once, by the best score of each anchor. Like byClass it gives anchors of [most], and classes and
// scores of [most, perAnchor].
func (d *detector) byAnchor() (anchors, classes, scores, found string) {
	_, anchors, found = d.suppress(d.op("ReduceMax", d.scores, d.ints(1)), d.most, d.most)
	best := d.node("TopK", nil, 2, d.gather(d.scores, anchors, 0), d.ints(d.perAnchor)).Outputs
	return anchors, best[1], best[0], found
}

// byClass suppresses within each class, and takes the best of all that remain.
func (d *detector) byClass() (anchors, classes, scores, found string) {
	perClass := min(d.count("detections_per_class"), d.most, d.anchors)
	room := max(perClass*d.classes, d.most)
	classes, anchors, found = d.suppress(d.transpose(d.scores, 1, 0), perClass, room)
	scores = d.op("GatherND", d.scores, d.concat(1, d.reshape(anchors, room, 1), d.reshape(classes, room, 1)))
	scores = d.op("Where", d.op("Less", d.iota(tensor.Int64, room), found), scores, d.float(math.Inf(-1)))
	best := d.node("TopK", nil, 2, scores, d.ints(d.most)).Outputs
	return d.gather(anchors, best[1], 0), d.reshape(d.gather(classes, best[1], 0), d.most, 1),
		d.reshape(best[0], d.most, 1), d.op("Min", found, d.ints(d.most))
}
