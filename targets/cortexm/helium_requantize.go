package cortexm

// heliumScaling makes the plans of the templates in helium/scaling.tmpl.
type heliumScaling struct{ scaling }

// HeldZero is the zero point as the routines add it: to narrowed bytes, but to the high word for int16.
func (s heliumScaling) HeldZero() int {
	if s.Size() == 1 {
		return s.Zero
	}
	return s.Zero << s.After
}

// narrowing takes the vector From, which is lost, to the Half ("b" or "t") lanes of To. ZeroRegister has the HeldZero.
type narrowing struct {
	scaling
	From, To, Half, ZeroRegister string
	// Requantising also needs the Multipliers and, where ties go to even or there are offsets, two spare vectors.
	Multipliers, Low, Spare string
}

func (s heliumScaling) Narrow(from, to, half, zero string) narrowing {
	return narrowing{scaling: s.scaling, From: from, To: to, Half: half, ZeroRegister: zero}
}

// By adds what "helium requantize" needs.
func (n narrowing) By(multipliers, low, spare string) narrowing {
	n.Multipliers, n.Low, n.Spare = multipliers, low, spare
	return n
}

// vectorLimit bounds the Results by a number, whose Low byte and High part are put in the vector Spare.
type vectorLimit struct {
	Mnemonic, Results, Spare string
	Bits, Low, High          int
}

// Clamp returns the limits that saturation does not apply.
func (s heliumScaling) Clamp(results, spare string) []vectorLimit {
	var limits []vectorLimit
	add := func(mnemonic string, value int) {
		bits := value & (1<<s.Type.Bits() - 1)
		limits = append(limits, vectorLimit{mnemonic, results, spare, s.Type.Bits(), bits & 0xff, bits &^ 0xff})
	}
	if s.Min != int(s.Type.Min()) {
		add("vmax", s.Min)
	}
	if s.Max != int(s.Type.Max()) {
		add("vmin", s.Max)
	}
	return limits
}
