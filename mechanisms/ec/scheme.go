package ec

import "github.com/warphsm/warphsm/internal/field"

// A signing holds the numbers of one signature, all plain and below n.
type signing struct {
	secret, e, x, r, s field.Element // x is that of kG
}

// A scheme is the arithmetic modulo n by which the two kinds of signature differ.
type scheme interface {
	// usable reports whether d, from 1 to n-1, can be a private key.
	usable(d *field.Element) bool
	// prepare turns a private key into its signing secret.
	prepare(d *field.Element)
	// prepareNonces turns each k into the form that sign takes.
	prepareNonces(k, scratch []field.Element)
	// packNonce turns that form into the one of a precomputed nonce, and unpackNonce turns it back.
	packNonce(k *field.Element)
	unpackNonce(k *field.Element)
	// sign sets r and s, or reports that the nonce must be drawn again.
	sign(t *signing, k *field.Element) bool
	// verifiers sets u and v so that a valid signature has uG + vQ = kG, or v to 0 if none has.
	verifiers(u, v []field.Element, items []signing, scratch []field.Element)
	// expectedX sets x to that of kG, modulo n, if the signature is valid.
	expectedX(x *field.Element, t *signing)
}

// sm2Scheme is GB/T 32918.2.
type sm2Scheme struct{ n *field.Modulus }

// GB/T 32918.1, 6.1: d is at most n-2, so that 1+d has an inverse.
func (m sm2Scheme) usable(d *field.Element) bool {
	var next field.Element
	defer field.Wipe(&next)
	m.n.Add(&next, d, &field.Element{1})
	return !next.IsZero()
}

func (m sm2Scheme) prepare(d *field.Element) {
	m.n.Add(d, d, &field.Element{1})
	m.n.FromPlain(d, d)
	m.n.Invert(d, d)
	m.n.ToPlain(d, d)
}

func (sm2Scheme) prepareNonces(_, _ []field.Element) {}
func (sm2Scheme) packNonce(*field.Element)           {}
func (sm2Scheme) unpackNonce(*field.Element)         {}

// 6.1 A5 and A6, where (k - rd)/(1+d) is (k + r)/(1+d) - r. With r + k = n, s would reveal the key.
func (m sm2Scheme) sign(t *signing, k *field.Element) bool {
	m.n.Add(&t.r, &t.e, &t.x)
	m.n.Add(&t.s, k, &t.r)
	if t.r.IsZero() || t.s.IsZero() {
		return false
	}
	m.n.FromPlain(&t.s, &t.s)
	m.n.Mul(&t.s, &t.s, &t.secret)
	m.n.Sub(&t.s, &t.s, &t.r)
	return !t.s.IsZero()
}

// 7.1 B5 and B6.
func (m sm2Scheme) verifiers(u, v []field.Element, items []signing, _ []field.Element) {
	for i := range items {
		u[i] = items[i].s
		m.n.Add(&v[i], &items[i].r, &items[i].s)
	}
}

// 7.1 B7.
func (m sm2Scheme) expectedX(x *field.Element, t *signing) { m.n.Sub(x, &t.r, &t.e) }

// ecdsaScheme is FIPS 186-5, 6.4.
type ecdsaScheme struct{ n *field.Modulus }

func (ecdsaScheme) usable(*field.Element) bool { return true }

func (ecdsaScheme) prepare(*field.Element) {}

// Taken as Montgomery forms, the inverses come out as R²/k.
func (m ecdsaScheme) prepareNonces(k, scratch []field.Element) { m.n.InvertAll(k, scratch) }

func (m ecdsaScheme) packNonce(inverse *field.Element) {
	m.n.ToPlain(inverse, inverse)
	m.n.ToPlain(inverse, inverse)
}

func (m ecdsaScheme) unpackNonce(inverse *field.Element) {
	m.n.FromPlain(inverse, inverse)
	m.n.FromPlain(inverse, inverse)
}

// The two divisions by R on the way cancel the inverse's R².
func (m ecdsaScheme) sign(t *signing, inverse *field.Element) bool {
	var e field.Element
	t.r = t.x
	m.n.Mul(&t.s, &t.r, &t.secret)
	m.n.ToPlain(&e, &t.e)
	m.n.Add(&t.s, &t.s, &e)
	m.n.Mul(&t.s, &t.s, inverse)
	return !t.r.IsZero() && !t.s.IsZero()
}

func (m ecdsaScheme) verifiers(u, v []field.Element, items []signing, scratch []field.Element) {
	for i := range items {
		m.n.FromPlain(&v[i], &items[i].s)
	}
	m.n.InvertAll(v, scratch)
	for i := range items {
		m.n.Mul(&u[i], &v[i], &items[i].e)
		m.n.Mul(&v[i], &v[i], &items[i].r)
	}
}

func (ecdsaScheme) expectedX(x *field.Element, t *signing) { *x = t.r }
