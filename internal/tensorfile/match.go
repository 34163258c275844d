package tensorfile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// matcher decides which array is for which port. Names count first, then numbers in names, and only then the order.
// Where those contradict each other it refuses, since a swap of two like tensors would go unseen.
type matcher struct {
	arrays []array
	wanted []ports.Port
	consts map[string]*tensor.Tensor
	// kind is "input" or "output".
	kind string
}

// pairing has the index of each port's array, or none.
type pairing []int

const none = -1

// match gives each port its array. The ports that consts fixes need none.
func match(arrays []array, wanted []ports.Port, consts map[string]*tensor.Tensor, kind, origin string) (Values, error) {
	m := matcher{arrays, wanted, consts, kind}
	pairs, notices, err := m.pair()
	if err != nil {
		return Values{}, fmt.Errorf("%s: %w; name the arrays as the model's %ss: %s", origin, err, kind, listNames(wanted))
	}
	v := Values{Notices: notices}
	for i, port := range wanted {
		var chosen array
		if fixed := consts[port.Name]; fixed != nil {
			chosen = array{Data: ports.Data{Tensors: []*tensor.Tensor{fixed}}, source: "--const", loose: true}
		} else if pairs[i] != none {
			chosen = arrays[pairs[i]]
		} else {
			return Values{}, fmt.Errorf("%s: no data for %s %q; the model's %ss are %s, in %s_K.pb or as arrays",
				origin, kind, port.Name, kind, listNames(wanted), kind)
		}
		chosen.Name = port.Name
		v.Data, v.sources, v.Loose = append(v.Data, chosen.Data), append(v.sources, chosen.source), append(v.Loose, chosen.loose)
	}
	// Archives often hold more than the model takes, such as copies of its weights.
	if rest := m.unused(pairs); len(rest) > 0 && (kind == "output" || !isArchive(arrays[rest[0]].source)) {
		return Values{}, fmt.Errorf("%s: there is data for %d %ss, but the model has %d: %s",
			origin, len(arrays), kind, len(wanted), listNames(wanted))
	} else if len(rest) > 0 {
		v.Notices = append(v.Notices, fmt.Sprintf("%s: %d of its arrays are not used", arrays[rest[0]].source, len(rest)))
	}
	return v, nil
}

func (m matcher) pair() (pairs pairing, notices []string, err error) {
	nobody := pairing(slices.Repeat([]int{none}, len(m.wanted)))
	exact := m.byName(nobody, func(a array) string { return a.Name }, verbatim)
	named := m.byName(m.byName(exact, array.label, verbatim), array.label, plainName)
	if m.isNumbered() && isArchive(m.arrays[0].source) && (m.lacking(named) > 0 || len(m.unused(named)) > 0) {
		named = exact // input_1 is the second of a series, whatever an input1 may be.
	}
	if m.lacking(named) == 0 && len(m.arrays) != len(m.wanted) {
		return named, nil, nil
	}
	pairs = m.byOrder(named)
	if m.lacking(pairs) > 0 {
		return pairs, nil, nil
	}
	if m.lacking(named) > 0 && m.isNumbered() {
		for port, index := range m.byOrder(nobody) {
			if named[port] != none && named[port] != index {
				return nil, nil, fmt.Errorf("%q has the name of one %s and the number of another", m.arrays[named[port]].label(), m.kind)
			}
		}
	}
	notices, err = m.checkOrder(named, pairs)
	return pairs, notices, err
}

func verbatim(name string) string { return name }

// byName adds the pairs whose names have the same key. A key that several differing names share says nothing.
func (m matcher) byName(pairs pairing, nameOf func(array) string, key func(string) string) pairing {
	pairs = slices.Clone(pairs)
	arrays, takers := map[string][]int{}, map[string][]string{}
	for _, index := range m.unused(pairs) {
		k := key(nameOf(m.arrays[index]))
		arrays[k] = append(arrays[k], index)
	}
	for port, index := range pairs {
		if name := m.wanted[port].Name; index == none && !slices.Contains(takers[key(name)], name) {
			takers[key(name)] = append(takers[key(name)], name)
		}
	}
	for port, index := range pairs {
		k := key(m.wanted[port].Name)
		if found := arrays[k]; index == none && k != "" && len(takers[k]) == 1 && len(found) > 0 &&
			nameOf(m.arrays[found[0]]) == nameOf(m.arrays[found[len(found)-1]]) {
			pairs[port], arrays[k] = found[0], found[1:]
		}
	}
	return pairs
}

// byOrder gives the other ports the other arrays. Fixed ports take part only if there are arrays enough.
func (m matcher) byOrder(pairs pairing) pairing {
	pairs = slices.Clone(pairs)
	rest := m.sorted(m.unused(pairs))
	if series := slices.DeleteFunc(slices.Clone(rest), m.lacksPosition); len(series) >= m.lacking(pairs) {
		rest = series
	}
	open := 0
	for _, index := range pairs {
		if index == none {
			open++
		}
	}
	omitsConsts := len(rest) < open
	for port, index := range pairs {
		if index == none && len(rest) > 0 && (!omitsConsts || !m.isFixed(port)) {
			pairs[port], rest = rest[0], rest[1:]
		}
	}
	return pairs
}

