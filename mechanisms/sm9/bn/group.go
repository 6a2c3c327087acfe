//nolint:unused // it does not see that these methods serve generic interfaces
package bn

import "github.com/warphsm/warphsm/internal/field"

// The algorithms in table.go and joint.go serve all three groups, written additively. P is the
// form that sums are kept in, and A that of a table's entries.

type tableGroup[P, A any] interface {
	double(out, a *P)
	addEntry(out, a *P, b *A)
	negateEntry(a *A, lanes field.Mask)
	lift(out *P, a *A)
	flatten(out *A, a *P)
}

type jointGroup[P any] interface {
	double(out, a *P)
	add(out, a, b *P)
	negate(a *P, lanes field.Mask)
}

const allLanes = ^field.Mask(0)

type g1[E field.Value] struct{}

func (g1[E]) double(out, a *Projective[E])              { G1Double(out, a) }
func (g1[E]) add(out, a, b *Projective[E])              { G1Add(out, a, b) }
func (g1[E]) addEntry(out, a *Projective[E], b *G1[E])  { G1AddMixed(out, a, b) }
func (g1[E]) negate(a *Projective[E], lanes field.Mask) { base[E]().NegIf(&a.Y, lanes) }
func (g1[E]) negateEntry(a *G1[E], lanes field.Mask)    { base[E]().NegIf(&a.Y, lanes) }

func (g1[E]) lift(out *Projective[E], a *G1[E]) {
	out.X, out.Y = a.X, a.Y
	base[E]().SetOne(&out.Z)
}

func (g1[E]) flatten(out *G1[E], a *Projective[E]) {
	var inverse E
	base[E]().Invert(&inverse, &a.Z)
	field.SM9PMul(&out.X, &a.X, &inverse)
	field.SM9PMul(&out.Y, &a.Y, &inverse)
}

type g2[E field.Value] struct{}

func (g2[E]) double(out, a *Projective[Fp2[E]]) {
	var step Step[E]
	TangentStep(&step, a)
	*out = step.Point
}

func (g2[E]) addEntry(out, a *Projective[Fp2[E]], b *G2[E]) { G2AddMixed(out, a, b) }
func (g2[E]) negateEntry(a *G2[E], lanes field.Mask)        { negateFp2(&a.Y, lanes) }

func (g2[E]) lift(out *Projective[Fp2[E]], a *G2[E]) {
	*out = Projective[Fp2[E]]{X: a.X, Y: a.Y}
	base[E]().SetOne(&out.Z.A0)
}

func (g2[E]) flatten(out *G2[E], a *Projective[Fp2[E]]) {
	var inverse Fp2[E]
	invertFp2(&inverse, &a.Z)
	Fp2Mul(&out.X, &a.X, &inverse)
	Fp2Mul(&out.Y, &a.Y, &inverse)
}

type gt[E field.Value] struct{}

func (gt[E]) double(out, a *GT[E])                     { CyclotomicSqr(out, a) }
func (gt[E]) add(out, a, b *GT[E])                     { Fp12Mul(out, a, b) }
func (gt[E]) addEntry(out, a, b *GT[E])                { Fp12Mul(out, a, b) }
func (g gt[E]) negateEntry(a *GT[E], lanes field.Mask) { g.negate(a, lanes) }
func (gt[E]) lift(out, a *GT[E])                       { *out = *a }
func (gt[E]) flatten(out, a *GT[E])                    { *out = *a }
func (gt[E]) frobenius(out, a *GT[E])                  { Fp12Frobenius(out, a) }
func (gt[E]) invert(a *GT[E])                          { invertFp4(&a.C0) }
func (gt[E]) square(f *GT[E])                          { Fp12Sqr(f, f) }

func (gt[E]) mulLine(f *GT[E], line *Line[E], p *G1[E]) { MulLine(f, f, line, p) }

func (gt[E]) negate(a *GT[E], lanes field.Mask) {
	negateFp2(&a.C0.B1, lanes)
	negateFp2(&a.C1.B0, lanes)
	negateFp2(&a.C2.B1, lanes)
}

func negateFp2[E field.Value](a *Fp2[E], lanes field.Mask) {
	var negated Fp2[E]
	Fp2Neg(&negated, a)
	field.Select[E](a, &negated, a, lanes)
}

func invertFp2[E field.Value](out, a *Fp2[E]) {
	var norm E
	Fp2Norm(&norm, a)
	base[E]().Invert(&norm, &norm)
	Fp2Conj(out, a)
	Fp2Scale(out, out, &norm)
}

func invertFp4[E field.Value](a *Fp4[E]) {
	var norm Fp4[E]
	conjugate := *a
	Fp2Neg(&conjugate.B1, &a.B1)
	Fp4Mul(&norm, a, &conjugate)
	invertFp2(&norm.B0, &norm.B0)
	Fp4Mul(a, &conjugate, &norm)
}

// FlattenG2 makes q affine, and returns the lanes that hold the point at infinity.
func FlattenG2[E field.Value](out *G2[E], q *Projective[Fp2[E]]) field.Mask {
	g2[E]{}.flatten(out, q)
	return base[E]().IsZero(&q.Z.A0) & base[E]().IsZero(&q.Z.A1)
}
