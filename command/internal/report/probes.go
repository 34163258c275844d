package report

import (
	"fmt"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/probe"
	"github.com/smelt/smelt/tensor"
)

// Probes are what was learnt by watching a run. Each is nil unless it was asked for.
type Probes struct {
	Verified *probe.Findings
	Profile  *probe.Profile
}

// layerName says which of the layers that inspect lists is meant.
type layerName struct {
	Number int      `json:"layer"`
	Kind   string   `json:"kind"`
	Engine string   `json:"engine"`
	Kernel string   `json:"kernel"`
	Nodes  []string `json:"nodes"`
	// Inner numbers a layer within the region that Number is.
	Inner *int `json:"region_layer,omitempty"`
}

// nameStep names a step, or one of its inner ones unless that is -1.
func nameStep(d *deployer.Deployment, number, inner int) layerName {
	s, name := d.Steps[number], layerName{Number: number}
	if inner >= 0 {
		s, name.Inner = s.Inner[inner], &inner
	}
	name.Kind, name.Engine, name.Kernel, name.Nodes = s.Kind, s.Engine, s.Kernel, list(s.Nodes)
	return name
}

func nameLayer(d *deployer.Deployment, l *layers.Layer) layerName {
	number, inner := d.Find(l)
	return nameStep(d, number, inner)
}

// numbered is a layer's number, such as 3, or 3.1 within a region.
func numbered(number int, inner *int) string {
	if inner == nil {
		return fmt.Sprint(number)
	}
	return fmt.Sprintf("%d.%d", number, *inner)
}

func (n layerName) String() string {
	text := fmt.Sprintf("layer %s, %s by kernel %s/%s", numbered(n.Number, n.Inner), n.Kind, n.Engine, n.Kernel)
	if len(n.Nodes) == 0 {
		return text
	} else if len(n.Nodes) > 1 {
		text += ", with " + plain(abridge(n.Nodes[1:]))
	}
	return fmt.Sprintf("node %q (%s)", n.Nodes[0], text)
}

type verification struct {
	Agree int `json:"layers_verified"`
	// Declared counts the layers that were judged by their binding's own rounding or tolerance.
	Declared int `json:"layers_as_declared,omitempty"`
	// Unsplit says why regions were judged only by their outputs.
	Unsplit    string      `json:"regions_judged_whole,omitempty"`
	Unverified []layerName `json:"unverified"`
	Difference *difference `json:"difference"`
	// References are the evaluations of the whole model with which the outputs were compared.
	References []reference `json:"references"`
}

type reference struct {
	Name    probe.Reference `json:"name"`
	Skipped string          `json:"skipped,omitempty"`
}

var referenceWords = map[probe.Reference]string{
	probe.AsParsed:     "the model as parsed",
	probe.FixedLengths: "the model with its lengths fixed",
}

type difference struct {
	*layerName
	Tensor string `json:"tensor"`
	Wrong  int    `json:"wrong_elements"`
	Size   int    `json:"elements"`
	Index  []int  `json:"index,omitzero"`
	Got    any    `json:"got,omitempty"`
	Want   any    `json:"want,omitempty"`
	// Reference is set if each layer is right, and the graph is wrong.
	Reference probe.Reference `json:"reference,omitempty"`

	joined bool
}

func describeFindings(d *deployer.Deployment, f *probe.Findings) *verification {
	if f == nil {
		return nil
	}
	v := &verification{Agree: f.Verified, Declared: f.Declared, Unverified: []layerName{}, References: []reference{}}
	if f.Unsplit != nil {
		v.Unsplit = f.Unsplit.Error()
	}
	for _, c := range f.Comparisons {
		described := reference{Name: c.Reference}
		if c.Skipped != nil {
			described.Skipped = c.Skipped.Error()
		}
		v.References = append(v.References, described)
	}
	for _, l := range f.Unverified {
		v.Unverified = append(v.Unverified, nameLayer(d, l))
	}
	if found := f.Difference; found != nil {
		v.Difference = &difference{Tensor: found.Tensor, Wrong: found.Wrong, Size: found.Size, joined: found.Joined}
		if len(f.Comparisons) > 0 {
			v.Difference.Reference = f.Comparisons[len(f.Comparisons)-1].Reference
		}
		if found.Layer != nil {
			v.Difference.layerName = new(nameLayer(d, found.Layer))
		}
		if found.Wrong > 0 {
			v.Difference.Index, v.Difference.Got, v.Difference.Want = list(found.Index), value(found.Got), value(found.Want)
		}
	}
	return v
}

// Mismatch returns the error that a verification ends in, or nil.
func Mismatch(d *deployer.Deployment, f *probe.Findings) error {
	if f == nil || f.Difference == nil {
		return nil
	}
	return describeFindings(d, f).Difference
}

func (d *difference) Error() string {
	elements := fmt.Sprintf("%d of %d elements differ; the first is at %v: got %v, want %v",
		d.Wrong, d.Size, tensor.Shape(d.Index), d.Got, d.Want)
	switch {
	case d.layerName != nil && d.Wrong == 0:
		return fmt.Sprintf("%v never writes its output", *d.layerName)
	case d.joined:
		return fmt.Sprintf("%v differs from what its layers give one by one; look at how its commands pass tensors on: %s",
			*d.layerName, elements)
	case d.layerName != nil:
		return fmt.Sprintf("%v is the first to differ from the reference evaluation: %s", *d.layerName, elements)
	case d.Wrong == 0:
		elements = "it has another shape"
	}
	if d.Reference != "" {
		return fmt.Sprintf("each layer is right, but output %q differs from that of %s, so the compiler has changed "+
			"the model's meaning; report this with the model: %s", d.Tensor, referenceWords[d.Reference], elements)
	}
	return fmt.Sprintf("each layer is right, but output %q is not; look for a wrong copy, a stray write or a race: %s",
		d.Tensor, elements)
}

// String is the verdict in a few words.
func (v *verification) String() string {
	if v.Difference != nil {
		return fmt.Sprintf("a difference, after %d layers that agree with the reference evaluation", v.Agree)
	}
	text := fmt.Sprintf("%d layers agree with the reference evaluation", v.Agree)
	if v.Declared > 0 {
		text += fmt.Sprintf(", %d of them as their bindings declare, so the bits may differ from other targets'", v.Declared)
	}
	if v.Unsplit != "" {
		text += fmt.Sprintf("; regions were judged only by their outputs, since their layers cannot run one by one (%s)", v.Unsplit)
	}
	if len(v.Unverified) > 0 {
		text += fmt.Sprintf("; %d cannot be verified, the first being %v", len(v.Unverified), v.Unverified[0])
	}
	for _, r := range v.References {
		if r.Skipped != "" {
			text += fmt.Sprintf("; not all outputs could be compared with %s (%s)", referenceWords[r.Name], r.Skipped)
		}
	}
	return text
}