// sorted puts the members of each series, such as x_1 and x_0 of one archive, in the order of their numbers.
func (m matcher) sorted(indices []int) []int {
	type series struct{ archive, stem string }
	places := map[series][]int{}
	number := func(index int) int {
		_, number := splitNumber(m.arrays[index].label())
		return number
	}
	for place, index := range indices {
		a := m.arrays[index]
		if stem, number := splitNumber(a.label()); number != none && isArchive(a.source) {
			places[series{a.source, stem}] = append(places[series{a.source, stem}], place)
		} else if !m.lacksPosition(index) && !a.inFolder {
			places[series{}] = append(places[series{}], place)
		}
	}
	sorted := slices.Clone(indices)
	for _, members := range places {
		byNumber := slices.SortedStableFunc(slices.Values(members), func(a, b int) int {
			return number(indices[a]) - number(indices[b])
		})
		for k, place := range members {
			sorted[place] = indices[byNumber[k]]
		}
	}
	return sorted
}

// checkOrder refuses the pairs that only the order has made, if the names speak against them.
func (m matcher) checkOrder(named, pairs pairing) (notices []string, err error) {
	rest := m.unused(named)
	for port, index := range pairs {
		if index == none || named[port] != none || m.isFixed(port) {
			continue
		}
		a, name := m.arrays[index], m.wanted[port].Name
		for _, rival := range rest {
			if m.fitsBetter(rival, port, pairs) {
				return nil, fmt.Errorf("by its place %q is %s %q, but the names suggest %q", a.label(), m.kind, name,
					m.arrays[rival].label())
			}
		}
		if !isArchive(a.source) || isCounted(a.Name) && m.isInSeries(index, rest) {
			continue
		}
		_, number := splitNumber(a.Name)
		isTwin := func(p ports.Port) bool { return plainName(p.Name) == plainName(a.Name) && !isCounted(a.Name) }
		switch {
		case slices.ContainsFunc(m.wanted, isTwin):
			return nil, fmt.Errorf("%q and another name differ too little to tell which is meant", a.Name)
		case len(rest) == 1, m.isInSeries(index, rest):
		case !m.lacksPosition(index) && number != port:
			return nil, fmt.Errorf("by its place %q is %s %q, but not by its number", a.Name, m.kind, name)
		case hasExtension(a.source, safetensorsExtension):
			return nil, fmt.Errorf("%q is no %s, and the format keeps no order", a.Name, m.kind)
		case m.lacking(named) > 1:
			notices = append(notices, fmt.Sprintf("%s: %q is taken for %s %q, by its place", a.source, a.Name, m.kind, name))
		}
	}
	return notices, nil
}

// fitsBetter reports whether the names would agree more if a rival changed places with a port's array.
func (m matcher) fitsBetter(rival, port int, pairs pairing) bool {
	mine, theirs := m.arrays[pairs[port]].label(), m.arrays[rival].label()
	gain := likeness(theirs, m.wanted[port].Name) - likeness(mine, m.wanted[port].Name)
	if other := slices.Index(pairs, rival); other >= 0 {
		gain += likeness(mine, m.wanted[other].Name) - likeness(theirs, m.wanted[other].Name)
	}
	return gain > 0
}

// isInSeries reports whether an array is numbered, and no array of another stem competes with its series.
func (m matcher) isInSeries(index int, rest []int) bool {
	stem, number := splitNumber(m.arrays[index].Name)
	members := 0
	for _, other := range rest {
		if s, n := splitNumber(m.arrays[other].Name); s == stem && n != none {
			members++
		}
	}
	return number != none && (members == len(rest) || members >= len(m.wanted)-(len(m.arrays)-len(rest)))
}

// lacksPosition is false for an array that is called input_K, or output_K, or lies in such a file.
func (m matcher) lacksPosition(index int) bool {
	stem, number := splitNumber(m.arrays[index].label())
	return !m.arrays[index].inFolder && (stem != m.kind || number == none)
}

// isNumbered reports whether all arrays are one folder's, or one series that counts from 0.
func (m matcher) isNumbered() bool {
	startsAtZero := false
	for _, a := range m.arrays {
		_, number := splitNumber(a.Name)
		if !a.inFolder && (!isCounted(a.Name) || !isArchive(a.source) || a.source != m.arrays[0].source) ||
			a.inFolder != m.arrays[0].inFolder {
			return false
		}
		startsAtZero = startsAtZero || a.inFolder || number == 0
	}
	return startsAtZero
}

func (m matcher) isFixed(port int) bool { return m.consts[m.wanted[port].Name] != nil }

// lacking counts the ports that still need an array.
func (m matcher) lacking(pairs pairing) (count int) {
	for port, index := range pairs {
		if index == none && !m.isFixed(port) {
			count++
		}
	}
	return count
}

func (m matcher) unused(pairs pairing) []int {
	var rest []int
	for index := range m.arrays {
		if !slices.Contains(pairs, index) {
			rest = append(rest, index)
		}
	}
	return rest
}

// label is the array's name, or else that of a file which the user has named.
func (a array) label() string {
	if a.inFolder {
		return a.Name
	}
	return cmp.Or(a.Name, fileStem(a.source))
}

func fileStem(path string) string {
	return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
}
