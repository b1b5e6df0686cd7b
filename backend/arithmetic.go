package backend

// ChooseArithmetic sets the compute and scale types that usually go with the matrices' types.
func (p *Problem) ChooseArithmetic() {
	p.Compute = p.usualCompute()
	p.ScaleType = p.usualScaleType()
}
