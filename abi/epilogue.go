package abi

// An Epilogue's value is a set of these bits.
const (
	reluBit     = 2
	biasBit     = 4
	dreluBit    = 8
	biasGradBit = 16
	geluBit     = 32
	dgeluBit    = 64
	auxBit      = 128
)

// ReLU reports whether D is max(x, 0).
func (e Epilogue) ReLU() bool { return e&reluBit != 0 }

// GELU reports whether D is gelu(x), in the tanh form.
func (e Epilogue) GELU() bool { return e&geluBit != 0 }

// DReLU reports whether D is x where the aux mask is set, and 0 elsewhere.
func (e Epilogue) DReLU() bool { return e&dreluBit != 0 }

// DGELU reports whether D is x·gelu′(aux).
func (e Epilogue) DGELU() bool { return e&dgeluBit != 0 }

// AddsBias reports whether the bias vector is an input.
func (e Epilogue) AddsBias() bool { return e&biasBit != 0 }

// SumsD reports whether the bias vector receives the sums of D's rows.
func (e Epilogue) SumsD() bool { return e&biasGradBit != 0 }

// WritesBias reports whether the bias vector is an output.
func (e Epilogue) WritesBias() bool { return e.SumsD() || e == EpilogueBGradA || e == EpilogueBGradB }

// HasBias reports whether the bias vector is read or written.
func (e Epilogue) HasBias() bool { return e.AddsBias() || e.WritesBias() }

// HasAux reports whether the aux matrix is read or written.
func (e Epilogue) HasAux() bool { return e&auxBit != 0 }

// WritesAux reports whether the aux matrix is an output.
func (e Epilogue) WritesAux() bool { return e.HasAux() && (e.ReLU() || e.GELU()) }

// AuxIsMask reports whether the aux matrix holds one bit for each element of D.
func (e Epilogue) AuxIsMask() bool { return e.HasAux() && (e.ReLU() || e.DReLU()) }
