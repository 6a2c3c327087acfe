// Package edwards is Ed25519 (RFC 8032, 5.1) for many items at once, in lanes where the processor
// has them. Its results and verdicts are those of crypto/ed25519. The formulas come from
// internal/gen, and gpu/kernels/edwards.cuh is the same for the card.
//
// A group is the items of one field.Value: eight, or one.
package edwards

import (
	"encoding/binary"

	"github.com/warphsm/warphsm/internal/field"
)

// Size is the length of a scalar, and of an encoded point.
const Size = field.Size

// groups is how many are worked on side by side. They share an inversion, and fill each other's waits.
const groups = 8

func over[E field.Value]() *field.Field[field.Element, E] { return field.Over[E](field.Ed25519P) }

func load(b []byte) (x field.Element) {
	for i := range x {
		x[i] = binary.LittleEndian.Uint64(b[8*i:])
	}
	return x
}

func store(b []byte, x *field.Element) {
	for i, word := range x {
		binary.LittleEndian.PutUint64(b[8*i:], word)
	}
}

// plain returns the lanes of x as plain numbers, which are the Montgomery forms of x/R.
func plain[E field.Value](x *E) (lanes [field.LaneCount]field.Element) {
	var scaled E
	f := over[E]()
	f.Pack(&scaled, []field.Element{{1}})
	f.Mul(&scaled, &scaled, x)
	f.Unpack(lanes[:], &scaled)
	return lanes
}

func lift[E field.Value](p *Completed[E], x, y *E) {
	p.X, p.Y = *x, *y
	over[E]().SetOne(&p.Z)
	p.T = p.Z
}

func setIdentity[E field.Value](p *Completed[E]) {
	var zero E
	lift(p, &zero, &zero)
	p.Y = p.Z
}

// flatten makes points affine, with one inversion. It needs two Es of scratch for each.
func flatten[E field.Value](out []Affine[E], points []Completed[E], scratch []E) {
	f, zs := over[E](), scratch[:len(points)]
	for i := range points {
		var p Homogeneous[E]
		edToHomogeneous(&p, &points[i])
		out[i].X, out[i].Y, zs[i] = p.X, p.Y, p.Z
	}
	f.InvertAll(zs, scratch[len(points):])
	for i := range zs {
		f.Mul(&out[i].X, &out[i].X, &zs[i])
		f.Mul(&out[i].Y, &out[i].Y, &zs[i])
	}
}

// encode is RFC 8032, 5.1.2, for each lane.
func encode[E field.Value](out []field.Element, p *Affine[E]) {
	xs, ys := plain(&p.X), plain(&p.Y)
	for i := range field.Width[E]() {
		ys[i][3] |= xs[i][0] << 63
		out[i] = ys[i]
	}
}

// decode is RFC 8032, 5.1.3, for at most `groups` groups of encodings. It returns the lanes that are
// points. As in crypto/ed25519, y may be p or more, and a zero x may have a sign.
func decode[E field.Value](points []Affine[E], encodings []field.Element) (valid [groups]field.Mask) {
	var ratios [groups]Ratio[E]
	var bases, roots [groups]E
	f, width := over[E](), field.Width[E]()
	group := func(g int) []field.Element { return encodings[g*width : min((g+1)*width, len(encodings))] }
	for g := range points {
		var ys [field.LaneCount]field.Element
		for i, y := range group(g) {
			y[3] &^= 1 << 63
			field.Ed25519P.FromPlain(&ys[i], &y)
		}
		f.Pack(&points[g].Y, ys[:])
		edSquareOfX(&ratios[g], &points[g].Y)
		f.Mul(&bases[g], &ratios[g].U, &ratios[g].V)
	}
	raise(roots[:len(points)], bases[:])
	for g := range points {
		var u, other E
		x, want := &points[g].X, &ratios[g].U
		f.Mul(x, &roots[g], want)
		f.Sqr(&u, x)
		f.Mul(&u, &u, &ratios[g].V)
		f.Sub(&other, &u, want)
		f.Add(&u, &u, want)
		right := f.IsZero(&other)
		valid[g] = right | f.IsZero(&u)
		edTimesI(&other, x)
		field.Select[E](x, x, &other, right)
		xs, negative := plain(x), field.Mask(0)
		for i, y := range group(g) {
			negative |= field.Mask(xs[i][0]&1^y[3]>>63) << i
		}
		f.NegIf(x, negative)
	}
	return valid
}

// raise sets each power to its base^(2^252 - 3). The exponents have all bits set, and grow to 250 of them.
func raise[E field.Value](powers, bases []E) {
	var before [groups]E
	step := func(squarings int, factors []E) {
		for range squarings {
			for g := range powers {
				field.Ed25519PSqr(&powers[g], &powers[g])
			}
		}
		for g := range powers {
			field.Ed25519PMul(&powers[g], &powers[g], &factors[g])
		}
	}
	copy(powers, bases)
	for shift := 7; shift > 0; shift-- {
		copy(before[:], powers)
		if step(250>>shift, before[:]); 250>>(shift-1)&1 == 1 {
			step(1, bases)
		}
	}
	step(2, bases)
}

// IsPoint reports whether a public key decodes.
func IsPoint(public []byte) bool {
	return decode(make([]Affine[field.Element], 1), []field.Element{load(public)})[0] != 0
}
